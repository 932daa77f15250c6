//! A source with one log, which nothing replicates.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::{Append, CacheLimits, Caches, DataDir, Io, Log, LogConfig, PartitionName, StorageError, View};
use kelpie_metadata::acl::Operation;
use kelpie_metadata::{Image, Partition};
use kelpie_network::MemoryPool;
use kelpie_security::Authorizer;
use kelpie_settings::Settings;
use kelpie_tier::Archive;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp, Uuid};
use tempfile::TempDir;

use crate::source::{FollowerFetch, LogCatalog, LogSource, Readable, ReadableLog};
use crate::{FetchService, Naming, ReadFailure, ReplicationThrottle, Stop, Unavailable, Watchers};

pub(crate) const ORDERS: &str = "orders";
const NOW: Timestamp = Timestamp(1000);
const CONFIG: LogConfig = LogConfig {
    segment_bytes: 1 << 20,
    segment_age: Duration::MAX,
    segment_age_jitter: Duration::ZERO,
    index_bytes: 1 << 20,
    index_interval_bytes: 0,
};

/// The catalog, and its one topic.
pub(crate) struct Orders {
    log: Arc<PlainLog>,
    image: Image,
    state: Partition,
    throttle: ReplicationThrottle,
    _directory: TempDir,
}

pub(crate) struct PlainLog(Log, Watchers);

impl Orders {
    pub(crate) fn served_with(records: usize) -> FetchService<Arc<Self>> {
        let root = TempDir::new().unwrap();
        let directory = DataDir::open_all(&[root.path().to_owned()], NodeId(1), None, 0).unwrap().remove(0);
        let caches = Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 });
        let name = PartitionName { topic: ORDERS.into(), index: 0 };
        let log = Log::create(&directory, name, Uuid([7; 16]), &caches, NOW).unwrap();
        let orders = Self {
            log: Arc::new(PlainLog(log, Watchers::default())),
            image: Image::default(),
            state: Partition::default(),
            throttle: ReplicationThrottle::default(),
            _directory: root,
        };
        (0..records).for_each(|_| orders.append());
        let (settings, _) = Settings::new([]).unwrap();
        FetchService::new(&settings, Arc::new(Arc::new(orders)), Arc::new(MemoryPool::new(&settings)))
    }

    pub(crate) fn append(&self) {
        let mut batch = BatchBuilder::default();
        batch.push(NOW, None, None);
        self.log.0.append(batch.finish(), Append::new(LeaderEpoch(0), NOW), &CONFIG).unwrap();
        self.log.1.notify();
    }
}

impl LogSource for Arc<Orders> {
    type Catalog = Orders;

    fn catalog(&self) -> Arc<Orders> {
        Arc::clone(self)
    }

    fn is_latest(&self, _: &Arc<Orders>) -> bool {
        true
    }

    fn leader_throttle(&self) -> &ReplicationThrottle {
        &self.throttle
    }
}

impl LogCatalog for Orders {
    type Topic = Self;
    type Log = PlainLog;

    fn image(&self) -> &Image {
        &self.image
    }

    fn find(&self, _: Naming, name: &str, _: Uuid) -> Result<&Self, Unavailable> {
        (name == ORDERS).then_some(self).ok_or(Unavailable::UnknownTopicOrPartition)
    }

    fn find_for(
        &self,
        _: (&Authorizer, Operation),
        naming: Naming,
        name: &str,
        id: Uuid,
    ) -> Result<&Self, Unavailable> {
        self.find(naming, name, id)
    }

    fn log(topic: &Self, index: i32) -> Option<&Arc<PlainLog>> {
        (index == 0).then_some(&topic.log)
    }

    fn readable<'a>(
        &'a self,
        topic: &'a Self,
        index: i32,
        _: Option<LeaderEpoch>,
        _: bool,
    ) -> Result<Readable<'a, PlainLog>, Unavailable> {
        let log = Self::log(topic, index).ok_or(Unavailable::UnknownTopicOrPartition)?;
        Ok(Readable { log, image: &self.image, state: &self.state, is_tiered: false })
    }

    fn throttles(&self, _: &Self, _: i32, _: NodeId) -> bool {
        false
    }
}

impl ReadableLog for PlainLog {
    fn serial(&self) -> u64 {
        0
    }

    fn watchers(&self) -> &Watchers {
        &self.1
    }

    fn view(&self) -> Result<impl Deref<Target = Arc<View>>, Unavailable> {
        Ok(self.0.peek())
    }

    fn archive(&self) -> Option<&Arc<Archive>> {
        None
    }

    fn read_failed(&self, error: &StorageError) -> ReadFailure {
        panic!("{error}")
    }

    fn found_damage(&self, damage: &StorageError) {
        panic!("{damage}")
    }

    fn lacks_block_index(&self, _: Offset) {}

    fn leads_in(&self, _: LeaderEpoch) -> bool {
        true
    }

    fn relies_on(&self, _: NodeId, _: i64) -> bool {
        false
    }

    fn note_fetch(&self, _: FollowerFetch<'_>, _: Offset, _: Io) -> Result<(), Stop> {
        Err(Unavailable::NotLeader.into())
    }

    fn follower_in_rack(&self, _: &Image, _: &str, _: Offset) -> Option<NodeId> {
        None
    }
}
