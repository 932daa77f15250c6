//! Members of both protocols come, go, stall and lose answers, while topics grow and the coordinator crashes.

use std::time::Duration;

use fastrand::Rng;
use kelpie_wire::batch::TxnResult;
use kelpie_wire::{ErrorCode, Str};

use crate::clients::{Act, Classic, Modern, Owned};
use crate::host::Host;
use crate::offsets::{producer, request};

#[derive(Debug, Clone)]
enum Member {
    Classic(Classic),
    Modern(Modern),
}

impl Member {
    fn random(random: &mut Rng, seat: usize) -> Self {
        let id = format!("m{}", random.u32(..));
        let mut modern = match random.u8(..4) {
            0 | 1 => return Self::Classic(Classic::new()),
            2 => Modern::new(&id),
            _ => Modern::with_instance(&id, &format!("seat{seat}")),
        };
        modern.request.server_assignor = random.bool().then(|| "range".into());
        modern.request.subscribed_topic_regex = Some(if random.bool() { "t|u" } else { "" }.into());
        Self::Modern(modern)
    }

    fn act(&mut self, host: &mut Host) {
        match self {
            Self::Classic(member) => member.act(host),
            Self::Modern(member) => member.act(host),
        }
    }

    fn leave(&mut self, host: &mut Host) -> ErrorCode {
        match self {
            Self::Classic(member) => member.leave(host),
            Self::Modern(member) => member.leave(host, if member.request.instance_id.is_some() { -2 } else { -1 }),
        }
    }

    /// Its id, and what it may be reading.
    fn holdings(&self) -> (Str, Owned) {
        match self {
            Self::Classic(member) => (member.id(), member.owned.clone()),
            Self::Modern(member) => (member.request.member_id.clone(), &member.owned | &member.assigned),
        }
    }
}

/// Checks that no two members of the group read a partition, and gives all that they read.
fn partitions_read(host: &mut Host, members: &[Member], seed: u64) -> Owned {
    let classic = host.describe().members.into_iter().map(|member| member.member_id);
    let ids: Vec<_> =
        host.describe_consumer().members.into_iter().map(|member| member.member_id).chain(classic).collect();
    let mut all = Owned::new();
    for (_, owned) in members.iter().map(Member::holdings).filter(|(id, _)| ids.contains(id)) {
        assert!(all.is_disjoint(&owned), "seed {seed}: {members:#?}");
        all.extend(owned);
    }
    all
}

fn crash(host: &mut Host, compact: bool, seed: u64) {
    // A classic group is durable only as it was when it last became stable.
    let is_stable = host.state() == "classic Stable";
    let durable = |host: &mut Host| {
        let offsets = format!("{:?}", host.groups.committed().collect::<Vec<_>>());
        (offsets, host.fetch("t"), host.describe_consumer(), is_stable.then(|| host.describe()))
    };
    let before = durable(host);
    if compact {
        host.compact();
    }
    host.reload();
    assert_eq!(durable(host), before, "seed {seed}");
}

fn simulate(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut host = Host::with(|settings| {
        settings.initial_rebalance_delay = Duration::from_secs(random.u64(..3));
        settings.may_downgrade = random.u8(..4) > 0;
    });
    host.create_topic("u", 3);
    let mut members: Vec<_> = (0..random.usize(2..5)).map(|seat| Member::random(&mut random, seat)).collect();
    for _ in 0..400 {
        let seat = random.usize(..members.len());
        match random.u8(..100) {
            0..4 => drop(std::mem::replace(&mut members[seat], Member::random(&mut random, seat)).leave(&mut host)),
            4 => members[seat] = Member::random(&mut random, seat),
            5..8 => host.wait(random.u64(..12)),
            8..11 => crash(&mut host, random.bool(), seed),
            11 => host.add_partition("u"),
            12 => drop(host.commit(&request("t", 0, random.i64(0..99)), 9)),
            13 | 14 => host.stage(producer(random.i64(0..2)), random.i64(0..99)),
            15 | 16 => {
                let txn_result = if random.bool() { TxnResult::Commit } else { TxnResult::Abort };
                host.end_transaction(producer(random.i64(0..2)), txn_result);
            }
            17..21 => {
                if let Member::Modern(member) = &mut members[seat] {
                    // It acts, but the answer is lost.
                    member.owned = member.assigned.clone();
                    member.clone().act(&mut host);
                }
            }
            _ => members[seat].act(&mut host),
        }
        partitions_read(&mut host, &members, seed);
    }

    for _ in 0..120 {
        host.wait(1);
        members.iter_mut().for_each(|member| member.act(&mut host));
    }
    let (topic, read) = (host.image.topic("t").unwrap().id, partitions_read(&mut host, &members, seed));
    assert!(host.state().ends_with("Stable"), "seed {seed}: {}", host.state());
    assert!((0..4).all(|index| read.contains(&(topic, index))), "seed {seed}");
    assert!(host.tickets.values().all(Option::is_some), "seed {seed}: a request was never answered");
}

#[test]
fn no_partition_has_two_readers_the_log_rebuilds_the_state_and_the_group_settles() {
    let seeds = std::env::var("KELPIE_GROUPS_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(simulate);
}
