//! One look at a fetch's partitions: a plan, which holds no records, and then their loading.
//!
//! Both steps stop at the first partition that would make a network thread wait, and go on from there in a thread pool.

use std::sync::Arc;

use kelpie_log::{Io, Limit};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_network::ENCRYPTION_BYTES;
use kelpie_security::Authorizer;
use kelpie_tier::Wakeup;
use kelpie_wire::messages::fetch::{FetchPartition, FetchTopic};

use crate::read::{Location, Read, in_memory};
use crate::source::{LogCatalog, ReadableLog};
use crate::{Bounds, Cold, Cursors, FetchParams, FetchPosition, Outcome, PartitionResult, Reader, Stop, Unavailable};

// More work than this for one response would hold up a network thread's other connections.
const MAX_CACHED_PARTITIONS: usize = 4096;
const MAX_CACHED_COPY_BYTES: usize = 4 << 20;

pub(crate) struct FetchAttempt<C: LogCatalog> {
    pub(crate) catalog: Arc<C>,
    pub(crate) authorizer: Authorizer,
    pub(crate) params: FetchParams,
    pub(crate) topics: Vec<FetchTopic>,
    pub(crate) cursors: Cursors,
    pub(crate) rack: Option<Box<str>>,
    /// Whether the followers that are throttled have had their share for now.
    pub(crate) is_throttle_closed: bool,
    /// The downloads from tiered storage that the plan found it needed.
    wakeups: Vec<Wakeup>,
    /// Whether a follower has yet to hear of a new high watermark or log start, or has asked not to wait.
    pub(crate) is_urgent: bool,
    /// One for each partition that has been planned, in their order.
    pub(crate) results: Vec<PartitionResult>,
    pub(crate) reads: Vec<Read<C::Log>>,
    /// How many of the reads have been loaded, and what they came to.
    loaded: usize,
    loaded_bytes: usize,
}

impl<C: LogCatalog> FetchAttempt<C> {
    pub(crate) fn new(
        catalog: Arc<C>,
        authorizer: Authorizer,
        params: FetchParams,
        topics: Vec<FetchTopic>,
        cursors: Cursors,
    ) -> Self {
        Self {
            catalog,
            authorizer,
            params,
            topics,
            cursors,
            rack: None,
            is_throttle_closed: false,
            wakeups: Vec::new(),
            is_urgent: false,
            results: Vec::new(),
            reads: Vec::new(),
            loaded: 0,
            loaded_bytes: 0,
        }
    }

    /// Finds each partition's bounds, and where its records begin.
    pub(crate) fn plan(&mut self, io: Io) -> Result<(), Cold> {
        let count: usize = self.topics.iter().map(|topic| topic.partitions.len()).sum();
        if io == Io::CachedOnly && count > MAX_CACHED_PARTITIONS {
            return Err(Cold);
        }
        self.results.reserve_exact(count - self.results.len());
        let (catalog, topics) = (Arc::clone(&self.catalog), std::mem::take(&mut self.topics));
        let planned = self.plan_rest(&catalog, &topics, io);
        self.topics = topics;
        planned
    }

    fn plan_rest(&mut self, catalog: &C, topics: &[FetchTopic], io: Io) -> Result<(), Cold> {
        let mut to_skip = self.results.len();
        for FetchTopic { topic: name, topic_id, partitions } in topics {
            let skipped = to_skip.min(partitions.len());
            to_skip -= skipped;
            if skipped > 0 && skipped == partitions.len() {
                continue;
            }
            let topic = if self.params.reader.is_follower() {
                // A follower reads past the high watermark, and moves it, so no ACL on a topic is enough.
                let may_follow = self.authorizer.require(catalog.image(), Operation::ClusterAction, Resource::Cluster);
                may_follow.map_err(|_| Unavailable::Forbidden).and(catalog.find(self.params.naming, name, *topic_id))
            } else {
                catalog.find_for((&self.authorizer, Operation::Read), self.params.naming, name, *topic_id)
            };
            for wanted in &partitions[skipped..] {
                let planned = topic.map_err(Stop::from).and_then(|topic| self.plan_one(catalog, topic, wanted, io));
                self.results.push(PartitionResult { outcome: Stop::unless_cold(planned)?, is_repeat: false });
            }
        }
        Ok(())
    }

