//! Clients that hold on to something, which must not hold up the others.

use kelpie_wire::Timestamp;
use kelpie_wire::messages::fetch::{FetchPartition, FetchRequest};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::{TestNode, eventually, fetching};

#[tokio::test]
async fn parked_fetches_hold_none_of_the_budget_for_requests() {
    let node = TestNode::start(&[("queued.max.request.bytes", "65536")]).await;
    let mut client = node.connect().await;
    client.create("quiet", &[]).await;
    client.create("busy", &[]).await;
    let mut wide = FetchRequest { max_wait_ms: i32::MAX, min_bytes: 1, session_epoch: 0, ..fetching("quiet", 0) };
    wide.topics[0].partitions.extend((1..8000).map(|partition| FetchPartition { partition, ..Default::default() }));

    let mut parked = Vec::new();
    for _ in 0..3 {
        parked.push_mut(node.connect().await).send(&wide, 12).await;
    }
    eventually(async || node.metric("kelpie_fetch_sessions").await == Some(3.0)).await;
    client.append("busy", Timestamp(1), 500_000).await;
}

#[tokio::test]
async fn a_request_that_stops_half_way_is_closed() {
    let node = TestNode::start(&[("connections.max.stall.ms", "10")]).await;
    let mut client = node.connect().await;
    client.0.write_all(&[0, 1, 0, 0, 0]).await.unwrap();
    assert_eq!(client.0.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_fetch_whose_client_has_stopped_sending_is_answered_at_once() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    client.create("quiet", &[]).await;
    client.send(&FetchRequest { max_wait_ms: i32::MAX, min_bytes: 1, ..fetching("quiet", 0) }, 12).await;
    client.0.shutdown().await.unwrap();
    assert!(client.0.read_to_end(&mut Vec::new()).await.unwrap() > 0);
}
