//! Elections that an operator or the clock calls.

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};

use super::script::Step::*;
use super::script::node;
use crate::decide::fixture::Cluster;

#[test]
fn an_election_is_held_only_if_it_is_needed_and_can_be_won() {
    for (steps, election, code, leader) in [
        (&[][..], ElectPreferred, ErrorCode::ELECTION_NOT_NEEDED, Some(1)),
        (&[], ElectUnclean, ErrorCode::ELECTION_NOT_NEEDED, Some(1)),
        (&[Fence(1)], ElectPreferred, ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, Some(2)),
        (&[Restart(1)], ElectPreferred, ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, Some(2)),
        (&[Restart(1)], Balance, ErrorCode::NONE, Some(2)),
        (&[Restart(1), InSync(&[2, 1])], ElectPreferred, ErrorCode::NONE, Some(1)),
        (&[Restart(1), InSync(&[2, 1])], Balance, ErrorCode::NONE, Some(1)),
        (&[Restart(1), Fence(2)], ElectPreferred, ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, None),
        (&[Restart(1), Fence(2)], ElectUnclean, ErrorCode::NONE, Some(1)),
        (&[Fence(1), Fence(2)], ElectUnclean, ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE, None),
    ] {
        let mut cluster = Cluster::with_partition(&[1, 2], 1).after(steps);
        assert_eq!(
            (cluster.take(election), cluster.partition().leader),
            (code, leader.map(node)),
            "{steps:?}, {election:?}"
        );
    }
}

#[test]
fn each_partition_is_answered_once_and_one_that_was_not_named_only_if_it_needed_an_election() {
    let cluster = Cluster::of(2).with_topic("t", &[&[1, 2], &[2, 1]]).after(&[Restart(1), InSync(&[1, 2])]);
    let log_reports = |topic_partitions| {
        let response = cluster.clone().run(ElectLeadersRequest { topic_partitions, ..Default::default() });
        let results = response.replica_election_results.into_iter().flat_map(|topic| topic.partition_result);
        results.map(|result| (result.partition_id, result.error_code)).collect::<Vec<_>>()
    };
    let named =
        |topic: &str, partitions: &[i32]| TopicPartitions { topic: topic.into(), partitions: partitions.into() };
    let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
    assert_eq!(log_reports(None), [(0, ErrorCode::NONE)]);
    assert_eq!(
        log_reports(Some(vec![named("t", &[0, 0, 1, 2]), named("u", &[0])])),
        [(0, ErrorCode::NONE), (1, ErrorCode::ELECTION_NOT_NEEDED), (2, unknown), (0, unknown)]
    );
    let neither = ElectLeadersRequest { election_type: 2, ..Default::default() };
    assert_eq!(cluster.clone().run(neither).error_code, ErrorCode::INVALID_REQUEST);
}
