//! Reading batches.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use kelpie_wire::messages::fetch::{FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use kelpie_wire::{Bytes, Offset, Records, Uuid};

use crate::routing::{Asked, LeaderApi, by_topic};
use crate::{Answers, Client, Error, TopicPartition};

const MAX_BYTES_PER_PARTITION: i32 = 1 << 20;
const MAX_BYTES_PER_BROKER: i32 = 16 << 20;

/// From the next version on, a topic is named only by its id (KIP-516).
const LAST_VERSION_WITH_NAMES: i16 = 12;

/// What one partition gave to a fetch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fetched {
    /// Batches, of which the last may be cut short.
    pub records: Bytes,
    /// The offset up to which the leader was willing to read.
    pub high_watermark: Offset,
}

impl Client {
    /// Reads each partition from the batch that holds an offset, without waiting, open transactions included.
    ///
    /// A partition may get nothing because others used up the response, but if any has a batch to give, at least one
    /// gets a whole batch.
    pub async fn fetch(&mut self, positions: BTreeMap<TopicPartition, Offset>) -> Answers<Fetched> {
        self.ask_leaders(&Fetch, positions).await
    }
}

struct Fetch;

impl LeaderApi for Fetch {
    type Request = FetchRequest;
    type Question = Offset;
    type Answer = Fetched;

    fn request(&self, asked: &[Asked<'_, Offset>]) -> (FetchRequest, RangeInclusive<i16>) {
        let partition = |asked: &Asked<'_, Offset>| FetchPartition {
            partition: asked.partition.partition,
            current_leader_epoch: asked.route.epoch,
            fetch_offset: asked.question,
            partition_max_bytes: MAX_BYTES_PER_PARTITION,
            ..FetchPartition::default()
        };
        let topics = by_topic(asked).map(|asked| FetchTopic {
            topic: asked[0].partition.topic.clone(),
            topic_id: asked[0].route.topic_id,
            partitions: asked.iter().map(partition).collect(),
        });
        let request = FetchRequest { max_bytes: MAX_BYTES_PER_BROKER, topics: topics.collect(), ..Default::default() };
        let has_ids = request.topics.iter().all(|topic| topic.topic_id != Uuid::ZERO);
        (request, 0..=if has_ids { i16::MAX } else { LAST_VERSION_WITH_NAMES })
    }

    fn answers(asked: &[Asked<'_, Offset>], response: FetchResponse) -> Answers<Fetched> {
        if let Err(code) = response.error_code.into_result() {
            return asked.iter().map(|asked| (asked.partition.clone(), Err(Error::Partition(code)))).collect();
        }
        let names: HashMap<_, _> = asked.iter().map(|asked| (asked.route.topic_id, &asked.partition.topic)).collect();
        let mut answers = Answers::new();
        for topic in response.responses {
            let name = names.get(&topic.topic_id).filter(|_| topic.topic.is_empty()).map_or(&topic.topic, |name| name);
            for answer in topic.partitions {
                let fetched = Fetched {
                    records: answer.records.and_then(Records::into_bytes).unwrap_or_default(),
                    high_watermark: answer.high_watermark.unwrap_or_default(),
                };
                let partition = TopicPartition { topic: name.clone(), partition: answer.partition_index };
                answers.insert(partition, answer.error_code.into_result().map(|()| fetched).map_err(Error::Partition));
            }
        }
        answers
    }
}
