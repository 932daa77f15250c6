//! Each partition's question reaches its leader, and each partition fails by itself.

use std::collections::BTreeSet;

use futures_util::FutureExt;
use futures_util::future::join_all;
use kelpie_client::{Bound, Client, Error, Fault, Timeouts, TopicPartition};
use kelpie_wire::{ErrorCode, NodeId};

use crate::fake::{Cluster, closed_port, without_retries};

/// The node that answered for each partition.
async fn answerers((client, partitions): &(Client, BTreeSet<TopicPartition>)) -> Vec<Result<i64, Error>> {
    let answers = client.bound(partitions.iter().cloned(), Bound::Latest).await;
    answers.into_values().map(|answer| answer.map(|offset| offset.0)).collect()
}

#[tokio::test]
async fn questions_follow_the_leaders() {
    let cluster = Cluster::start(3).await;
    let session = cluster.connect(Timeouts::default()).await;
    assert_eq!(answerers(&session).await, [Ok(0), Ok(1), Ok(2)]);
    cluster.script().leaders.swap(0, 2);
    assert_eq!(answerers(&session).await, [Ok(2), Ok(1), Ok(0)]);
}

#[tokio::test]
async fn a_dead_leader_is_replaced_by_its_successor() {
    let ((_socket, closed), cluster) = (closed_port(), Cluster::start(2).await);
    cluster.script().advertised[1] = closed;
    let session = cluster.connect(Timeouts::default()).await;
    cluster.script().leaders[1] = Some(NodeId(0));
    assert_eq!(answerers(&session).await, [Ok(0), Ok(0)]);
}

#[tokio::test]
async fn a_partition_without_a_reachable_leader_fails_alone() {
    let ((_socket, closed), cluster) = (closed_port(), Cluster::start(3).await);
    cluster.script().advertised[1] = closed;
    cluster.script().leaders[2] = None;
    let address = closed.to_string().parse().unwrap();
    let expected = [
        Ok(0),
        Err(Error::Advertised { node: NodeId(1), address, fault: Fault::Refused }),
        Err(Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE)),
    ];
    assert_eq!(answerers(&cluster.connect(without_retries()).await).await, expected);
}

#[tokio::test]
async fn concurrent_calls_share_a_bounded_number_of_connections() {
    let cluster = Cluster::start(1).await;
    let session = cluster.connect(Timeouts::default()).await;
    for _ in 0..2 {
        assert!(join_all((0..100).map(|_| answerers(&session))).await.iter().all(|answers| *answers == [Ok(0)]));
        assert_eq!(cluster.script().connections, 32);
    }
}

#[tokio::test]
async fn a_cancelled_call_leaves_no_answer_for_the_next() {
    let session = Cluster::start(1).await.connect(without_retries()).await;
    assert_eq!(answerers(&session).now_or_never(), None);
    assert_eq!(answerers(&session).await, [Ok(0)]);
}

/// It is enough that this compiles.
#[tokio::test]
async fn every_call_can_be_spawned() {
    fn spawnable(_: impl Future + Send) {}
    let (client, partitions) = Cluster::start(1).await.connect(Timeouts::default()).await;
    spawnable(async move {
        let names = BTreeSet::new();
        let _ = client.partitions(&names).await;
        client.bound(partitions.iter().cloned(), Bound::Latest).await;
        client.fetch([].into()).await;
        let _ = client.init_producer_id().await;
        client.produce([].into()).await;
        let _ = client.list_groups().await;
        client.describe_groups(&names).await;
        client.committed(&names).await;
        client.commit(&"group".into(), &[].into()).await;
        client.describe_producers(partitions).await;
        let _ = client.list_transactions(&[]).await;
        client.describe_transactions(&names).await;
        client.create_topics(&[].into()).await;
        client.delete_topics(&names).await;
        client.topic_configs(&names).await;
    });
}
