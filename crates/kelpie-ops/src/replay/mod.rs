//! Reading the committed records between two times.
//!
//! A [`Plan`] gives each partition a [`PartitionReader`], with the offsets to read. A [`Replay`] reads them, and can
//! say at any moment what is left of the plan, which is all that it takes to resume.

mod fetcher;
mod obstacles;
mod ordered;
mod parallel;
mod plan;
mod reader;
mod sieve;

use std::time::Duration;
use std::{env, io};

use fetcher::Fetcher;
use futures_util::future::BoxFuture;
use kelpie_client::{Client, TopicPartition};
use kelpie_wire::batch::{Codec, Record};
use kelpie_wire::{Bytes, Offset, Str};
use ordered::Ordered;
use parallel::Parallel;
pub use plan::{Caveat, Plan, Query};
pub use reader::PartitionReader;
pub use sieve::{Searched, Sifting, Skipped};
use tokio::time::Instant;

pub use crate::sorter::SortKey;
use crate::{Lateness, TopicIdentity};

/// Why a replay cannot go on. It never passes over what it cannot read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error(transparent)]
    Topic(#[from] crate::Error),
    #[error("{0} failed: {1}")]
    Partition(TopicPartition, crate::Error),
    #[error("{0} no longer has offset {1}, so retention or a deletion took records that had not been replayed")]
    Overtaken(TopicPartition, Offset),
    #[error("{0} now ends before offset {1}, so its log was cut short or its topic was made again")]
    Truncated(TopicPartition, Offset),
    #[error("a transaction is still open at offset {1} of {0}, and hides records in the range")]
    OpenTransaction(TopicPartition, Offset),
    #[error("the record at offset {1} of {0} cannot be decoded: {2}")]
    Undecodable(TopicPartition, Offset, String),
    #[error("{0} ends before offset {1}, where it was to be read from")]
    Beyond(TopicPartition, Offset),
    #[error("group {0} has no commit in topic {1}")]
    NoCommits(Str, Str),
    #[error("cannot sort in {}: {}; TMPDIR chooses another place", env::temp_dir().display(), .0)]
    Spill(io::Error),
}

impl Error {
    fn of(partition: &TopicPartition, error: impl Into<crate::Error>) -> Self {
        Self::Partition(partition.clone(), error.into())
    }
}

/// How to carry a plan out.
#[derive(Debug, Clone)]
pub struct Options {
    /// Whether to sort the records by time. Otherwise each partition's come in their order.
    pub is_ordered: bool,
    /// How late a record can be. Without it, a reader is read to its end.
    pub lateness: Option<Lateness>,
    /// How long a reader with an end waits for an open transaction.
    pub transaction_wait: Duration,
    /// When the readers without an end get one, if they ever do.
    pub closes_at: Option<Instant>,
    /// Whether a plan that follows takes in partitions that the topic gains.
    pub is_whole_topic: bool,
    /// Without it, every record is given.
    pub sifting: Option<Sifting>,
}

impl Options {
    /// For every record of a plan that has an end, each partition's in their order.
    pub fn plain(transaction_wait: Duration) -> Self {
        Self {
            is_ordered: false,
            lateness: None,
            transaction_wait,
            closes_at: None,
            is_whole_topic: false,
            sifting: None,
        }
    }
}

/// Something that whoever waits for a replay should hear of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// Every partition has left the range behind, and so many offsets remain that can only hold late records.
    Trailing(u64),
    /// A partition waits for the transaction that is open at this offset.
    Held(TopicPartition, Offset),
    /// The topic has gained this partition, which is read from its start.
    Added(TopicPartition),
}

/// A record, and where it is from.
#[derive(Debug, Clone, Copy)]
pub struct Replayed<'a> {
    /// Its partition.
    pub source: &'a TopicPartition,
    /// The record.
    pub record: &'a Record,
    /// How its batch was compressed.
    pub codec: Codec,
}

