//! Several controllers going on from the logs that Apache Kafka's quorum has left.

use std::fs;

use futures_util::future::join_all;
use kelpie_controller::ControllerError;
use kelpie_controller::kafka::Obstacle;
use kelpie_metadata::encode_batch;
use kelpie_metadata::records::{FeatureLevelRecord, Record, TopicRecord};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp, Uuid};
use tempfile::TempDir;

use crate::cluster::{BROKER, Cluster, voters_setting};
use crate::node::Node;
use crate::waiting::until;

/// Each entry is a batch: its epoch, and the topic that it creates.
type Log<'a> = &'a [(i32, &'a str)];

fn left_by_kafka(node: &Node, log: Log<'_>) -> TempDir {
    let level = Record::from(FeatureLevelRecord { name: "metadata.version".into(), feature_level: 33 });
    let topics = log.iter().map(|&(epoch, name)| {
        (epoch, TopicRecord { name: name.into(), topic_id: Uuid([name.as_bytes()[0]; 16]) }.into())
    });
    let batches = [(1, level)].into_iter().chain(topics).zip(0..).flat_map(|((epoch, record), offset)| {
        encode_batch(&[record], Offset(offset), LeaderEpoch(epoch), Timestamp(1)).to_vec()
    });
    let (disk, id) = (TempDir::new().unwrap(), Uuid([node.id.0 as u8 + 1; 16]));
    let root = disk.path().join("__cluster_metadata-0");
    fs::create_dir(&root).unwrap();
    fs::write(root.join(format!("{:020}.log", 0)), Vec::from_iter(batches)).unwrap();
    fs::write(root.join("quorum-state"), r#"{"currentVoters":[{"voterId":0},{"voterId":1},{"voterId":2}]}"#).unwrap();
    let identity = format!("version=1\ncluster.id=c\nnode.id={}\ndirectory.id={id}\n", node.id);
    fs::write(disk.path().join("meta.properties"), identity).unwrap();
    disk
}

/// `None` is a disk that was lost.
fn stopped(logs: [Option<Log<'_>>; 3]) -> Cluster {
    let mut cluster = Cluster::planned(3);
    for (node, log) in cluster.nodes.iter_mut().zip(logs) {
        log.into_iter().for_each(|log| node.restore(left_by_kafka(node, log)));
    }
    cluster
}

async fn start_all(cluster: &mut Cluster) {
    join_all(cluster.nodes.iter_mut().map(|node| node.start(&cluster.settings))).await;
}

fn topics(node: &Node) -> Vec<String> {
    let mut names = Vec::from_iter(node.image().topics().map(|topic| topic.name.to_string()));
    names.sort();
    names
}

#[tokio::test]
async fn the_quorum_goes_on_from_the_log_with_the_last_epoch_and_then_the_longest() {
    let (short, long): (Log<'_>, Log<'_>) = (&[(1, "a")], &[(1, "a"), (2, "b")]);
    let deposed: Log<'_> = &[(1, "a"), (1, "x"), (1, "y")];
    for logs in [
        [Some(long); 3],
        [Some(short), Some(short), Some(long)],
        [Some(deposed), Some(long), Some(long)],
        [None, Some(long), Some(short)],
    ] {
        let mut cluster = stopped(logs);
        start_all(&mut cluster).await;
        cluster.has_voters(&[0, 1, 2]).await;
        cluster.register_broker(BROKER, None).await;
        cluster.commit(1).await;
        cluster.agree().await;
        until("Kafka's logs to be removed", || !cluster.running().any(|node| node.has("__cluster_metadata-0.kafka")))
            .await;

        cluster.nodes.iter_mut().for_each(Node::kill);
        cluster.start(0).await;
        cluster.start(1).await;
        cluster.agree().await;
        assert_eq!(topics(&cluster[0]), ["a", "b", "t0"], "{logs:?}");
    }
}

#[tokio::test]
async fn a_minority_of_kafkas_voters_founds_nothing() {
    let mut cluster = stopped([Some(&[(1, "a")]), None, None]);
    cluster.start(1).await;
    cluster.start(2).await;
    for settings in [cluster.settings.clone(), voters_setting([&cluster[0]])] {
        let refusal = cluster[0].try_start(&settings).await;
        assert!(matches!(refusal, Err(ControllerError::Kafka(Obstacle::NoMajority(_)))), "{refusal:?}");
        assert!(cluster[0].has("__cluster_metadata-0/quorum-state"));
    }
    assert_eq!(cluster.present_leader(), None);
}

#[tokio::test]
async fn a_log_that_the_quorum_did_not_take_over_is_kept() {
    let mut cluster = Cluster::of_three("").await;
    let disk = left_by_kafka(&cluster[2], &[(1, "a")]);
    cluster[2].restore(disk);
    let settings = cluster.settings.clone();
    let refusal = cluster[2].try_start(&settings).await;
    assert!(matches!(refusal, Err(ControllerError::Kafka(Obstacle::NotTakenOver(_)))), "{refusal:?}");
    assert!(cluster[2].has("__cluster_metadata-0/quorum-state"));
}

#[tokio::test]
async fn a_controller_that_returns_with_a_backup_of_kafkas_log_joins() {
    let mut cluster = stopped([Some(&[(1, "a")]); 3]);
    let backup = cluster[0].back_up();
    start_all(&mut cluster).await;
    cluster.register_broker(BROKER, None).await;
    cluster.commit(1).await;
    cluster.agree().await;
    cluster[0].restore(backup);
    cluster.start(0).await;
    cluster.agree().await;
    assert_eq!(topics(&cluster[0]), ["a", "t0"]);
}
