//! Going on from a metadata log that Apache Kafka has left.

use std::fs;
use std::sync::Arc;

use kelpie_controller::kafka::Obstacle;
use kelpie_controller::{Config, Controller, ControllerError};
use kelpie_log::DataDir;
use kelpie_metadata::records::{
    AbortTransactionRecord, BeginTransactionRecord, ConfigRecord, FeatureLevelRecord, Record, RegisterBrokerRecord,
    RegisterControllerRecord, TopicRecord,
};
use kelpie_metadata::{Partition, encode_batch};
use kelpie_security::Security;
use kelpie_settings::Settings;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp, Uuid};
use tempfile::TempDir;

const NODE: NodeId = NodeId(1);
const EPOCH: LeaderEpoch = LeaderEpoch(7);

fn topic(name: &str, id: u8, indexes: &[i32]) -> Vec<Record> {
    let (topic_id, partition) = (Uuid([id; 16]), Partition { replicas: vec![NODE], ..Partition::default() });
    let partitions = indexes.iter().map(|&index| partition.record(topic_id, index));
    [TopicRecord { name: name.into(), topic_id }.into()].into_iter().chain(partitions).collect()
}

fn setting(resource_type: i8, name: &str) -> Record {
    ConfigRecord { resource_type, resource_name: "orders".into(), name: name.into(), value: Some("true".into()) }.into()
}

/// Kafka 4.0's directory, with a log that a crash has torn.
fn left_by_kafka(more: Vec<Record>) -> TempDir {
    let level = |(name, feature_level): (&str, i16)| FeatureLevelRecord { name: name.into(), feature_level }.into();
    let mut records = Vec::from([("metadata.version", 25), ("later.version", 1)].map(level));
    records.extend(topic("orders", 1, &[1, 0]).into_iter().chain(more));
    let (directory, mut log) =
        (TempDir::new().unwrap(), encode_batch(&records, Offset(0), EPOCH, Timestamp(1)).to_vec());
    log.extend(log[..70].to_vec());
    let (root, id) = (directory.path().join("__cluster_metadata-0"), Uuid([9; 16]));
    fs::create_dir(&root).unwrap();
    fs::write(root.join(format!("{:020}.log", 0)), log).unwrap();
    fs::write(root.join("quorum-state"), "{}").unwrap();
    fs::write(
        directory.path().join("meta.properties"),
        format!("version=1\ncluster.id=c\nnode.id=1\ndirectory.id={id}\n"),
    )
    .unwrap();
    directory
}

async fn start(root: &TempDir) -> Result<Controller, ControllerError> {
    let settings = Arc::new(Settings::new([("log.dirs".into(), root.path().display().to_string())]).unwrap().0);
    let directory = DataDir::open_all(&settings.log_dirs, NODE, None, 0).unwrap().remove(0);
    Controller::start(Config { security: Security::new(&settings).unwrap(), settings, directory, listener: None }).await
}

#[tokio::test]
async fn what_was_committed_goes_on_in_a_later_epoch_and_through_restarts() {
    let [begin, abort] = [BeginTransactionRecord {}.into(), AbortTransactionRecord {}.into()];
    let (name, value) = ("min.insync.replicas".into(), Some("1".into()));
    let min_isr = ConfigRecord { resource_type: ConfigRecord::BROKER, resource_name: "".into(), name, value };
    let more = [
        vec![setting(ConfigRecord::GROUP, "of.a.group"), min_isr.into(), Record::clone(&begin)],
        topic("aborted", 2, &[0]),
        vec![abort, begin],
        topic("open", 3, &[0]),
    ];
    let directory = left_by_kafka(more.concat());
    for _ in 0..2 {
        let controller = start(&directory).await.unwrap();
        let image = Arc::clone(&controller.images().borrow());
        let topics: Vec<_> = image.topics().map(|it| (&*it.name, it.partitions.len(), it.configs.len())).collect();
        assert_eq!(topics, [("orders", 2, 0)]);
        assert_eq!(
            ["metadata.version", "later.version", "streams.version", "group.version"].map(|it| image.feature(it)),
            [33, 0, 1, 1]
        );
        assert_eq!(image.group_configs("orders").unwrap()["of.a.group"], "true");
        assert_eq!(image.broker_configs(None).unwrap()["min.insync.replicas"], "1");
        assert!(controller.active_controller().borrow().epoch > EPOCH);
        controller.shutdown().await;
    }
}

#[tokio::test]
async fn a_node_that_cannot_be_replaced_is_left_as_it_is() {
    let refusal = async |directory: TempDir| {
        let Err(ControllerError::Kafka(obstacle)) = start(&directory).await else { panic!("it should be refused") };
        assert_eq!(fs::read_dir(directory.path().join("__cluster_metadata-0")).unwrap().count(), 2);
        obstacle
    };
    let broker = RegisterBrokerRecord { broker_id: NodeId(2), fenced: false, ..Default::default() }.into();
    assert!(matches!(refusal(left_by_kafka(vec![broker])).await, Obstacle::OtherBroker(NodeId(2))));
    let controller = RegisterControllerRecord { controller_id: NodeId(2), ..Default::default() }.into();
    assert!(matches!(refusal(left_by_kafka(vec![controller])).await, Obstacle::NoMajority(_)));
    let unreadable = left_by_kafka(vec![setting(ConfigRecord::TOPIC, "retention.ms")]);
    assert!(matches!(refusal(unreadable).await, Obstacle::Setting { .. }));

    let [unknown, damaged] = [(); 2].map(|()| left_by_kafka(Vec::new()));
    fs::create_dir(unknown.path().join("orders-0")).unwrap();
    assert!(matches!(refusal(unknown).await, Obstacle::NoMetadata(_)));
    fs::write(damaged.path().join(".kafka_cleanshutdown"), "{}").unwrap();
    assert!(matches!(refusal(damaged).await, Obstacle::Storage(_)), "a clean stop tears nothing");

    let tiered = left_by_kafka(vec![setting(ConfigRecord::TOPIC, "remote.storage.enable")]);
    assert!(matches!(refusal(tiered).await, Obstacle::Tiered(_)));
}

#[tokio::test]
async fn a_node_that_has_a_streams_group_is_taken_over() {
    let registration = RegisterBrokerRecord { broker_id: NODE, ..Default::default() }.into();
    let (directory, mut batch) = (left_by_kafka(vec![registration]), BatchBuilder::default());
    for (key, value) in [(b"\0\x0b\0\x01a", Some(&b""[..])), (b"\0\x11\0\x01b", Some(b"")), (b"\0\x0b\0\x01a", None)] {
        batch.push(Timestamp(1), Some(key), value);
    }
    let folder = directory.path().join("__consumer_offsets-0");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join(format!("{:020}.log", 0)), batch.finish().to_vec()).unwrap();
    start(&directory).await.unwrap().shutdown().await;
}
