//! One look at a fetch's partitions: a plan, which holds no records, and then their loading.
//!
//! Both steps stop at the first partition that would make a network thread wait, and go on from there in a thread pool.

use std::sync::Arc;

use kelpie_log::{EpochEnd, Io, Limit, Loaded, Source};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_security::Authorizer;
use kelpie_tier::Arrival;
use kelpie_wire::NodeId;
use kelpie_wire::messages::fetch::{AbortedTransaction, FetchTopic};

use super::read::{Read, Whence};
use super::{Cursors, Terms};
use crate::broker::Broker;
use crate::network::ENCRYPTION_BYTES;
use crate::pools::Cold;
use crate::replicas::{Bounds, Catalog, Led, ReadFailure, Reader, Standing, Stop, Unavailable};

// More work than this for one response would hold up a network thread's other connections.
const MAX_CACHED_PARTITIONS: usize = 4096;
const MAX_CACHED_COPY_BYTES: usize = 4 << 20;

/// What a fetch says of one partition.
#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) outcome: Result<(Bounds, Outcome), ReadFailure>,
    /// Whether the session has said all of this before, so that it is left out.
    pub(crate) is_repeat: bool,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    /// There is nothing to read yet.
    CaughtUp,
    /// There are records, and the limits or a throttle left no room for them, or they have yet to be downloaded.
    NoRoom,
    /// Batches, and for a `read_committed` consumer the aborted transactions among them.
    Records(Loaded, Vec<AbortedTransaction>),
    /// The fetcher's log differs from this one, and it must truncate (KIP-595).
    Diverged(EpochEnd),
    /// The consumer should read from this replica, which is in its rack (KIP-392).
    Nearer(NodeId),
    /// The follower should skip to where the local log starts (KIP-405).
    MovedToTier,
}

pub(super) struct Pass {
    pub(super) catalog: Arc<Catalog>,
    pub(super) authorizer: Authorizer,
    pub(super) terms: Terms,
    pub(super) topics: Vec<FetchTopic>,
    pub(super) cursors: Cursors,
    pub(super) rack: Option<Box<str>>,
    /// Whether the followers that are throttled have had their share for now.
    pub(super) is_throttled: bool,
    /// The downloads from tiered storage that the plan found it needed.
    arrivals: Vec<Arrival>,
    /// Whether a follower has yet to hear of a new high watermark or log start.
    has_news: bool,
    /// One for each partition that has been planned, in their order.
    pub(super) answers: Vec<Answer>,
    reads: Vec<Read>,
    /// How many of the reads have been loaded, and what they came to.
    loaded: usize,
    loaded_bytes: usize,
}

impl Pass {
    pub(super) fn new(
        catalog: Arc<Catalog>,
        authorizer: Authorizer,
        terms: Terms,
        topics: Vec<FetchTopic>,
        cursors: Cursors,
    ) -> Self {
        Self {
            catalog,
            authorizer,
            terms,
            topics,
            cursors,
            rack: None,
            is_throttled: false,
            arrivals: Vec::new(),
            has_news: false,
            answers: Vec::new(),
            reads: Vec::new(),
            loaded: 0,
            loaded_bytes: 0,
        }
    }

