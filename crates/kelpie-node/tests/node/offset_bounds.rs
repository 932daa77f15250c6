//! The controller's bound on a log's end keeps ahead of the log.

use kelpie_wire::messages::describe_log_dirs::{DescribeLogDirsRequest, Replica};
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, RECOVERY, RecoveryElection};
use kelpie_wire::{ErrorCode, NodeId, Offset, Timestamp};

use crate::fixture::{Connection, TestNode, eventually};

const BILLION: i64 = 1_000_000_000;

async fn sole_replica(client: &mut Connection) -> Option<Replica> {
    client
        .call(&DescribeLogDirsRequest { topics: None, with_replicas: true, with_troubles: false }, 4)
        .await
        .replicas?
        .pop()
}

#[tokio::test]
async fn a_leader_has_its_bound_raised_once_it_is_within_half_a_step() {
    let node = TestNode::start(&[("node.id", "1")]).await;
    let mut client = node.connect().await;
    client.create("t", &[]).await;
    eventually(async || sole_replica(&mut client).await.is_some()).await;

    // A recovery is the quick way to so high an offset.
    let Replica { topic_id, partition_index, leader_epoch, .. } = sole_replica(&mut client).await.unwrap();
    let next_offset = Offset(3 * BILLION / 2 - 1);
    let recoveries = vec![RecoveryElection { topic_id, partition_index, leader_epoch, leader: NodeId(1), next_offset }];
    let response =
        client.call(&ElectLeadersRequest { election_type: RECOVERY, recoveries, ..Default::default() }, 2).await;
    assert_eq!(response.replica_election_results[0].partition_result[0].error_code, ErrorCode::NONE);
    eventually(async || sole_replica(&mut client).await.unwrap().log_end_offset == Some(next_offset)).await;
    assert_eq!(sole_replica(&mut client).await.unwrap().offset_bound, Offset(2 * BILLION));

    for _ in 0..2 {
        client.append("t", Timestamp(1), 1).await;
    }
    eventually(async || sole_replica(&mut client).await.unwrap().offset_bound == Offset(3 * BILLION)).await;
}
