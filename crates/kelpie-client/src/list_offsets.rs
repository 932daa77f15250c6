//! Looking offsets up.

use std::ops::RangeInclusive;
use std::time::Duration;

use kelpie_wire::messages::list_offsets::{
    EARLIEST, LATEST, ListOffsetsRequest, ListOffsetsResponse, PartitionQuery, PartitionResponse, TopicQuery,
};
use kelpie_wire::{IsolationLevel, Offset, Timestamp};

use crate::routing::{Asked, LeaderApi, by_topic};
use crate::{Answers, Client, Error, TopicPartition};

/// An offset that every partition has, even an empty one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    /// The first offset that has not been deleted.
    Earliest,
    /// Where a `read_committed` consumer stops: the start of the oldest open transaction, or else the latest offset.
    LastStable,
    /// The offset after the last record that a consumer may read.
    Latest,
}

/// A record that was found by its time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Found {
    /// Its offset.
    pub offset: Offset,
    /// Its own time, which may be later than the one asked for.
    pub timestamp: Timestamp,
}

impl Client {
    /// Gives one bound of each partition.
    pub async fn bound(&mut self, partitions: impl Iterator<Item = TopicPartition>, bound: Bound) -> Answers<Offset> {
        let (query, isolation) = match bound {
            Bound::Earliest => (EARLIEST, IsolationLevel::ReadUncommitted),
            Bound::LastStable => (LATEST, IsolationLevel::ReadCommitted),
            Bound::Latest => (LATEST, IsolationLevel::ReadUncommitted),
        };
        self.list_offsets(partitions, query, isolation, |answer| answer.offset.ok_or(Error::Unanswered)).await
    }

    /// Gives what each leader takes for the first record at or after a time, open transactions included.
    ///
    /// Kafka sometimes answers `None` although there is such a record.
    pub async fn look_up_time(
        &mut self,
        partitions: impl Iterator<Item = TopicPartition>,
        time: Timestamp,
    ) -> Answers<Option<Found>> {
        // A negative time would be taken for a sentinel.
        self.list_offsets(partitions, time.0.max(0), IsolationLevel::ReadUncommitted, |answer| {
            Ok(answer.offset.zip(answer.timestamp).map(|(offset, timestamp)| Found { offset, timestamp }))
        })
        .await
    }

    async fn list_offsets<T>(
        &mut self,
        partitions: impl Iterator<Item = TopicPartition>,
        query: i64,
        isolation: IsolationLevel,
        read: fn(PartitionResponse) -> Result<T, Error>,
    ) -> Answers<T> {
        let api = ListOffsets { isolation, timeout: self.timeouts.request };
        let answers = self.ask_leaders(&api, partitions.map(|partition| (partition, query)).collect()).await;
        answers.into_iter().map(|(partition, answer)| (partition, answer.and_then(read))).collect()
    }
}

struct ListOffsets {
    isolation: IsolationLevel,
    /// How long the broker may search tiered storage (KIP-1075).
    timeout: Duration,
}

impl LeaderApi for ListOffsets {
    type Request = ListOffsetsRequest;
    type Question = i64;
    type Answer = PartitionResponse;

    fn request(&self, asked: &[Asked<'_, i64>]) -> (ListOffsetsRequest, RangeInclusive<i16>) {
        const CONSUMER: i32 = -1;
        const WITH_ISOLATION: RangeInclusive<i16> = 2..=i16::MAX;
        let partition = |asked: &Asked<'_, i64>| PartitionQuery {
            partition_index: asked.partition.partition,
            current_leader_epoch: asked.route.epoch,
            timestamp: asked.question,
        };
        let topics = by_topic(asked).map(|asked| TopicQuery {
            name: asked[0].partition.topic.clone(),
            partitions: asked.iter().map(partition).collect(),
        });
        let request = ListOffsetsRequest {
            replica_id: CONSUMER,
            isolation_level: self.isolation,
            topics: topics.collect(),
            timeout_ms: self.timeout.as_millis().try_into().unwrap_or(i32::MAX),
        };
        (request, WITH_ISOLATION)
    }

    fn answers(_: &[Asked<'_, i64>], response: ListOffsetsResponse) -> Answers<PartitionResponse> {
        let mut answers = Answers::new();
        for topic in response.topics {
            for answer in topic.partitions {
                let partition = TopicPartition { topic: topic.name.clone(), partition: answer.partition_index };
                answers.insert(partition, answer.error_code.into_result().map(|()| answer).map_err(Error::Partition));
            }
        }
        answers
    }
}
