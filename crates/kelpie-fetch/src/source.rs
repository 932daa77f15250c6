//! What a fetch needs of the logs that it reads.

use std::ops::Deref;
use std::sync::Arc;

use kelpie_log::{Io, ReadError, StorageError, View};
use kelpie_metadata::acl::Operation;
use kelpie_metadata::{Image, Partition};
use kelpie_security::Authorizer;
use kelpie_tier::Archive;
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Uuid};

use crate::{FollowerPosition, Naming, ReadFailure, ReplicationThrottle, Stop, Unavailable, Watchers};

/// Where logs are found.
pub trait LogSource: Send + Sync + 'static {
    /// The logs at one moment.
    type Catalog: LogCatalog;

    /// The latest. When another takes its place, the [watchers](ReadableLog::watchers) of each log that differs are told.
    fn catalog(&self) -> Arc<Self::Catalog>;

    /// Whether that is still the latest.
    fn is_latest(&self, catalog: &Arc<Self::Catalog>) -> bool;

    /// What the [throttled followers](LogCatalog::throttles) are charged to.
    fn leader_throttle(&self) -> &ReplicationThrottle;
}

/// The logs that there are at one moment. It never changes.
pub trait LogCatalog: Send + Sync + 'static {
    /// The partitions under one name.
    type Topic: 'static;
    /// One of those.
    type Log: ReadableLog;

    /// The cluster's metadata at that moment.
    fn image(&self) -> &Image;

    /// Looks a topic up.
    fn find(&self, naming: Naming, name: &str, id: Uuid) -> Result<&Self::Topic, Unavailable>;

    /// Likewise, for a client that must be authorized for an operation on it.
    fn find_for(
        &self,
        need: (&Authorizer, Operation),
        naming: Naming,
        name: &str,
        id: Uuid,
    ) -> Result<&Self::Topic, Unavailable>;

    /// A partition's log, whether or not it may be read now.
    fn log(topic: &Self::Topic, index: i32) -> Option<&Arc<Self::Log>>;

    /// A partition, if it may be read here by a client that believes in this leader epoch.
    fn readable<'a>(
        &'a self,
        topic: &'a Self::Topic,
        index: i32,
        believed_epoch: Option<LeaderEpoch>,
        from_any_replica: bool,
    ) -> Result<Readable<'a, Self::Log>, Unavailable>;

    /// Whether what a follower gets of this partition is throttled (KIP-73).
    fn throttles(&self, topic: &Self::Topic, index: i32, follower: NodeId) -> bool;
}

/// A log that can be read: its local part, and any part that is in tiered storage.
pub trait ReadableLog: Send + Sync + 'static {
    /// Tells it from every other log that this process has opened.
    fn serial(&self) -> u64;

    /// Those to tell of its next change.
    fn watchers(&self) -> &Watchers;

    /// The latest view of its local part, for a brief look.
    fn view(&self) -> Result<impl Deref<Target = Arc<View>>, Unavailable>;

    /// Its part of tiered storage.
    fn archive(&self) -> Option<&Arc<Archive>>;

    /// Hears of a read that has failed, and says what that means for the reader.
    fn read_failed(&self, error: &StorageError) -> ReadFailure;

    /// Hears of a batch that has failed its check. Readers meet the same one again and again.
    fn found_damage(&self, damage: &StorageError);

    /// Hears that a search had to do without a block index, from the segment that holds this offset on.
    fn lacks_block_index(&self, from: Offset);

    /// Whether this node leads it in that epoch, at this very moment.
    fn leads_in(&self, epoch: LeaderEpoch) -> bool;

    /// Whether this run of a follower is known to agree with the log, or may be elected as it is.
    fn relies_on(&self, follower: NodeId, broker_epoch: i64) -> bool;

    /// Takes a follower's word for how much it has. Its position agrees with the log, which ends at `log_end`.
    fn note_fetch(&self, fetch: FollowerFetch<'_>, log_end: Offset, io: Io) -> Result<(), Stop>;

    /// The follower in this rack that a consumer at this offset could read from (KIP-392).
    fn follower_in_rack(&self, image: &Image, rack: &str, offset: Offset) -> Option<NodeId>;

    /// Tells the log if a read of it has failed.
    #[inline]
    fn check<T>(&self, read: Result<T, ReadError>) -> Result<T, Stop> {
        read.map_err(|error| match error {
            ReadError::Storage(error) => Stop::Failed(self.read_failed(&error)),
            ReadError::Cold => Stop::Cold,
        })
    }
}

/// A log, and what the metadata says of it.
#[derive(Debug)]
pub struct Readable<'a, L> {
    /// The log.
    pub log: &'a Arc<L>,
    /// The cluster's metadata.
    pub image: &'a Image,
    /// Who holds and leads the partition.
    pub state: &'a Partition,
    /// Whether its topic is tiered.
    pub is_tiered: bool,
}

/// A fetch by a follower.
#[derive(Debug, Clone, Copy)]
pub struct FollowerFetch<'a> {
    /// Which follower.
    pub follower: NodeId,
    /// What it has.
    pub position: FollowerPosition,
    /// The leader epoch in which it is served.
    pub leader_epoch: LeaderEpoch,
    /// The cluster's metadata.
    pub image: &'a Image,
}

impl<L: ReadableLog> Readable<'_, L> {
    /// A node whose settings name no store has none.
    pub(crate) fn archive(&self) -> Result<&Arc<Archive>, ReadFailure> {
        self.log.archive().ok_or(ReadFailure::Unreadable)
    }
}

/// What a subscription to a partition needs, if that has a log.
#[inline]
pub(crate) fn to_watch<C: LogCatalog>(topic: Option<&C::Topic>, index: i32) -> Option<(u64, &Watchers)> {
    C::log(topic?, index).map(|log| (log.serial(), log.watchers()))
}

/// Lets `subscribe` subscribe to partitions, and gives the catalog after which it will hear of every change.
pub(crate) fn subscribing<S: LogSource>(source: &S, mut subscribe: impl FnMut(&S::Catalog)) -> Arc<S::Catalog> {
    loop {
        let catalog = source.catalog();
        subscribe(&catalog);
        if source.is_latest(&catalog) {
            return catalog;
        }
    }
}
