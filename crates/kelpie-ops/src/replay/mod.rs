//! Reading the committed records between two times.
//!
//! A [`Plan`] gives each partition a [`Lane`] of offsets. A [`Replay`] reads them, and can say at any moment what is
//! left of the plan, which is all that it takes to resume.

mod lane;
mod merged;
mod parallel;
mod plan;
mod reader;

use kelpie_client::{Client, Topic, TopicPartition};
use kelpie_wire::Offset;
use kelpie_wire::batch::{BatchError, Record};
pub use lane::Lane;
use merged::Merged;
use parallel::Parallel;
pub use plan::{Caveat, Plan, Query};
use reader::Reader;
use tokio::time::Instant;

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
}

impl Error {
    fn unreadable(partition: &TopicPartition, error: BatchError) -> Self {
        Self::Partition(partition.clone(), crate::Error::Records(error))
    }
}

/// A plan being carried out: take records until there are none at hand, then [fill](Self::fill) it again.
#[derive(Debug)]
pub struct Replay {
    reader: Reader,
    order: Order,
}

#[derive(Debug)]
enum Order {
    Parallel(Parallel),
    Merged(Merged),
}

impl Replay {
    /// Gives each partition's records in their order, and merges the partitions by time if `is_merged`.
    ///
    /// A lane without an end gets one when the plan's last time comes, which is at `closes_at`.
    pub fn new(client: &Client, topic: &Topic, plan: Plan, is_merged: bool, closes_at: Option<Instant>) -> Self {
        let lanes = plan.lanes.len();
        let order = if is_merged { Order::Merged(Merged::new(lanes)) } else { Order::Parallel(Parallel::new(lanes)) };
        Self { reader: Reader::new(client, topic, plan, closes_at), order }
    }

    /// The next record, if it is at hand. It stays the next until [`Self::advance`].
    pub fn peek(&mut self) -> Result<Option<(&TopicPartition, &Record)>, Error> {
        let plan = &self.reader.plan;
        let next = match &mut self.order {
            Order::Parallel(parallel) => parallel.peek(plan)?,
            Order::Merged(merged) => merged.peek(),
        };
        Ok(next.map(|(lane, record)| (&plan.lanes[lane].partition, record)))
    }

    /// Counts the record that [`Self::peek`] gave as replayed.
    pub fn advance(&mut self) {
        match &mut self.order {
            Order::Parallel(parallel) => parallel.advance(),
            Order::Merged(merged) => merged.advance(&self.reader.plan),
        }
    }

    /// Fetches more, or gives `false` at the end. If this is cancelled or fails, [`Self::remaining`] is still right.
    pub async fn fill(&mut self) -> Result<bool, Error> {
        match &mut self.order {
            Order::Parallel(parallel) => parallel.fill(&mut self.reader).await,
            Order::Merged(merged) => merged.fill(&mut self.reader).await,
        }
    }

    /// The plan for the records that have yet to be replayed.
    pub fn remaining(&self) -> Plan {
        let mut plan = self.reader.plan.clone();
        let rewind = |(lane, position): (usize, Offset)| plan.lanes[lane].position = position;
        match &self.order {
            Order::Parallel(parallel) => parallel.at_hand().for_each(rewind),
            Order::Merged(merged) => merged.at_hand().for_each(rewind),
        }
        plan
    }
}
