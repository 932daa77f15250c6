//! Commits, transactions and expiry.

use std::time::Duration;

use kelpie_coordinator::{Coordinator, Entry};
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest};
use kelpie_wire::messages::offset_fetch::{GroupQuery, TopicQuery};
use kelpie_wire::messages::txn_offset_commit::{self, TxnOffsetCommitRequest};
use kelpie_wire::{Bytes, ErrorCode, Offset, ProducerId};

use crate::clients::{Act, Classic, Modern, settle};
use crate::consumer::revoking_pair;
use crate::host::{GROUP, Host, Logged, RETENTION_SECONDS, client};

pub(crate) fn producer(id: i64) -> Producer {
    Producer { id: ProducerId(id), epoch: 0 }
}

/// From outside the group.
pub(crate) fn request(topic: &str, partition_index: i32, offset: i64) -> OffsetCommitRequest {
    let partition =
        offset_commit::Partition { partition_index, committed_offset: Offset(offset), ..Default::default() };
    let topics = vec![offset_commit::Topic { name: topic.into(), partitions: vec![partition], ..Default::default() }];
    OffsetCommitRequest { group_id: GROUP.into(), topics, ..Default::default() }
}

impl Host {
    pub(crate) fn commit(&mut self, request: &OffsetCommitRequest, version: i16) -> ErrorCode {
        self.step(|groups, step| groups.commit_offsets(request, client(version), step)).topics[0].partitions[0]
            .error_code
    }

    /// Commits for partition 0 of `t` in a transaction.
    pub(crate) fn stage(&mut self, producer: Producer, offset: i64) {
        let partitions = vec![txn_offset_commit::Partition { committed_offset: Offset(offset), ..Default::default() }];
        let topics = vec![txn_offset_commit::Topic { name: "t".into(), partitions, ..Default::default() }];
        let request =
            TxnOffsetCommitRequest { group_id: GROUP.into(), producer_id: producer.id, topics, ..Default::default() };
        self.step(|groups, step| groups.commit_transactional_offsets(&request, client(5), step));
    }

    /// The stable offset of partition 0.
    pub(crate) fn fetch(&mut self, topic: &str) -> Result<Option<i64>, ErrorCode> {
        let topics = Some(vec![TopicQuery { name: topic.into(), partition_indexes: vec![0], ..Default::default() }]);
        let query = GroupQuery { group_id: GROUP.into(), topics, ..Default::default() };
        let group = self.step(|groups, step| groups.fetch_offsets(&query, true, client(9), step));
        let partition = &group.topics[0].partitions[0];
        partition.error_code.into_result().map(|()| partition.committed_offset.map(|offset| offset.0))
    }

    fn wait_out_retention(&mut self, member: &mut dyn Act) {
        for _ in 0..(RETENTION_SECONDS + 60) / 5 {
            self.wait(5);
            member.act(self);
        }
    }
}

#[test]
fn the_later_commit_in_the_log_wins_whenever_its_transaction_ends() {
    // A digit stages that producer's commit of that offset, `p` commits 9 plainly, and `d` deletes the group.
    for (story, endings, expected) in [
        ("1p", &[(1, TxnResult::Commit)][..], Some(9)),
        ("p1", &[(1, TxnResult::Commit)], Some(1)),
        ("p1", &[(1, TxnResult::Abort)], Some(9)),
        ("1p1", &[(1, TxnResult::Commit)], Some(1)),
        ("12", &[(2, TxnResult::Commit), (1, TxnResult::Commit)], Some(2)),
        ("12", &[(2, TxnResult::Abort), (1, TxnResult::Commit)], Some(1)),
        ("1d2", &[(1, TxnResult::Commit), (2, TxnResult::Abort)], None),
    ] {
        let mut host = Host::new();
        for event in story.chars() {
            match event.to_digit(10) {
                Some(id) => host.stage(producer(id.into()), id.into()),
                None if event == 'p' => assert_eq!(host.commit(&request("t", 0, 9), 9), ErrorCode::NONE),
                None => drop(host.step(|groups, step| groups.delete(GROUP, step))),
            }
        }
        assert_eq!(host.fetch("t"), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT), "{story}");
        endings.iter().for_each(|&(id, txn_result)| host.end_transaction(producer(id), txn_result));
        assert_eq!(host.fetch("t"), Ok(expected), "{story}");
        host.reload();
        assert_eq!(host.fetch("t"), Ok(expected), "{story}, from the log");
    }
}

#[test]
fn a_commit_in_an_older_epoch_counts_only_for_partitions_held_ever_since() {
    let mut host = Host::new();
    let (mut owner, mut newcomer) = revoking_pair(&mut host);
    let epoch = owner.request.member_epoch;
    settle(&mut host, &mut [&mut owner, &mut newcomer]);
    newcomer.leave(&mut host, -1);
    settle(&mut host, &mut [&mut owner]);
    host.reload();
    let moved = newcomer.owned.first().unwrap().1;
    let kept = owner.owned.difference(&newcomer.owned).next().unwrap().1;
    for (partition, version, code) in [
        (kept, 9, ErrorCode::NONE),
        (moved, 9, ErrorCode::STALE_MEMBER_EPOCH),
        (kept, 8, ErrorCode::UNSUPPORTED_VERSION),
    ] {
        let mut request = request("t", partition, 1);
        (request.member_id, request.generation_id_or_member_epoch) = ("owner".into(), epoch);
        assert_eq!(host.commit(&request, version), code);
    }
}

