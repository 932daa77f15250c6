//! Writing records to a topic: each once, in order within its partition, and in bounded memory.

mod input;
mod lines;
mod outbox;
mod partitioner;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

pub use input::{Input, InvalidInput, Syntax};
use kelpie_client::{Client, Config, TopicPartition};
use kelpie_wire::batch::{Batch, Record};
use kelpie_wire::{ErrorCode, Str, Uuid};
pub use lines::InvalidLine;
use outbox::Outbox;
use partitioner::Partitioner;

use crate::task::Task;
use crate::topics;

/// How much is gathered while the records before it are on their way.
const BUFFER_BYTES: usize = 4 << 20;
/// Kafka's default for `max.message.bytes`, assumed for a user who may write to a topic but not read its settings.
const DEFAULT_MAX_BATCH_BYTES: usize = 1_048_588;
/// How long an election may take.
const PATIENCE: Duration = Duration::from_secs(30);

/// A record is larger than any batch that the topic takes. The message continues a sentence that names the record.
#[derive(Debug, thiserror::Error)]
#[error("does not fit in the {0} bytes of the topic's max.message.bytes")]
pub struct TooLarge(usize);

/// A partition did not take its records.
#[derive(Debug, thiserror::Error)]
#[error("writing to {0} failed: {1}")]
pub struct Refused(TopicPartition, kelpie_client::Error);

/// Which partition a record goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// The one that the Java client would choose.
    ByKey,
    /// This one. If the topic lacks it, as for [`Self::From`].
    In(i32),
    /// Its key's, or without a key, the same for all that come from this partition of another topic.
    From(i32),
}

/// An idempotent producer for one topic. After a refusal, its sequence numbers are no longer the brokers', so drop it.
#[derive(Debug)]
pub struct Producer {
    client: Client,
    topic_id: Uuid,
    outboxes: Vec<Outbox>,
    partitioner: Partitioner,
    max_batch_bytes: usize,
    keeps_timestamps: bool,
    gathered_bytes: usize,
    delivery: Option<Task<Delivered>>,
    written: u64,
}

/// How many records were acknowledged, and why not all, if so.
type Delivered = (u64, Result<(), Refused>);

impl Producer {
    /// Learns the topic's partitions and limits, and gets an identity. The topic must exist.
    pub async fn open(client: &Client, name: &Str) -> Result<Self, kelpie_client::Error> {
        let topic = topics::find(client, name).await?;
        let count = topic.partitions.len();
        if count == 0 {
            return Err(kelpie_client::Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE));
        }
        let configs = match topics::configs(client, name).await {
            Err(error) if error.code() == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED) => BTreeMap::new(),
            configs => configs?,
        };
        let setting = |name: &str| configs.get(name).and_then(|config: &Config| config.value.as_deref());
        let max_batch_bytes = setting("max.message.bytes").and_then(|bytes| bytes.parse().ok());
        let client = client.retrying_for(PATIENCE);
        let identity = client.init_producer_id().await?;
        let outbox = |partition| Outbox::new(TopicPartition { topic: name.clone(), partition }, identity);
        Ok(Self {
            client,
            topic_id: topic.id,
            outboxes: (0..).take(count).map(outbox).collect(),
            partitioner: Partitioner::new(count, identity.id.0 as usize),
            max_batch_bytes: max_batch_bytes.unwrap_or(DEFAULT_MAX_BATCH_BYTES),
            keeps_timestamps: setting("message.timestamp.type") != Some("LogAppendTime"),
            gathered_bytes: 0,
            delivery: None,
            written: 0,
        })
    }

    /// The topic's id.
    pub fn topic_id(&self) -> Uuid {
        self.topic_id
    }

    /// How many partitions the topic has.
    pub fn partitions(&self) -> usize {
        self.outboxes.len()
    }

    /// The topic's `max.message.bytes`.
    pub fn max_batch_bytes(&self) -> usize {
        self.max_batch_bytes
    }

    /// Whether the topic leaves records' timestamps as they are.
    pub fn keeps_timestamps(&self) -> bool {
        self.keeps_timestamps
    }

    /// How many records have been acknowledged.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Adds a record to those that the next [`Self::send`] takes. Its offset is ignored.
    pub fn push(&mut self, record: &Record, placement: Placement) -> Result<(), TooLarge> {
        let index = self.partition_for(record, placement);
        let added_bytes = self.outboxes[index].push(record, self.max_batch_bytes);
        self.gathered_bytes += added_bytes.ok_or(TooLarge(self.max_batch_bytes))?;
        Ok(())
    }

    /// As [`Self::push`], for a record from another topic, where it may have fitted only because it was compressed.
    pub fn push_copy(&mut self, record: &Record, placement: Placement) -> Result<(), TooLarge> {
        self.push(record, placement).or_else(|too_large| {
            let index = self.partition_for(record, placement);
            self.gathered_bytes +=
                self.outboxes[index].push_compressed(record, self.max_batch_bytes).ok_or(too_large)?;
            Ok(())
        })
    }

    /// Whether a record would go to another partition than the Java client sends its key to.
    pub fn strays(&mut self, record: &Record, placement: Placement) -> bool {
        let may_stray = record.key.is_some() && matches!(placement, Placement::In(_));
        may_stray && self.partition_for(record, placement) != self.partition_for(record, Placement::ByKey)
    }

    fn partition_for(&mut self, record: &Record, placement: Placement) -> usize {
        match placement {
            Placement::In(partition) if (partition as usize) < self.outboxes.len() => partition as usize,
            Placement::In(origin) | Placement::From(origin) => self.partitioner.choose(record, Some(origin as usize)),
            Placement::ByKey => self.partitioner.choose(record, None),
        }
    }

    /// Whether it is time to send.
    pub fn is_full(&self) -> bool {
        self.gathered_bytes >= BUFFER_BYTES
    }

    /// Sends what has been pushed, once all before it is acknowledged. Nothing is lost if this is cancelled.
    pub async fn send(&mut self) -> Result<(), Refused> {
        self.settle().await?;
        if mem::take(&mut self.gathered_bytes) > 0 {
            let queues = self.outboxes.iter_mut().filter_map(Outbox::take).collect();
            self.delivery = Some(Task::spawn(deliver(self.client.clone(), queues)));
        }
        Ok(())
    }

    /// Waits until all that has been pushed is acknowledged.
    pub async fn flush(&mut self) -> Result<(), Refused> {
        self.send().await?;
        self.settle().await
    }

    async fn settle(&mut self) -> Result<(), Refused> {
        let Some(delivery) = &mut self.delivery else { return Ok(()) };
        let (written, outcome) = delivery.await;
        self.delivery = None;
        self.written += written;
        outcome
    }
}

/// Sends one batch of each partition at a time, so that a retry can never overtake.
async fn deliver(client: Client, mut queues: BTreeMap<TopicPartition, VecDeque<Batch>>) -> Delivered {
    let (mut written, mut outcome) = (0, Ok(()));
    while outcome.is_ok() && !queues.is_empty() {
        let firsts = queues.iter().map(|(partition, queue)| (partition.clone(), queue[0].to_vec().into())).collect();
        for (partition, answer) in client.produce(firsts).await {
            let batch = queues.get_mut(&partition).and_then(VecDeque::pop_front);
            match answer {
                Ok(_) => written += batch.map_or(0, |batch| batch.header.record_count as u64),
                Err(error) => outcome = outcome.and(Err(Refused(partition, error))),
            }
        }
        queues.retain(|_, queue| !queue.is_empty());
    }
    (written, outcome)
}
