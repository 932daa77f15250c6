//! `/metrics` and `/health`.

use std::time::UNIX_EPOCH;

use kelpie_wire::messages::find_coordinator::FindCoordinatorRequest;
use kelpie_wire::messages::offset_commit::{OffsetCommitRequest, Partition, Topic};
use kelpie_wire::{ErrorCode, Offset, Timestamp};

use crate::fixture::{Connection, TestNode, eventually, value_in};

const OF_GROUP: &str = r#"{consumergroup="a \"group\"",partition="0",topic="orders"}"#;

fn seconds_ago(seconds: i64) -> Timestamp {
    Timestamp(UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 1000 * seconds)
}

/// On a busy machine a scrape may leave a series out, or show it from an earlier one.
async fn measured(node: &TestNode, series: &str) -> i64 {
    let mut found = None;
    eventually(async || {
        let page = node.get("/metrics").await.1;
        found = value_in(&page, series).filter(|_| value_in(&page, "kelpie_scrape_age_seconds") == Some(0.0));
        found.is_some()
    })
    .await;
    found.unwrap() as i64
}

async fn commit(client: &mut Connection, offset: i64) {
    client.call(&FindCoordinatorRequest::default(), 3).await;
    let partitions = vec![Partition { committed_offset: Offset(offset), ..Default::default() }];
    let topics = vec![Topic { name: "orders".into(), partitions, ..Default::default() }];
    let response =
        client.call(&OffsetCommitRequest { group_id: r#"a "group""#.into(), topics, ..Default::default() }, 8).await;
    assert_eq!(response.topics[0].partitions[0].error_code, ErrorCode::NONE);
}

#[tokio::test]
async fn lag_in_seconds_is_the_age_of_the_oldest_record_that_a_group_will_get() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    let lag = async || {
        let records = measured(&node, &format!("kafka_consumergroup_lag{OF_GROUP}")).await;
        (records, measured(&node, &format!("kafka_consumergroup_lag_seconds{OF_GROUP}")).await / 3600)
    };
    client.create("orders", &[]).await;
    client.append("orders", seconds_ago(5 * 3600), 1).await;
    let abort = client.begin_transaction("orders", seconds_ago(3 * 3600)).await;
    commit(&mut client, 0).await;
    assert_eq!(lag().await, (2, 5));
    commit(&mut client, 1).await;
    assert_eq!(lag().await, (1, 3), "an open transaction may yet commit");

    eventually(async || node.metric("kelpie_oldest_open_transaction_seconds").await > Some(0.0)).await;
    assert_eq!(client.call(&abort, 5).await.error_code, ErrorCode::NONE);
    eventually(async || node.metric("kelpie_oldest_open_transaction_seconds").await == Some(0.0)).await;
    assert_eq!(lag().await, (2, 0), "only an aborted record and its marker are left");
    client.append("orders", seconds_ago(3600), 1).await;
    assert_eq!(lag().await, (3, 1));

    client.append("orders", seconds_ago(-1800), 1).await;
    client.append("orders", seconds_ago(9 * 3600), 1).await;
    client.append("orders", seconds_ago(0), 1).await;
    commit(&mut client, 4).await;
    assert_eq!(lag().await, (3, 1), "a record from the future goes by its neighbours");
    commit(&mut client, 5).await;
    assert_eq!(lag().await, (2, 1), "and so does one that is late");
}

#[tokio::test]
async fn requests_and_bytes_are_counted() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    client.create("orders", &[]).await;
    client.append("orders", Timestamp(1), 10).await;
    let size = client.fetch("orders", 0, 12).await.records.unwrap().into_bytes().unwrap().len() as f64;
    assert_eq!(node.metric("kelpie_produce_bytes_total").await, Some(size));
    assert_eq!(node.metric(r#"kelpie_fetch_bytes_total{source="memory"}"#).await, Some(size));
    assert_eq!(node.metric(r#"kelpie_request_seconds_bucket{api="CreateTopics",le="+Inf"}"#).await, Some(1.0));
    assert_eq!(node.get("/health").await, (200, "ok\n".into()));
    assert_eq!(node.get("/").await.0, 404);
}