#[test]
fn a_member_of_no_group_is_told_so_in_a_code_that_it_knows() {
    let (mut host, request) =
        (Host::new(), OffsetCommitRequest { generation_id_or_member_epoch: 1, ..request("t", 0, 1) });
    assert_eq!(
        [8, 9].map(|version| host.commit(&request, version)),
        [ErrorCode::ILLEGAL_GENERATION, ErrorCode::GROUP_ID_NOT_FOUND]
    );
}

#[test]
fn a_commit_too_large_for_one_write_is_refused_but_a_deletion_is_split() {
    let (mut host, mut whole) = (Host::new(), request("t", 0, 1));
    host.max_write_bytes = 100;
    whole.topics.extend(request("t", 1, 1).topics);
    assert_eq!((host.commit(&whole, 9), host.state()), (ErrorCode::UNKNOWN_SERVER_ERROR, "none".into()));
    (0..4).for_each(|partition| assert_eq!(host.commit(&request("t", partition, 1), 9), ErrorCode::NONE));
    host.step(|groups, step| groups.delete(GROUP, step));
    host.compact();
    assert!(host.log.is_empty());
}

#[test]
fn members_keep_only_the_offsets_of_their_own_topics_alive() {
    for member in [&mut Classic::new() as &mut dyn Act, &mut Modern::new("a")] {
        let mut host = Host::new();
        host.create_topic("other", 1);
        host.commit(&request("t", 0, 1), 9);
        host.commit(&request("other", 0, 2), 9);
        settle(&mut host, &mut [member]);
        host.wait_out_retention(member);
        assert_eq!((host.fetch("t"), host.fetch("other")), (Ok(Some(1)), Ok(None)));

        host.wait(RETENTION_SECONDS + 120);
        host.compact();
        assert_eq!((host.state(), host.log.len(), host.groups.next_deadline()), ("none".into(), 0, None));
    }
}

#[test]
fn a_classic_group_keeps_its_offsets_for_the_retention_after_it_empties() {
    let (mut host, mut member) = (Host::new(), Classic::new());
    host.commit(&request("t", 0, 1), 9);
    host.wait_out_retention(&mut member);
    member.leave(&mut host);
    host.wait(RETENTION_SECONDS - 60);
    host.reload();
    assert_eq!(host.fetch("t"), Ok(Some(1)));
    host.wait(60);
    assert_eq!(host.fetch("t"), Ok(None));
}

#[test]
fn an_old_client_chooses_its_own_retention_and_an_open_transaction_suspends_it() {
    let mut host = Host::new();
    host.commit(&OffsetCommitRequest { retention_time_ms: 1000, ..request("t", 0, 1) }, 4);
    host.stage(producer(1), 2);
    host.reload();
    host.wait(60);
    host.end_transaction(producer(1), TxnResult::Abort);
    assert_eq!(host.fetch("t"), Ok(Some(1)));
    host.wait(60);
    assert_eq!(host.fetch("t"), Ok(None));
}

#[test]
fn no_commit_expires_by_a_clock_that_is_in_doubt() {
    let mut host = Host::new();
    host.commit(&request("t", 0, 1), 4);
    host.now.doubt = Duration::from_secs(2 * RETENTION_SECONDS);
    host.now.wall.0 += host.now.doubt.as_millis() as i64;
    host.wait(60);
    assert_eq!(host.fetch("t"), Ok(Some(1)));
    host.now.doubt = Duration::ZERO;
    host.wait(60);
    assert_eq!(host.fetch("t"), Ok(None));
}

#[test]
fn offsets_go_with_their_topic_even_if_nobody_saw_it_go() {
    for is_seen in [true, false] {
        let mut host = Host::new();
        host.commit(&request("t", 1, 1), 9);
        host.stage(producer(1), 2);
        let log = host.log.clone();
        host.delete_topic("t");
        host.create_topic("t", 4);
        if !is_seen {
            host.log = log;
            host.reload();
        }
        host.end_transaction(producer(1), TxnResult::Commit);
        assert_eq!(host.groups.committed().count(), 0);
    }
}

#[test]
fn the_oldest_records_are_read_and_unknown_ones_are_skipped() {
    let mut host = Host::new();
    let legacy = Entry {
        key: Bytes::from_static(b"\0\0\0\x01g\0\x01t\0\0\0\0"),
        value: Some(Bytes::from_static(b"\0\0\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\0\0\x01")),
    };
    let unknown = Entry { key: Bytes::from_static(b"\0\x63?"), value: Some(Bytes::new()) };
    host.log = vec![Logged::Entry(legacy, None), Logged::Entry(unknown, None)];
    host.reload();
    assert!(host.groups.committed().eq([("g", "t", 0, Offset(7))]));
}