/// A record at hand, with the index of its reader.
type AtHand<'a> = (usize, &'a Record, Codec);

/// A plan being carried out: take records until there are none at hand, then [fill](Self::fill) it again.
#[derive(Debug)]
pub struct Replay {
    fetcher: Fetcher,
    order: Order,
}

#[derive(Debug)]
enum Order {
    Parallel(Box<Parallel>),
    Ordered(Box<Ordered>),
}

impl Replay {
    /// Prepares to read a plan of this topic.
    pub fn start(
        client: &Client,
        topic: TopicIdentity,
        plan: Plan,
        options: Options,
    ) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move {
            let parallel = Parallel::new(options.sifting.clone());
            let order = match options.is_ordered {
                true => Order::Ordered(Box::new(Ordered::new(&plan, parallel))),
                false => Order::Parallel(Box::new(parallel)),
            };
            Ok(Self { fetcher: Fetcher::open(client, topic, plan, options).await?, order })
        })
    }

    /// The next record, if it is at hand. It stays the next until [`Self::advance`].
    pub fn peek(&mut self) -> Result<Option<Replayed<'_>>, Error> {
        let plan = &self.fetcher.plan;
        let next = match &mut self.order {
            Order::Parallel(parallel) => parallel.peek(plan)?,
            Order::Ordered(ordered) => ordered.peek()?,
        };
        Ok(next.map(|(reader, record, codec)| Replayed { source: &plan.readers[reader].partition, record, codec }))
    }

    /// Counts the record that [`Self::peek`] gave as replayed. Gives its rendering, which a sort does not keep.
    pub fn advance(&mut self) -> Bytes {
        match &mut self.order {
            Order::Parallel(parallel) => parallel.advance(),
            Order::Ordered(ordered) => {
                ordered.advance();
                Bytes::new()
            }
        }
    }

    /// Takes the records that the filter has had trouble with, up to the next one that is to be given.
    pub fn skipped(&mut self) -> Vec<Skipped> {
        self.sieve().map(|sieve| std::mem::take(&mut sieve.skipped)).unwrap_or_default()
    }

    /// Takes how much the filter has looked at since this was last called.
    pub fn searched(&mut self) -> Searched {
        self.sieve().map(|sieve| std::mem::take(&mut sieve.searched)).unwrap_or_default()
    }

    fn sieve(&mut self) -> Option<&mut sieve::Sieve> {
        match &mut self.order {
            Order::Parallel(parallel) => parallel.sieve.as_mut(),
            Order::Ordered(ordered) => ordered.parallel.sieve.as_mut(),
        }
    }

    /// Fetches more, or gives `false` at the end. If this is cancelled or fails, [`Self::remaining`] is still right.
    pub fn fill(&mut self) -> BoxFuture<'_, Result<bool, Error>> {
        Box::pin(async move {
            match &mut self.order {
                Order::Parallel(parallel) => parallel.fill(&mut self.fetcher).await,
                Order::Ordered(ordered) => ordered.fill(&mut self.fetcher).await,
            }
        })
    }

    /// Takes what has come up since this was last called.
    pub fn notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.fetcher.notices)
    }

    /// How many offsets are left to fetch: about as many as the range has left, and then those to check after it.
    pub fn unfetched_offsets(&self) -> u64 {
        self.fetcher.unfetched_offsets()
    }

    /// Whether the rest of any log has to be read for the sake of late records.
    pub fn checks_for_late_records(&self) -> bool {
        self.fetcher.checks_for_late_records()
    }

    /// The plan for the records that have yet to be replayed.
    pub fn remaining(&self) -> Plan {
        let mut plan = self.fetcher.plan.clone();
        match &self.order {
            Order::Parallel(parallel) => parallel.rewind(&mut plan),
            Order::Ordered(ordered) => ordered.rewind(&mut plan),
        }
        plan
    }
}
