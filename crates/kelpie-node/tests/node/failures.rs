//! Damage in one partition, which must stay there.

use std::fs;

use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{ErrorCode, Offset, Timestamp};

use crate::fixture::{TestNode, eventually, producing};

#[tokio::test]
async fn an_offline_partition_gets_the_code_that_each_version_knows() {
    let node = TestNode::start(&[]).await;
    let mut client = node.connect().await;
    for topic in ["damaged", "whole"] {
        client.create(topic, &[]).await;
        client.append(topic, Timestamp(1), 100).await;
    }
    let node = node.restart("damaged-0", |segment| fs::write(segment, "garbage").unwrap()).await;

    let (mut client, write) = (node.connect().await, producing("damaged", BatchBuilder::default(), Timestamp(1), 1));
    assert_eq!(client.fetch("damaged", 0, 5).await.error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(client.fetch("damaged", 0, 6).await.error_code, ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!(client.produce(&write, 3).await, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(client.produce(&write, 4).await, ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!(client.fetch("whole", 0, 12).await.high_watermark, Some(Offset(1)));
    assert_eq!(node.get("/health").await, (503, "offline: 1 partitions, 0 directories\n".into()));
}

#[tokio::test]
async fn a_partition_that_cannot_be_compacted_does_not_stop_the_others() {
    let node = TestNode::start(&[("log.cleaner.backoff.ms", "1")]).await;
    let (mut client, topics) = (node.connect().await, ["damaged", "whole"]);
    for topic in topics {
        client.create(topic, &[("cleanup.policy", "compact"), ("internal.segment.bytes", "400")]).await;
        client.append(topic, Timestamp(1), 100).await;
        client.append(topic, Timestamp(2), 100).await;
    }
    let node = node
        .restart("damaged-0", |segment| {
            let mut bytes = fs::read(&segment).unwrap();
            bytes[100] ^= 1;
            fs::write(segment, bytes).unwrap();
        })
        .await;

    let mut client = node.connect().await;
    client.append("damaged", Timestamp(3), 100).await;
    eventually(async || node.metric("kelpie_uncleanable_partitions").await == Some(1.0)).await;
    client.append("whole", Timestamp(3), 100).await;
    let first_offset = |records: kelpie_wire::Records| {
        kelpie_wire::batch::Header::parse(&records.into_bytes().unwrap()).unwrap().base_offset
    };
    eventually(async || first_offset(client.fetch("whole", 0, 12).await.records.unwrap()) != Offset(0)).await;
}

#[tokio::test]
async fn a_directory_that_has_failed_takes_only_its_own_partitions_offline() {
    let root = tempfile::TempDir::new().unwrap();
    let [first, second, away] = ["first", "second", "away"].map(|name| root.path().join(name));
    let node = TestNode::start(&[("log.dirs", &format!("{},{}", first.display(), second.display()))]).await;
    for topic in ["a", "b"] {
        node.connect().await.create(topic, &[]).await;
        node.connect().await.append(topic, Timestamp(1), 1).await;
    }
    let read = async |node: &TestNode, topic| {
        let answer = node.connect().await.fetch(topic, 0, 12).await;
        answer.error_code.into_result().map(|()| answer.high_watermark.unwrap().0)
    };
    let node =
        node.restart("", |_| std::fs::rename(&second, &away).and_then(|()| std::fs::write(&second, "")).unwrap()).await;
    node.connect().await.create("c", &[]).await;
    let expected = [Ok(1), Err(ErrorCode::KAFKA_STORAGE_ERROR), Ok(0)];
    assert_eq!([read(&node, "a").await, read(&node, "b").await, read(&node, "c").await], expected);

    let node = node
        .restart("", |_| std::fs::remove_file(&second).and_then(|()| std::fs::rename(&away, &second)).unwrap())
        .await;
    assert_eq!(read(&node, "b").await, Ok(1));
}
