//! One life of a broker: its replicas, without the tasks and the sockets around them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::{DataDir, View};
use kelpie_metadata::Image;
use kelpie_settings::Settings;
use kelpie_wire::messages::report_log_ends::ReportLogEndsRequest;
use kelpie_wire::{NodeId, Offset};

use super::controller::{CLUSTER_ID, Controller};
use super::{Simulation, TOPIC};
use crate::catalog::{Changed, Replica};
use crate::{Catalog, HostedTopic, Partition, Reconciler, ReplicaManager};

/// So long that the real clock plays no part.
const MAX_LAG: Duration = Duration::from_secs(1000);

pub(super) struct Broker {
    pub(super) epoch: i64,
    pub(super) replicas: Arc<ReplicaManager>,
    reconciler: Reconciler,
    /// The catalog before the latest, which a slow request may still be using.
    earlier: Arc<Catalog>,
    /// How far its log has been compared with the ledger.
    pub(super) checked: Offset,
}

impl Broker {
    pub(super) async fn start(id: NodeId, path: &Path, controller: &mut Controller) -> Self {
        let settings = [
            ("log.open.files.max", "4".into()),
            ("log.tail.cache.bytes", "2000".into()),
            ("node.id", id.to_string()),
            ("replica.lag.time.max.ms", MAX_LAG.as_millis().to_string()),
        ];
        let settings = Arc::new(Settings::new(settings.map(|(name, value)| (name.into(), value))).unwrap().0);
        let directories = DataDir::open_all(&[path.to_owned()], id, Some(CLUSTER_ID), 0).unwrap();
        let epoch = controller.register(id, &directories[0]).await;
        let replicas = ReplicaManager::new(&settings, directories, false);
        let reconciler = Reconciler::open(&replicas, controller.image()).await.unwrap();
        let mut broker = Self { epoch, earlier: replicas.catalog(), replicas, reconciler, checked: Offset(0) };
        broker.confirm_sources().await;
        let has_leader = broker.replicas.catalog().states().all(|(.., state)| state.leader.is_some());
        assert!(broker.replicas.catalog().offline_partitions() == 0 || !has_leader, "broker {id} cannot open its log");
        broker
    }

    pub(super) async fn apply(&mut self, image: Arc<Image>) {
        self.earlier = self.replicas.catalog();
        self.apply_wholly(image).await;
        self.confirm_sources().await;
    }

    async fn apply_wholly(&mut self, image: Arc<Image>) {
        self.reconciler.apply_wholly(image).await;
        let has_failed = |topic: &Arc<HostedTopic>| topic.replicas.iter().any(|it| matches!(it, Replica::Failed));
        assert!(!self.replicas.catalog().topics().any(has_failed));
    }

    /// A crash can leave the ledger with a folder that a move has removed, which then counts as lost until there is a
    /// leader to copy from. No leader here lacks its log.
    async fn confirm_sources(&mut self) {
        let (catalog, replicas) = (self.replicas.catalog(), Arc::clone(&self.replicas));
        for (source, topic, index) in replicas.sources.to_ask(&catalog, &Changed::Everything) {
            replicas.sources.confirm((topic.metadata.id, index), source);
            self.apply_wholly(Arc::clone(&catalog.image)).await;
        }
    }

    pub(super) fn partition(&self) -> Option<Arc<Partition>> {
        self.replicas.catalog().topic(TOPIC).ok()?.partition(0).cloned()
    }

    pub(super) fn view(&self) -> Option<Arc<View>> {
        Some(self.partition()?.log().view())
    }

    /// Over half of what a follower may lag.
    pub(super) fn pass_time(&self) {
        if let Some(partition) = self.partition() {
            partition.leadership.lock().iter_mut().for_each(|leadership| leadership.age(MAX_LAG * 3 / 5));
        }
    }
}

impl Simulation {
    /// What a request to a broker finds, if that is running.
    pub(super) fn catalog_of(&mut self, id: NodeId) -> Option<Arc<Catalog>> {
        let broker = self.brokers.get(&id)?;
        Some(if self.random.u8(..10) == 0 { Arc::clone(&broker.earlier) } else { broker.replicas.catalog() })
    }

    /// Gives a broker the latest image, or only one of those that it has missed.
    pub(super) async fn show_some_image(&mut self, id: NodeId) {
        let Some(broker) = self.brokers.get_mut(&id) else { return };
        let (images, seen) = (&self.controller.images, broker.replicas.catalog().image.end_offset());
        let missed = &images[images.partition_point(|image| image.end_offset() <= seen)..];
        if let Some(image) = if self.random.bool() { missed.last() } else { self.random.choice(missed) } {
            broker.apply(Arc::clone(image)).await;
        }
    }

    /// Each broker that is running reports by the image that it has, as if it had waited long.
    pub(super) async fn report_log_ends(&mut self) {
        for (&broker_id, broker) in &self.brokers {
            let mut partitions = broker.replicas.catalog().log_reports(&Changed::Everything);
            partitions.iter_mut().for_each(|report| report.leaderless_ms = i64::MAX);
            self.controller.call(&ReportLogEndsRequest { broker_id, broker_epoch: broker.epoch, partitions }).await;
        }
    }

    pub(super) async fn checkpoint(&self, id: NodeId) {
        if let Some(broker) = self.brokers.get(&id) {
            broker.replicas.checkpoint_changed().await;
        }
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (catalog, Some(view)) = (self.replicas.catalog(), self.view()) else { return f.write_str("no log") };
        let seen = catalog.topic(TOPIC).unwrap().metadata.partitions[0].partition_epoch;
        let (high_watermark, end) = (view.high_watermark().offset(), view.end().offset());
        let epoch = view.epochs().latest().map_or(-1, |epoch| epoch.0);
        write!(f, "#{seen} {}..{high_watermark}..{end} in {epoch}", view.start())
    }
}
