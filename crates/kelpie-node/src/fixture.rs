//! A node for the tests that look at its parts.

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Address, Peers};
use kelpie_replicas::HostedTopic;
use kelpie_settings::Settings;
use kelpie_wire::Timestamp;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::messages::Request;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewTopic};
use kelpie_wire::messages::find_coordinator::FindCoordinatorRequest;
use tempfile::TempDir;

use crate::Node;
use crate::metrics::BrokerGauges;

const ORDERS: &str = "orders";

pub(crate) struct TestNode {
    node: Node,
    _directory: TempDir,
}

impl TestNode {
    /// The topic has one partition, with three records.
    pub(crate) async fn with_orders() -> Self {
        let directory = TempDir::new().unwrap();
        let settings = [
            ("log.dirs", directory.path().to_str().unwrap()),
            ("listeners", "PLAINTEXT://127.0.0.1:0"),
            ("offsets.topic.num.partitions", "1"),
        ];
        let (settings, _) = Settings::new(settings.map(|(name, value)| (name.into(), value.into()))).unwrap();
        let node = Self { node: Node::start(settings).await.unwrap(), _directory: directory };
        let topic = NewTopic { name: ORDERS.into(), num_partitions: 1, replication_factor: 1, ..Default::default() };
        node.ask(&CreateTopicsRequest { topics: vec![topic], timeout_ms: 60_000, validate_only: false }).await;

        let catalog = node.gauges().replicas.catalog();
        let led = catalog.led(catalog.topic(ORDERS), 0, None).unwrap();
        for _ in 0..3 {
            let mut batch = BatchBuilder::default();
            batch.push(node.now(), None, None);
            let (appended, _) = led.append_own(batch.finish(), None, node.now()).unwrap();
            led.partition.log().sync_through(appended.next_offset).unwrap();
        }
        node
    }

    pub(crate) async fn create_coordinators_topics(&self) {
        for key_type in [0, 1] {
            self.ask(&FindCoordinatorRequest { key_type, coordinator_keys: vec!["any".into()], ..Default::default() })
                .await;
        }
    }

    pub(crate) fn gauges(&self) -> &Arc<BrokerGauges> {
        &self.node.serving.as_ref().unwrap().gauges
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.gauges().replicas.clock().now().for_stamps()
    }

    pub(crate) fn orders(&self) -> Arc<HostedTopic> {
        Arc::clone(self.gauges().replicas.catalog().topic(ORDERS).unwrap())
    }

    async fn ask<R: Request>(&self, request: &R) -> R::Response {
        let address = Address::new("127.0.0.1", self.node.addresses()[0].port());
        Peers::new("test".into(), &Default::default()).call(&address, request, Duration::from_secs(60)).await.unwrap()
    }
}