    /// Finds each partition's bounds, and where its records begin.
    pub(super) fn plan(&mut self, io: Io) -> Result<(), Cold> {
        let count: usize = self.topics.iter().map(|topic| topic.partitions.len()).sum();
        if io == Io::CachedOnly && count > MAX_CACHED_PARTITIONS {
            return Err(Cold);
        }
        self.answers.reserve_exact(count - self.answers.len());
        let (Terms { reader, naming, .. }, catalog) = (self.terms, &*self.catalog);
        // A follower reads past the high watermark, and moves it, so no right to a topic is enough.
        let may_follow = matches!(reader, Reader::Replica(..))
            .then(|| self.authorizer.require(&catalog.image, Operation::ClusterAction, Resource::Cluster));
        let partitions = self.topics.iter().flat_map(|wanted| {
            let topic = match may_follow {
                None => catalog.find_for((&self.authorizer, Operation::Read), naming, &wanted.topic, wanted.topic_id),
                Some(Ok(())) => catalog.find(naming, &wanted.topic, wanted.topic_id),
                Some(Err(_)) => Err(Unavailable::Forbidden),
            };
            wanted.partitions.iter().map(move |wanted| (topic, wanted))
        });
        for (topic, wanted) in partitions.skip(self.answers.len()) {
            let locate = |led: Led<'_>| {
                let (bounds, standing) =
                    led.locate(wanted, self.terms.reader, || self.cursors.of(led.partition), io)?;
                let mut counts_toward_throttle = false;
                if let Reader::Replica(id, _) = self.terms.reader {
                    // One that is behind, and so cannot take all of the news in, gets it with its records.
                    let (knows_less, starts_earlier) = (
                        wanted.high_watermark < bounds.high_watermark,
                        wanted.log_start_offset.is_some_and(|start| start < bounds.start),
                    );
                    self.has_news |= matches!(standing, Standing::CaughtUp) && (knows_less || starts_earlier);
                    counts_toward_throttle = self.catalog.leader_rate.is_some()
                        && led.topic.rules.is_throttled_as_leader(wanted.partition)
                        && !led.state.isr.contains(&id);
                }
                if let Some(nearer) = self.rack.as_ref().and_then(|rack| led.nearer_replica(rack, wanted.fetch_offset))
                {
                    return Ok((bounds, Outcome::Nearer(nearer)));
                }
                let whence = match standing {
                    Standing::CaughtUp => return Ok((bounds, Outcome::CaughtUp)),
                    Standing::Diverged(agreed) => return Ok((bounds, Outcome::Diverged(agreed))),
                    Standing::MovedToTier => return Ok((bounds, Outcome::MovedToTier)),
                    _ if self.terms.is_over_quota => return Ok((bounds, Outcome::NoRoom)),
                    Standing::Behind(..) if counts_toward_throttle && self.is_throttled => {
                        return Ok((bounds, Outcome::NoRoom));
                    }
                    Standing::Awaiting(arrival) => {
                        self.arrivals.push(arrival);
                        return Ok((bounds, Outcome::NoRoom));
                    }
                    Standing::Behind(view, place) => Whence::Local(view, place),
                    Standing::InTier(reading) => Whence::Tier(reading),
                };
                self.reads.push(Read {
                    answer: self.answers.len(),
                    partition: Arc::clone(led.partition),
                    whence,
                    offset: wanted.fetch_offset,
                    max_bytes: wanted.partition_max_bytes.max(0) as usize,
                    counts_toward_throttle,
                });
                Ok((bounds, Outcome::NoRoom))
            };
            let find = if self.terms.from_any_replica { Catalog::held } else { Catalog::led };
            let led = find(&self.catalog, topic, wanted.partition, wanted.current_leader_epoch);
            let outcome = Stop::reading(led, locate)?;
            self.answers.push(Answer { outcome, is_repeat: false });
        }
        Ok(())
    }

    /// How many of the partitions do not exist, as far as this client may know.
    pub(super) fn unknown(&self) -> usize {
        self.answers.iter().filter(|answer| answer.is_unknown()).count()
    }

    pub(super) fn known(&self) -> usize {
        self.answers.len() - self.unknown()
    }

    /// Whether there is an error to report, or `min_bytes` to read, or more than one response can take anyway.
    ///
    /// What counts is all that there is, before rounding to whole batches and across segments.
    pub(super) fn is_worth_sending(&self) -> bool {
        let available: u64 = self.reads.iter().map(Read::available_bytes).sum();
        // A follower that has heard of a partition before its leader has should ask again soon.
        let is_follower = matches!(self.terms.reader, Reader::Replica(..));
        let is_urgent = |answer: &Answer| {
            matches!(answer.outcome, Err(_) | Ok((_, Outcome::Diverged(_) | Outcome::Nearer(_) | Outcome::MovedToTier)))
                && (is_follower || !answer.is_unknown())
        };
        self.has_news
            || available >= self.terms.min_bytes
            || self.reads.iter().any(Read::is_cut_short)
            || self.answers.iter().any(is_urgent)
    }

    /// Lets go of the views, so that a parked fetch keeps no segment alive. Gives the downloads to wait for.
    pub(super) fn forget_plan(&mut self) -> Vec<Arrival> {
        self.answers.clear();
        self.reads.clear();
        std::mem::take(&mut self.arrivals)
    }

    /// About how much memory the records will take: those that are copied, once as read and once in the frame.
    pub(super) fn memory_bytes(&self) -> usize {
        let is_from_file = |read: &Read| read.copied_bytes() == 0;
        let streams = self.terms.is_encrypted && self.reads.iter().any(is_from_file);
        2 * self.copied_bytes() + if streams { ENCRYPTION_BYTES } else { 0 }
    }

    /// Lowers the byte limit, so that [`Self::memory_bytes`] is no more than this. The fetcher comes back for the rest.
    pub(super) fn make_do_with(&mut self, memory_bytes: usize) {
        let for_copies = memory_bytes.saturating_sub(if self.terms.is_encrypted { ENCRYPTION_BYTES } else { 0 });
        self.terms.max_bytes = self.terms.max_bytes.min(for_copies / 2);
    }

    /// Loads the records, spending the byte limit in the order of the partitions.
    pub(super) fn load(&mut self, io: Io) -> Result<(), Cold> {
        if io == Io::CachedOnly && self.copied_bytes() > MAX_CACHED_COPY_BYTES {
            return Err(Cold);
        }
        for read in &self.reads[self.loaded..] {
            let room = self.terms.max_bytes.saturating_sub(self.loaded_bytes);
            let limit = Limit { max_bytes: read.max_bytes.min(room), at_least_one: self.loaded_bytes == 0 };
            let (cursor, outcome) = (self.cursors.of(&read.partition), &mut self.answers[read.answer].outcome);
            match (Stop::unless_cold(read.partition.check(read.load(limit, self.terms.reader, cursor, io)))?, outcome) {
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

    /// Counts what was loaded, and starts reading ahead wherever the fetcher is replaying history. Gives those bytes.
    pub(super) fn follow_up(&mut self, broker: &Broker) -> usize {
        let mut from_disk = 0;
        for read in &self.reads {
            if let Ok((_, Outcome::Records(records, _))) = &self.answers[read.answer].outcome {
                let Whence::Local(view, place) = &read.whence else {
                    broker.meters.iter().for_each(|meters| meters.count_fetched(Source::Tier, records.len()));
                    continue;
                };
                let (cursor, window) = (self.cursors.of(&read.partition), broker.settings.fetch_read_ahead_bytes);
                broker.meters.iter().for_each(|meters| meters.count_fetched(cursor.source(), records.len()));
                // One that has reached the end is live, even if this read was cold.
                if cursor.source() == Source::Disk && place.available_bytes() > records.len() as u64 {
                    from_disk += records.len();
                }
                if let Some(rate) = self.catalog.leader_rate.filter(|_| read.counts_toward_throttle) {
                    broker.replicas.leader_throttle.charge(records.len(), rate, kelpie_host::clock::now());
                }
                if let Some(step) = view.read_ahead(*place, records.len(), cursor, window) {
                    broker.pools.ahead.spawn(move || step.run());
                }
            }
        }
        from_disk
    }

    fn copied_bytes(&self) -> usize {
        self.reads.iter().map(Read::copied_bytes).sum::<usize>().min(self.terms.max_bytes)
    }
}

impl Answer {
    fn is_unknown(&self) -> bool {
        use Unavailable::{Forbidden, UnknownTopicId, UnknownTopicOrPartition};
        matches!(self.outcome, Err(ReadFailure::Unavailable(UnknownTopicOrPartition | UnknownTopicId | Forbidden)))
    }
}
