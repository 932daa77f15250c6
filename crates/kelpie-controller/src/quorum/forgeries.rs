//! Raft messages that are well-formed, and that no controller would send. openraft trusts its peers, and would panic.

use std::collections::BTreeSet;

use fastrand::Rng;
use kelpie_log::DataDir;
use kelpie_metadata::records::ProducerIdsRecord;
use kelpie_wire::NodeId;
use openraft::vote::leader_id_std::CommittedLeaderId;
use openraft::{EntryPayload, StoredMembership};
use tempfile::TempDir;

use super::protocol::{Append, Ballot, Handover, Install};
use super::snapshot::{Contents, Snapshot};
use super::types::{Entry, LogId, Membership, SnapshotMeta, Vote};
use super::*;

/// A lone voter in its first term, whose log ends at index 3.
async fn leader(dir: &TempDir) -> Arc<Quorum> {
    let directory = DataDir::open_all(&[dir.path().into()], NodeId(1), Some("c"), 0).unwrap().remove(0);
    let settings = Arc::new(Settings::new([]).unwrap().0);
    let quorum = Quorum::start(&Config { settings, directory, listener: None }).await.unwrap();
    for _ in 0..2 {
        quorum.commit(&[ProducerIdsRecord::default().into()], quorum.term().unwrap()).await.unwrap();
    }
    quorum
}

/// Mostly small, so that it falls in or just beyond the log.
fn number(random: &mut Rng) -> u64 {
    if random.u8(..20) == 0 { random.choice([u64::MAX, i64::MAX as u64, 1 << 40]).unwrap() } else { random.u64(..6) }
}

fn log_id(random: &mut Rng) -> Option<LogId> {
    (random.u8(..5) > 0).then(|| LogId::new(CommittedLeaderId::new(number(random)), number(random)))
}

fn membership(random: &mut Rng, voters: [Voter; 3]) -> Membership {
    let set: BTreeSet<_> = voters.into_iter().filter(|_| random.bool()).collect();
    let nodes = BTreeMap::from(voters.map(|voter| (voter, Address::default())));
    Membership::new(vec![set], nodes).unwrap_or_default()
}

fn forgery(random: &mut Rng, own: Voter) -> RaftRequest {
    let voters = [own, Voter::from(2), Voter::from(3)];
    let vote = Vote::new(number(random), random.choice(voters).unwrap());
    let vote = Vote { committed: random.u8(..4) > 0, ..vote }.into();
    let (last, mut request) = (log_id(random), RaftRequest { cluster_id: "c".into(), ..Default::default() });
    match random.u8(..8) {
        0 => {
            let (last, is_trial, is_handover) = (last.map(Into::into), random.bool(), random.bool());
            request.ballot = Some(Ballot { vote, last, is_trial, is_handover });
        }
        1 => {
            let successor = random.choice(voters).unwrap().into();
            request.handover = Some(Handover { vote, successor, last: last.map(Into::into) });
        }
        2 | 3 => {
            let last_membership = StoredMembership::new(log_id(random), membership(random, voters));
            let meta = SnapshotMeta { last_log_id: last, last_membership };
            let (manifest, checkpoint) = snapshot::take_apart(&Snapshot { meta, snapshot: Contents::default() });
            request.install = Some(Install { vote, manifest, checkpoint: checkpoint.into() });
        }
        _ => {
            let (first, count) = (last.map_or(0, |last| last.index.wrapping_add(1)), random.u64(..3));
            let entries = (0..count).map(|at| {
                let log_id = LogId::new(CommittedLeaderId::new(number(random)), first.wrapping_add(at));
                let is_blank = random.bool();
                let payload =
                    if is_blank { EntryPayload::Blank } else { EntryPayload::Membership(membership(random, voters)) };
                (&Entry { log_id, payload }).into()
            });
            let (entries, committed) = (entries.collect(), log_id(random).map(Into::into));
            request.append = Some(Append { vote, previous: last.map(Into::into), entries, committed });
        }
    }
    request
}

#[tokio::test]
async fn no_forged_message_stops_a_controller() {
    for seed in 0..40 {
        let (dir, random) = (TempDir::new().unwrap(), &mut Rng::with_seed(seed));
        let quorum = leader(&dir).await;
        for _ in 0..60 {
            let request = forgery(random, quorum.voter);
            let is_running = async {
                quorum.receive(request.clone()).await;
                quorum.raft.with_state_machine(|_| Box::pin(async {})).await.is_ok()
                    && quorum.raft.with_raft_state(|_| ()).await.is_ok()
            };
            assert_eq!(timeout(Duration::from_secs(20), is_running).await, Ok(true), "seed {seed}: {request:?}");
        }
        quorum.shutdown().await;
    }
}
