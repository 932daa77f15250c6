//! Writing records to a topic: each once, in order within its partition, and in bounded memory.

mod documents;
mod input;
mod key_hash;
mod limits;
mod lines;
mod outbox;
mod partitioner;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::time::Duration;

pub use documents::MAX_JSON_BYTES;
use futures_util::future::BoxFuture;
pub use input::{Input, InvalidInput, Syntax};
use kelpie_client::{Client, TopicPartition};
use kelpie_wire::batch::{Batch, Record};
use kelpie_wire::{ErrorCode, Offset, Str};
pub use key_hash::KeyHash;
pub use limits::Limits;
use outbox::Outbox;
pub use outbox::Packing;
use partitioner::Partitioner;
pub use partitioner::Placement;
use tokio::time::Instant;

use crate::task::Task;
use crate::{TopicIdentity, topics};

/// How much is gathered while the records before it are on their way.
const BUFFER_BYTES: usize = 4 << 20;
/// How long an election may take.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Brokers are told only a topic's name, so a producer asks this often whether that still names the same topic.
const CONFIRMATION_INTERVAL: Duration = Duration::from_millis(100);

/// A record is larger than any batch that the topic takes. The message continues a sentence that names the record.
#[derive(Debug, thiserror::Error)]
#[error("does not fit in the {0} bytes of the topic's max.message.bytes")]
pub struct TooLarge(usize);

/// Why records did not reach the topic that they were meant for.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Undelivered {
    #[error(transparent)]
    Topic(#[from] crate::Error),
    #[error("writing to {0} failed: {1}")]
    Refused(TopicPartition, kelpie_client::Error),
    #[error("{0} has lost what was written from offset {1} on, so its log was cut short or its topic was made again")]
    Truncated(TopicPartition, Offset),
}

/// An idempotent producer for one topic. After a failure, its sequence numbers are no longer the brokers', so drop it.
#[derive(Debug)]
pub struct Producer {
    client: Client,
    topic: TopicIdentity,
    confirmed_at: Instant,
    limits: Limits,
    outboxes: Vec<Outbox>,
    partitioner: Partitioner,
    gathered_bytes: usize,
    delivery: Option<Task<Delivered>>,
    /// The offset after the last record that each partition acknowledged.
    ends: BTreeMap<TopicPartition, Offset>,
    written: u64,
}

/// The offsets of each batch that was acknowledged, and why not all were, if so.
type Delivered = (Vec<(TopicPartition, Range<Offset>)>, Result<(), Undelivered>);

impl Producer {
    /// Learns the topic's partitions and limits, and gets an identity. The topic must exist.
    pub fn open<'a>(client: &'a Client, name: &'a Str) -> BoxFuture<'a, Result<Self, kelpie_client::Error>> {
        Box::pin(async move {
            let (topic, described) = TopicIdentity::find(client, name).await?;
            let count = described.partitions.len();
            if count == 0 {
                return Err(kelpie_client::Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE));
            }
            let limits = match topics::configs(client, name).await {
                Err(error) if error.code() == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED) => Limits::ASSUMED,
                configs => Limits::of(&configs?),
            };
            let client = client.retrying_for(TIMEOUT);
            let identity = client.init_producer_id().await?;
            let outbox = |partition| Outbox::new(TopicPartition { topic: name.clone(), partition }, identity, limits);
            Ok(Self {
                client,
                topic,
                confirmed_at: Instant::now(),
                limits,
                outboxes: (0..).take(count).map(outbox).collect(),
                partitioner: Partitioner::new(count, identity.id.0 as usize),
                gathered_bytes: 0,
                delivery: None,
                ends: BTreeMap::new(),
                written: 0,
            })
        })
    }

    /// The topic that it writes to.
    pub fn topic(&self) -> &TopicIdentity {
        &self.topic
    }

    /// How many partitions the topic has.
    pub fn partitions(&self) -> usize {
        self.outboxes.len()
    }

    /// What the topic takes and keeps.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// How many records have been acknowledged.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Adds a record to those that the next [`Self::send`] takes. Its offset is ignored.
    pub fn push(&mut self, record: &Record, placement: Placement, packing: Packing) -> Result<(), TooLarge> {
        let added_bytes = self.outboxes[self.partitioner.choose(record, placement)].push(record, packing);
        self.gathered_bytes += added_bytes.ok_or(TooLarge(self.limits.max_batch_bytes))?;
        Ok(())
    }

    /// Fails if [`Self::push`] would.
    pub fn check_size(&self, record: &Record, packing: Packing) -> Result<(), TooLarge> {
        self.outboxes[0].fits(record, packing).then_some(()).ok_or(TooLarge(self.limits.max_batch_bytes))
    }

    /// Whether it is time to send.
    pub fn is_full(&self) -> bool {
        self.gathered_bytes >= BUFFER_BYTES
    }

    /// Sends what has been pushed, once all before it is acknowledged. Nothing is lost if this is cancelled.
    pub fn send(&mut self) -> BoxFuture<'_, Result<(), Undelivered>> {
        Box::pin(async move {
            self.settle().await?;
            if self.gathered_bytes > 0 && self.confirmed_at.elapsed() > CONFIRMATION_INTERVAL {
                self.confirm_topic().await?;
            }
            if mem::take(&mut self.gathered_bytes) > 0 {
                let queues = self.outboxes.iter_mut().filter_map(Outbox::take).collect();
                self.delivery = Some(Task::spawn(deliver(self.client.clone(), queues)));
            }
            Ok(())
        })
    }

    /// Waits until all that has been pushed is acknowledged, and then makes sure that the topic is still the same.
    pub fn flush(&mut self) -> BoxFuture<'_, Result<(), Undelivered>> {
        Box::pin(async move {
            self.send().await?;
            self.settle().await?;
            if self.written > 0 {
                self.confirm_topic().await?;
            }
            Ok(())
        })
    }

    async fn settle(&mut self) -> Result<(), Undelivered> {
        let Some(delivery) = &mut self.delivery else { return Ok(()) };
        let (acknowledged, mut outcome) = delivery.await;
        self.delivery = None;
        for (partition, offsets) in acknowledged {
            self.written += (offsets.end.0 - offsets.start.0) as u64;
            // Where topics have no ids, nothing else shows that one was made again.
            if self.ends.insert(partition.clone(), offsets.end).is_some_and(|end| offsets.start < end) {
                outcome = outcome.and(Err(Undelivered::Truncated(partition, offsets.start)));
            }
        }
        outcome
    }

    async fn confirm_topic(&mut self) -> Result<(), crate::Error> {
        self.topic.confirm(&self.client).await?;
        self.confirmed_at = Instant::now();
        Ok(())
    }
}

/// Sends one batch of each partition at a time, so that a retry can never overtake.
async fn deliver(client: Client, mut queues: BTreeMap<TopicPartition, VecDeque<Batch>>) -> Delivered {
    let mut acknowledged = Vec::new();
    let mut outcome = Ok(());
    while outcome.is_ok() && !queues.is_empty() {
        let firsts = queues.iter().map(|(partition, queue)| (partition.clone(), queue[0].to_vec().into())).collect();
        for (partition, answer) in client.produce(firsts).await {
            let Some(batch) = queues.get_mut(&partition).and_then(VecDeque::pop_front) else { continue };
            match answer {
                Ok(first) => acknowledged.push((partition, first..first + batch.header.record_count.into())),
                Err(error) => outcome = outcome.and(Err(Undelivered::Refused(partition, error))),
            }
        }
        queues.retain(|_, queue| !queue.is_empty());
    }
    (acknowledged, outcome)
}