    /// If there are records, it notes where. Their outcome is `NoRoom` until they are loaded.
    #[inline]
    fn plan_one(
        &mut self,
        catalog: &C,
        topic: &C::Topic,
        wanted: &FetchPartition,
        io: Io,
    ) -> Result<(Bounds, Outcome), Stop> {
        let FetchParams { reader, from_any_replica, is_over_quota, .. } = self.params;
        let partition = catalog.readable(topic, wanted.partition, wanted.current_leader_epoch, from_any_replica)?;
        let (bounds, position) = partition.locate(wanted, reader, || self.cursors.of(partition.log.serial()), io)?;
        let mut is_throttled = false;
        if let Reader::Replica(id, _) = reader {
            let knows_less = wanted.high_watermark < bounds.high_watermark;
            let starts_earlier = wanted.log_start_offset.is_some_and(|start| start < bounds.start);
            // One that is behind, and so cannot take all of the news in, gets it with its records.
            self.is_urgent |= matches!(position, FetchPosition::CaughtUp) && (knows_less || starts_earlier);
            is_throttled = catalog.throttles(topic, wanted.partition, id);
        }
        if let Some(nearer) = self.rack.as_ref().and_then(|rack| partition.nearer_replica(rack, wanted.fetch_offset)) {
            return Ok((bounds, Outcome::Nearer(nearer)));
        }
        let location = match position {
            FetchPosition::CaughtUp => return Ok((bounds, Outcome::CaughtUp)),
            FetchPosition::Diverged(agreed) => return Ok((bounds, Outcome::Diverged(agreed))),
            FetchPosition::MovedToTier => return Ok((bounds, Outcome::MovedToTier)),
            _ if is_over_quota => None,
            FetchPosition::Behind(..) if is_throttled && self.is_throttle_closed => None,
            FetchPosition::Awaiting(wakeup) => {
                self.wakeups.push(wakeup);
                None
            }
            FetchPosition::Behind(view, position) => Some(Location::Local(view, position)),
            FetchPosition::InTier(reading) => Some(Location::Tier(reading)),
        };
        if let Some(location) = location {
            self.reads.push(Read {
                result: self.results.len(),
                log: Arc::clone(partition.log),
                location,
                offset: wanted.fetch_offset,
                max_bytes: wanted.partition_max_bytes.max(0) as usize,
                is_throttled,
                disk_read: None,
            });
        }
        Ok((bounds, Outcome::NoRoom))
    }

    /// How many of the partitions do not exist, as far as this client may know.
    pub(crate) fn unknown(&self) -> usize {
        self.results.iter().filter(|result| result.is_unknown()).count()
    }

    pub(crate) fn known(&self) -> usize {
        self.results.len() - self.unknown()
    }

    /// Whether there is an error to report, or `min_bytes` to read, or more than one response can take anyway.
    ///
    /// What counts is all that there is, before rounding to whole batches and across segments.
    pub(crate) fn is_worth_sending(&self) -> bool {
        let available: u64 = self.reads.iter().map(Read::available_bytes).sum();
        // A follower that has heard of a partition before its leader has should ask again soon.
        let is_follower = self.params.reader.is_follower();
        let cannot_wait = |result: &PartitionResult| {
            matches!(result.outcome, Err(_) | Ok((_, Outcome::Diverged(_) | Outcome::Nearer(_) | Outcome::MovedToTier)))
                && (is_follower || !result.is_unknown())
        };
        self.is_urgent
            || available >= self.params.min_bytes
            || self.reads.iter().any(Read::is_cut_short)
            || self.results.iter().any(cannot_wait)
    }

    /// Lets go of the views, so that a parked fetch keeps no segment alive. Gives the downloads to wait for.
    pub(crate) fn forget_plan(&mut self) -> Vec<Wakeup> {
        self.results.clear();
        self.reads.clear();
        std::mem::take(&mut self.wakeups)
    }

    /// About how much memory the records will take: those that are copied, once as read and once in the frame.
    pub(crate) fn memory_bytes(&self) -> usize {
        let is_from_file = |read: &Read<C::Log>| read.copied_bytes() == 0;
        let streams = self.params.is_encrypted && self.reads.iter().any(is_from_file);
        2 * self.copied_bytes() + if streams { ENCRYPTION_BYTES } else { 0 }
    }

    /// Lowers the byte limit, so that [`Self::memory_bytes`] is no more than this. The fetcher comes back for the rest.
    pub(crate) fn make_do_with(&mut self, memory_bytes: usize) {
        let for_copies = memory_bytes.saturating_sub(if self.params.is_encrypted { ENCRYPTION_BYTES } else { 0 });
        self.params.max_bytes = self.params.max_bytes.min(for_copies / 2);
    }

    /// Loads the records, spending the byte limit in the order of the partitions.
    pub(crate) fn load(&mut self, io: Io) -> Result<(), Cold> {
        if io == Io::CachedOnly && self.copied_bytes() > MAX_CACHED_COPY_BYTES {
            return Err(Cold);
        }
        for read in &mut self.reads[self.loaded..] {
            let room = self.params.max_bytes.saturating_sub(self.loaded_bytes);
            let limit = Limit { max_bytes: read.max_bytes.min(room), at_least_one: self.loaded_bytes == 0 };
            let (cursor, outcome) = (self.cursors.of(read.log.serial()), &mut self.results[read.result].outcome);
            let loaded = read.load(limit, self.params.reader, cursor, io).and_then(|(records, aborted)| {
                Ok((if self.params.is_inspected { in_memory(records, io)? } else { records }, aborted))
            });
            match (Stop::unless_cold(read.log.check(loaded))?, outcome) {
                (Ok((records, aborted)), Ok((_, outcome))) if !records.is_empty() => {
                    self.loaded_bytes += records.len();
                    *outcome = Outcome::Records(records, aborted);
                }
                (Ok(_), _) => {}
                (Err(error), outcome) => *outcome = Err(error),
            }
            self.loaded += 1;
        }
        Ok(())
    }

    fn copied_bytes(&self) -> usize {
        let copied = if self.params.is_inspected { Read::wanted_bytes } else { Read::copied_bytes };
        self.reads.iter().map(copied).sum::<usize>().min(self.params.max_bytes)
    }
}
