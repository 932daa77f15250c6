//! A broker for tests that must arrange an order of events which no client could.

use std::ops::Deref;
use std::sync::Arc;

use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::Settings;
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, Config, Resource};
use kelpie_wire::messages::create_topics::NewTopic;
use tempfile::TempDir;

use crate::broker::Broker;
use crate::replicas::HostedTopic;
use crate::{Node, clock};

pub(crate) const ORDERS: &str = "orders";

/// One that neither checkpoints, compacts nor applies retention unless it is told to.
pub(crate) struct TestBroker {
    node: Node,
    _directory: TempDir,
}

impl TestBroker {
    /// The topic has one partition, in which each of three segments has a record with the same key.
    pub(crate) async fn with_orders(configs: &[(&str, &str)]) -> Self {
        let broker = Self::without_records(TempDir::new().unwrap(), configs).await;
        let catalog = broker.replicas.catalog();
        let led = catalog.led(catalog.topic(ORDERS), 0, None).unwrap();
        for _ in 0..3 {
            let mut batch = BatchBuilder::default();
            batch.push(clock::now(), Some(b"key"), Some(&[0; 200]));
            let (appended, _) = led.append_own(batch.finish(), None, clock::now()).unwrap();
            led.partition.log().sync_through(appended.base_offset + 1).unwrap();
        }
        broker
    }

    /// With a topic that is still empty.
    pub(crate) async fn without_records(directory: TempDir, configs: &[(&str, &str)]) -> Self {
        let settings = [
            ("log.dirs", directory.path().to_str().unwrap()),
            ("listeners", "PLAINTEXT://127.0.0.1:0"),
            ("log.cleaner.enable", "false"),
            ("log.initial.task.delay.ms", "3600000"),
            ("log.flush.offset.checkpoint.interval.ms", "3600000"),
            ("offsets.topic.num.partitions", "1"),
        ];
        let (settings, _) = Settings::new(settings.map(|(name, value)| (name.into(), value.into()))).unwrap();
        let broker = Self { node: Node::start(settings).await.unwrap(), _directory: directory };
        let topic = NewTopic { name: ORDERS.into(), num_partitions: 1, replication_factor: 1, ..Default::default() };
        broker.create_own_topic(topic).await;
        broker.configure_orders(configs).await;
        broker
    }

    /// Replaces the topic's settings, and returns once the catalog has them.
    pub(crate) async fn configure_orders(&self, configs: &[(&str, &str)]) {
        let config = |&(name, value): &(&str, &str)| Config { name: name.into(), value: Some(value.into()) };
        let configs = configs.iter().chain(&[("internal.segment.bytes", "400")]).map(config).collect();
        let resources = vec![Resource { resource_type: ConfigRecord::TOPIC, resource_name: ORDERS.into(), configs }];
        let response =
            self.administer(&AlterConfigsRequest { resources, validate_only: false }, &Default::default()).await;
        assert_eq!(response.responses[0].error_code, ErrorCode::NONE);
    }

    pub(crate) fn orders(&self) -> Arc<HostedTopic> {
        Arc::clone(self.replicas.catalog().topic(ORDERS).unwrap())
    }

    pub(crate) fn size_of_orders(&self) -> u64 {
        self.orders().partition(0).unwrap().log().peek().size()
    }
}

impl Deref for TestBroker {
    type Target = Arc<Broker>;

    fn deref(&self) -> &Arc<Broker> {
        &self.node.serving.as_ref().unwrap().broker
    }
}
