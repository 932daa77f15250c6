//! Looking offsets up.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::list_offsets::{
    self as wire, ListOffsetsRequest, ListOffsetsResponse, PartitionQuery, TopicQuery,
};
use kelpie_wire::{IsolationLevel, Offset, Timestamp};

use crate::routing::leaders::{Asked, LeaderApi, by_topic};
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
    /// The offset after the last record that the leader holds, replicated or not.
    LogEnd,
}

/// What to look up. A broker that is too old for one gives an error that [`Error::is_unsupported`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// The first record at or after a time.
    AtOrAfter(Timestamp),
    /// The log start.
    Earliest,
    /// The end of what is visible.
    Latest,
    /// The first record with the largest timestamp (KIP-734).
    MaxTimestamp,
    /// The first offset on the broker's own disk (KIP-405).
    EarliestLocal,
    /// The last offset in tiered storage (KIP-1005).
    LatestTiered,
    /// The first offset that is yet to be tiered (KIP-1023).
    EarliestPendingUpload,
}

/// How far into a log a lookup sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// Up to the last stable offset.
    Committed,
    /// Up to the high watermark.
    Uncommitted,
    /// Up to the log end, as a replica does.
    Unreplicated,
}

/// The answer to a lookup that matched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listed {
    /// The offset.
    pub offset: Offset,
    /// The record's time, for the lookups that find a record.
    pub timestamp: Option<Timestamp>,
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
    pub async fn bound(&self, partitions: impl IntoIterator<Item = TopicPartition>, bound: Bound) -> Answers<Offset> {
        let (lookup, visibility) = match bound {
            Bound::Earliest => (Lookup::Earliest, Visibility::Uncommitted),
            Bound::LastStable => (Lookup::Latest, Visibility::Committed),
            Bound::Latest => (Lookup::Latest, Visibility::Uncommitted),
            Bound::LogEnd => (Lookup::Latest, Visibility::Unreplicated),
        };
        let answers = self.list_offsets(for_each(partitions, lookup), visibility).await;
        let offset = |answer: Result<Option<Listed>, Error>| Ok(answer?.ok_or(Error::Unanswered)?.offset);
        answers.into_iter().map(|(partition, answer)| (partition, offset(answer))).collect()
    }

    /// Gives what each leader takes for the first record at or after a time, open transactions included.
    ///
    /// Kafka sometimes answers `None` although there is such a record.
    pub async fn look_up_time(
        &self,
        partitions: impl IntoIterator<Item = TopicPartition>,
        time: Timestamp,
    ) -> Answers<Option<Found>> {
        let answers = self.list_offsets(for_each(partitions, Lookup::AtOrAfter(time)), Visibility::Uncommitted).await;
        let found = |listed: Option<Listed>| Some(Found { offset: listed?.offset, timestamp: listed?.timestamp? });
        answers.into_iter().map(|(partition, answer)| (partition, answer.map(found))).collect()
    }

    /// Makes a lookup of its own in each partition. `None` is no match.
    pub fn list_offsets(
        &self,
        lookups: BTreeMap<TopicPartition, Lookup>,
        visibility: Visibility,
    ) -> BoxFuture<'_, Answers<Option<Listed>>> {
        Box::pin(async move {
            self.ask_leaders(&ListOffsets { visibility, timeout_ms: self.broker_timeout_ms() }, lookups).await
        })
    }
}

fn for_each(partitions: impl IntoIterator<Item = TopicPartition>, lookup: Lookup) -> BTreeMap<TopicPartition, Lookup> {
    partitions.into_iter().map(|partition| (partition, lookup)).collect()
}

impl Lookup {
    /// What stands in the request's timestamp, and the first version that understands it and isolation levels.
    fn on_the_wire(self) -> (i64, i16) {
        match self {
            // A negative time would be taken for a sentinel.
            Self::AtOrAfter(time) => (time.0.max(0), 2),
            Self::Earliest => (wire::EARLIEST, 2),
            Self::Latest => (wire::LATEST, 2),
            Self::MaxTimestamp => (wire::MAX_TIMESTAMP, 7),
            Self::EarliestLocal => (wire::EARLIEST_LOCAL, 8),
            Self::LatestTiered => (wire::LATEST_TIERED, 9),
            Self::EarliestPendingUpload => (wire::EARLIEST_PENDING_UPLOAD, 11),
        }
    }
}

struct ListOffsets {
    visibility: Visibility,
    /// How long the broker may search tiered storage (KIP-1075).
    timeout_ms: i32,
}

impl LeaderApi for ListOffsets {
    type Request = ListOffsetsRequest;
    type Question = Lookup;
    type Answer = Option<Listed>;

    fn request(&self, asked: &[Asked<Lookup>]) -> (ListOffsetsRequest, RangeInclusive<i16>) {
        let partition = |asked: &Asked<Lookup>| PartitionQuery {
            partition_index: asked.partition.partition,
            current_leader_epoch: asked.route.epoch,
            timestamp: asked.question.on_the_wire().0,
        };
        let topics = by_topic(asked).map(|asked| TopicQuery {
            name: asked[0].partition.topic.clone(),
            partitions: asked.iter().map(partition).collect(),
        });
        let (replica_id, isolation_level) = match self.visibility {
            Visibility::Committed => (wire::CONSUMER, IsolationLevel::ReadCommitted),
            Visibility::Uncommitted => (wire::CONSUMER, IsolationLevel::ReadUncommitted),
            Visibility::Unreplicated => (wire::DEBUGGER, IsolationLevel::ReadUncommitted),
        };
        let request =
            ListOffsetsRequest { replica_id, isolation_level, topics: topics.collect(), timeout_ms: self.timeout_ms };
        let oldest = asked.iter().map(|asked| asked.question.on_the_wire().1).max().unwrap_or_default();
        (request, oldest..=i16::MAX)
    }

    fn answers(_: &[Asked<Lookup>], response: ListOffsetsResponse) -> Answers<Option<Listed>> {
        let mut answers = Answers::new();
        for topic in response.topics {
            for answer in topic.partitions {
                let listed = answer.offset.map(|offset| Listed { offset, timestamp: answer.timestamp });
                let outcome = answer.error_code.into_result().map(|()| listed).map_err(Error::Partition);
                answers.insert(TopicPartition::of(&topic.name, answer.partition_index), outcome);
            }
        }
        answers
    }
}
