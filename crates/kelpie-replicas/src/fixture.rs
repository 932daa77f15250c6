//! A broker's replicas with no controller and no background work. The test makes the metadata.

use std::ops::Deref;
use std::sync::Arc;

use kelpie_log::DataDir;
use kelpie_metadata::records::{ConfigRecord, Record, RegisterBrokerRecord, RemoveTopicRecord};
use kelpie_metadata::{Image, Partition, Topic};
use kelpie_settings::Settings;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{NodeId, Uuid};
use tempfile::TempDir;
use tokio::sync::Mutex;

use crate::partition::Following;
use crate::{HostedTopic, Reconciler, ReplicaManager, clock};

pub(crate) const ORDERS: &str = "orders";
pub(crate) const NODE: NodeId = NodeId(1);

pub(crate) struct TestReplicas {
    replicas: Arc<ReplicaManager>,
    pub(crate) reconciler: Mutex<Reconciler>,
    _directory: TempDir,
}

impl TestReplicas {
    /// The topic has one partition, in which each of three segments has a record with the same key.
    pub(crate) async fn with_orders(configs: &[(&str, &str)]) -> Self {
        let broker = Self::without_records(TempDir::new().unwrap(), configs).await;
        let catalog = broker.catalog();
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
        let (settings, _) = Settings::new([("log.dirs".into(), directory.path().to_str().unwrap().into())]).unwrap();
        let directories = DataDir::open_all(&settings.log_dirs, NODE, None, 0).unwrap();
        let replicas = ReplicaManager::new(&Arc::new(settings), directories, false);
        let mut image = Image::default();
        image.apply(RegisterBrokerRecord { broker_id: NODE, ..Default::default() }.into()).unwrap();
        let reconciler = Mutex::new(Reconciler::open(&replicas, Arc::new(image)).await.unwrap());
        replicas.clock().review();
        let broker = Self { replicas, reconciler, _directory: directory };
        broker.create(ORDERS, 1).await;
        broker.configure_orders(configs).await;
        broker
    }

    /// The image that these records would make.
    pub(crate) fn image_with(&self, records: impl IntoIterator<Item = Record>) -> Arc<Image> {
        let mut image = Image::clone(&self.catalog().image);
        records.into_iter().for_each(|record| image.apply(record).unwrap());
        Arc::new(image)
    }

    /// Returns once all is done that the records call for.
    pub(crate) async fn apply(&self, records: impl IntoIterator<Item = Record>) {
        self.reconciler.lock().await.apply_wholly(self.image_with(records)).await;
    }

    pub(crate) async fn create(&self, name: &str, partitions: usize) {
        self.apply(new_topic(name, partitions)).await;
    }

    pub(crate) async fn delete(&self, name: &str) {
        self.apply([self.deletion_of(name)]).await;
    }

    pub(crate) fn deletion_of(&self, name: &str) -> Record {
        RemoveTopicRecord { topic_id: self.catalog().topic(name).unwrap().metadata.id }.into()
    }

    /// Replaces the topic's settings.
    pub(crate) async fn configure_orders(&self, configs: &[(&str, &str)]) {
        let record = |name: &str, value: Option<&str>| {
            let (name, value) = (name.into(), value.map(Into::into));
            ConfigRecord { resource_type: ConfigRecord::TOPIC, resource_name: ORDERS.into(), name, value }.into()
        };
        let mut records: Vec<Record> = self.orders().metadata.configs.keys().map(|name| record(name, None)).collect();
        let configs = configs.iter().chain(&[("internal.segment.bytes", "400")]);
        records.extend(configs.map(|&(name, value)| record(name, Some(value))));
        self.apply(records).await;
    }

    /// Sets one of the dynamic settings of all brokers.
    pub(crate) async fn configure_brokers(&self, name: &str, value: &str) {
        let (resource_name, name, value) = ("".into(), name.into(), Some(value.into()));
        self.apply([ConfigRecord { resource_type: ConfigRecord::BROKER, resource_name, name, value }.into()]).await;
    }

    pub(crate) fn orders(&self) -> Arc<HostedTopic> {
        Arc::clone(self.catalog().topic(ORDERS).unwrap())
    }

    pub(crate) fn size_of_orders(&self) -> u64 {
        self.orders().partition(0).unwrap().log().peek().size()
    }
}

/// The first partition of a topic, as if another broker led it.
pub(crate) fn following(topic: &HostedTopic) -> Following<'_> {
    Following { partition: topic.partition(0).unwrap(), rules: &topic.rules, state: &topic.metadata.partitions[0] }
}

/// The records of a topic that this broker alone holds.
pub(crate) fn new_topic(name: &str, partitions: usize) -> Vec<Record> {
    let state = Partition { replicas: vec![NODE], isr: vec![NODE], leader: Some(NODE), ..Default::default() };
    let id = Uuid::random(&mut fastrand::Rng::new());
    let topic = Topic { name: name.into(), id, partitions: vec![state; partitions], configs: Default::default() };
    topic.records().collect()
}

impl Deref for TestReplicas {
    type Target = Arc<ReplicaManager>;

    fn deref(&self) -> &Arc<ReplicaManager> {
        &self.replicas
    }
}
