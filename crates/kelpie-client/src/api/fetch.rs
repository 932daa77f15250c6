//! Reading batches.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::fetch::{AbortedTransaction, FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, Offset, Records, Uuid};

use crate::client::milliseconds;
use crate::pool::Lease;
use crate::routing::leaders::{Asked, LeaderApi, by_topic};
use crate::{Answers, Client, Error, TopicPartition};

/// From the next version on, a topic is named only by its id (KIP-516).
const LAST_VERSION_WITH_NAMES: i16 = 12;

/// How to fetch. The default does not wait, and includes open transactions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FetchOptions {
    /// Whether to stop at the last stable offset, and learn which transactions were aborted.
    pub isolation: IsolationLevel,
    /// How long a leader with nothing to give waits for a record. The call ends when every leader has answered.
    pub max_wait: Duration,
    /// The limit for one partition.
    pub partition_bytes: i32,
    /// The limit for all the partitions of one leader.
    pub broker_bytes: i32,
}

impl Default for FetchOptions {
    fn default() -> Self {
        let isolation = IsolationLevel::ReadUncommitted;
        Self { isolation, max_wait: Duration::ZERO, partition_bytes: 1 << 20, broker_bytes: 16 << 20 }
    }
}

/// What one partition gave to a fetch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fetched {
    /// The id that the leader answered under. A fetch by name has none, and may be from any topic of that name.
    pub topic_id: Option<Uuid>,
    /// Batches, of which the last may be cut short. They keep the leader's whole response in memory.
    pub records: Bytes,
    /// The first offset that has not been deleted.
    pub log_start: Offset,
    /// The start of the oldest open transaction, or else the high watermark.
    pub last_stable: Offset,
    /// The offset after the last replicated record.
    pub high_watermark: Offset,
    /// For `read_committed`, the aborted transactions that overlap the records, in the order of their first offsets.
    pub aborted: Vec<AbortedTransaction>,
}

impl Client {
    /// Fetches with the default options.
    pub async fn fetch(&self, positions: BTreeMap<TopicPartition, Offset>) -> Answers<Fetched> {
        self.fetch_with(positions, FetchOptions::default()).await
    }

    /// Reads each partition from the batch that holds an offset.
    ///
    /// A partition may get nothing because earlier ones used up the response, but of each leader's partitions the
    /// first with a batch to give gets it whole, whatever the limits. A fetch that a throttle left empty is made
    /// again, and never returned.
    pub fn fetch_with(
        &self,
        positions: BTreeMap<TopicPartition, Offset>,
        options: FetchOptions,
    ) -> BoxFuture<'_, Answers<Fetched>> {
        let limited = |(partition, position)| (partition, (position, options.partition_bytes));
        self.fetch_limited(positions.into_iter().map(limited).collect(), options)
    }

    /// As [`Self::fetch_with`], with a lower limit of its own for each partition.
    pub fn fetch_limited(
        &self,
        positions: BTreeMap<TopicPartition, (Offset, i32)>,
        options: FetchOptions,
    ) -> BoxFuture<'_, Answers<Fetched>> {
        Box::pin(async move { self.ask_leaders(&options, positions).await })
    }
}

impl LeaderApi for FetchOptions {
    type Request = FetchRequest;
    type Question = (Offset, i32);
    type Answer = Fetched;

    fn request(&self, asked: &[Asked<Self::Question>]) -> (FetchRequest, RangeInclusive<i16>) {
        let partition = |asked: &Asked<Self::Question>| FetchPartition {
            partition: asked.partition.partition,
            current_leader_epoch: asked.route.epoch,
            fetch_offset: asked.question.0,
            partition_max_bytes: self.partition_bytes.min(asked.question.1),
            ..FetchPartition::default()
        };
        let topics = by_topic(asked).map(|asked| FetchTopic {
            topic: asked[0].partition.topic.clone(),
            topic_id: asked[0].route.topic_id,
            partitions: asked.iter().map(partition).collect(),
        });
        let request = FetchRequest {
            max_wait_ms: milliseconds(self.max_wait),
            min_bytes: 1,
            max_bytes: self.broker_bytes,
            isolation_level: self.isolation,
            topics: topics.collect(),
            ..FetchRequest::default()
        };
        let has_ids = request.topics.iter().all(|topic| topic.topic_id != Uuid::ZERO);
        (request, 0..=if has_ids { i16::MAX } else { LAST_VERSION_WITH_NAMES })
    }

    fn answers(asked: &[Asked<Self::Question>], response: FetchResponse) -> Answers<Fetched> {
        if let Err(code) = response.error_code.into_result() {
            return asked.iter().map(|asked| (asked.partition.clone(), Err(Error::Partition(code)))).collect();
        }
        let names: HashMap<_, _> = asked.iter().map(|asked| (asked.route.topic_id, &asked.partition.topic)).collect();
        let mut answers = Answers::new();
        for topic in response.responses {
            let name = names.get(&topic.topic_id).filter(|_| topic.topic.is_empty()).map_or(&topic.topic, |name| name);
            for answer in topic.partitions {
                let mut aborted = answer.aborted_transactions.unwrap_or_default();
                aborted.sort_by_key(|transaction| transaction.first_offset);
                let fetched = Fetched {
                    topic_id: Some(topic.topic_id).filter(|&id| id != Uuid::ZERO),
                    records: answer.records.and_then(Records::into_bytes).unwrap_or_default(),
                    log_start: answer.log_start_offset.unwrap_or_default(),
                    last_stable: answer.last_stable_offset.or(answer.high_watermark).unwrap_or_default(),
                    high_watermark: answer.high_watermark.unwrap_or_default(),
                    aborted,
                };
                let outcome = answer.error_code.into_result().map(|()| fetched).map_err(Error::Partition);
                answers.insert(TopicPartition::of(name, answer.partition_index), outcome);
            }
        }
        answers
    }

    /// A throttled response has no records. Kafka leaves the partitions out of it, and Kelpie leaves them empty.
    async fn ask(&self, mut leader: Lease, asked: &[Asked<Self::Question>]) -> Result<Answers<Fetched>, Error> {
        let (mut request, versions) = self.request(asked);
        request.max_bytes = request.max_bytes.min(leader.throttle().fetch_bytes());
        leader.extend_timeout(self.max_wait);
        let response = leader.call(&request, versions).await?;
        let is_throttled = response.throttle_time_ms > 0;
        let mut answers = Self::answers(asked, response);
        if answers.values().flatten().any(|fetched| !fetched.records.is_empty()) {
            leader.throttle().note_fetch(request.max_bytes, true);
        } else if is_throttled {
            for Asked { partition, question: (position, _), .. } in asked {
                if self.is_withheld(answers.get(partition), *position) {
                    answers.insert(partition.clone(), Err(Error::Partition(ErrorCode::THROTTLING_QUOTA_EXCEEDED)));
                    leader.throttle().note_fetch(request.max_bytes, false);
                }
            }
        }
        Ok(answers)
    }
}

impl FetchOptions {
    /// Whether a throttled response without records leaves a partition unanswered. At the end of its log, nothing is
    /// the true answer.
    fn is_withheld(&self, answer: Option<&Result<Fetched, Error>>, position: Offset) -> bool {
        match (answer, self.isolation) {
            (None, _) => true,
            (Some(Err(_)), _) => false,
            (Some(Ok(fetched)), IsolationLevel::ReadCommitted) => {
                !(fetched.last_stable..=fetched.high_watermark).contains(&position)
            }
            (Some(Ok(fetched)), IsolationLevel::ReadUncommitted) => position != fetched.high_watermark,
        }
    }
}
