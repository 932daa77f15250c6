//! Markers that a client writes, which Kafka takes on trust.

use kelpie_wire::messages::write_txn_markers::{Marker, Topic, WriteTxnMarkersRequest};
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::fixture::{Connection, TestNode, eventually};

/// Gives the code of each partition that is answered.
async fn write(client: &mut Connection, marker: Marker) -> Vec<ErrorCode> {
    let response = client.call(&WriteTxnMarkersRequest { markers: vec![marker] }, 1).await;
    response.markers[0].topics.iter().flat_map(|topic| &topic.partitions).map(|result| result.error_code).collect()
}

fn abort(producer_id: ProducerId, producer_epoch: i16) -> Marker {
    let topics = vec![Topic { name: "orders".into(), partition_indexes: vec![0] }];
    Marker { producer_id, producer_epoch, topics, ..Default::default() }
}

#[tokio::test]
async fn a_clients_marker_does_not_fence_the_coordinator() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    client.create("orders", &[]).await;
    let end = client.begin_transaction("orders", Timestamp(1)).await;
    let marker = Marker { coordinator_epoch: LeaderEpoch(i32::MAX), ..abort(end.producer_id, end.producer_epoch) };
    assert_eq!(write(&mut client, marker).await, [ErrorCode::NONE]);

    assert_eq!(client.call(&end, 5).await.error_code, ErrorCode::NONE);
    eventually(async || client.fetch("orders", 0, 12).await.high_watermark == Some(Offset(3))).await;
}

#[tokio::test]
async fn a_partition_that_is_named_again_gets_one_marker() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    client.create("orders", &[]).await;
    let topics = vec![Topic { name: "orders".into(), partition_indexes: vec![0, 0] }; 2];
    assert_eq!(write(&mut client, Marker { topics, ..abort(ProducerId(7), 0) }).await, [ErrorCode::NONE]);
    assert_eq!(client.fetch("orders", 0, 12).await.high_watermark, Some(Offset(1)));
}

#[tokio::test]
async fn a_marker_for_no_producer_is_refused() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    client.create("orders", &[]).await;
    for (id, epoch) in [(-1, 0), (i64::MIN, 0), (7, -1)] {
        let codes = write(&mut client, abort(ProducerId(id), epoch)).await;
        assert_eq!(codes, [ErrorCode::INVALID_REQUEST], "producer {id}, epoch {epoch}");
    }
    assert_eq!(client.fetch("orders", 0, 12).await.high_watermark, Some(Offset(0)));
}
