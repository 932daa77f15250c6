//! The five APIs that brokers use to reach a share coordinator (KIP-932). They differ only in what they say of a partition.

use super::Request;
use crate::{ErrorCode, LeaderEpoch, Message, Offset, Str, Uuid};

/// A request about some partitions of one share group.
pub trait StateRequest: Request + Sized {
    /// What it says of one partition.
    type Partition: Clone + Send + Sync;
    /// What its response does.
    type Result: Send;

    fn new(group_id: Str, partitions: Vec<(Uuid, Self::Partition)>) -> Self;
    fn into_parts(self) -> (Str, Vec<(Uuid, Self::Partition)>);
    fn response(results: Vec<(Uuid, Self::Result)>) -> Self::Response;
    fn results(response: Self::Response) -> Vec<(Uuid, Self::Result)>;
    fn index(partition: &Self::Partition) -> i32;
    fn refusal(index: i32, error_code: ErrorCode) -> Self::Result;
    /// The index and the code in a result.
    fn outcome(result: &Self::Result) -> (i32, ErrorCode);
}

macro_rules! state_apis {
    ($($request:ident($topic:ident, $partition:ident) -> $response:ident($results:ident, $result:ident), 0..=$last:tt;)*) => {$(
        #[derive(Message, Debug, Clone, PartialEq, Eq)]
        #[message(versions = 0..=$last, flexible = 0)]
        pub struct $request {
            pub group_id: Str,
            pub topics: Vec<$topic>,
        }

        #[derive(Message, Debug, Clone, PartialEq, Eq)]
        pub struct $topic {
            pub topic_id: Uuid,
            pub partitions: Vec<$partition>,
        }

        #[derive(Message, Debug, Clone, PartialEq, Eq)]
        #[message(versions = 0..=$last, flexible = 0)]
        pub struct $response {
            pub results: Vec<$results>,
        }

        #[derive(Message, Debug, Clone, PartialEq, Eq)]
        pub struct $results {
            pub topic_id: Uuid,
            pub partitions: Vec<$result>,
        }

        impl StateRequest for $request {
            type Partition = $partition;
            type Result = $result;

            fn new(group_id: Str, partitions: Vec<(Uuid, $partition)>) -> Self {
                let topics = by_topic(partitions).map(|(topic_id, partitions)| $topic { topic_id, partitions });
                Self { group_id, topics: topics.collect() }
            }

            fn into_parts(self) -> (Str, Vec<(Uuid, $partition)>) {
                (self.group_id, flatten(self.topics.into_iter().map(|topic| (topic.topic_id, topic.partitions))))
            }

            fn response(results: Vec<(Uuid, $result)>) -> $response {
                let results = by_topic(results).map(|(topic_id, partitions)| $results { topic_id, partitions });
                $response { results: results.collect() }
            }

            fn results(response: $response) -> Vec<(Uuid, $result)> {
                flatten(response.results.into_iter().map(|topic| (topic.topic_id, topic.partitions)))
            }

            fn index(partition: &$partition) -> i32 {
                partition.partition
            }

            fn refusal(partition: i32, error_code: ErrorCode) -> $result {
                $result { partition, error_code, ..Default::default() }
            }

            fn outcome(result: &$result) -> (i32, ErrorCode) {
                (result.partition, result.error_code)
            }
        }
    )*};
}

state_apis! {
    InitializeShareGroupStateRequest(InitializeTopic, InitializePartition)
        -> InitializeShareGroupStateResponse(InitializeResults, PartitionResult), 0..=0;
    ReadShareGroupStateRequest(ReadTopic, ReadPartition) -> ReadShareGroupStateResponse(ReadResults, ReadResult), 0..=0;
    WriteShareGroupStateRequest(WriteTopic, WritePartition)
        -> WriteShareGroupStateResponse(WriteResults, PartitionResult), 0..=1;
    DeleteShareGroupStateRequest(DeleteTopic, DeletePartition)
        -> DeleteShareGroupStateResponse(DeleteResults, PartitionResult), 0..=0;
    ReadShareGroupStateSummaryRequest(SummaryTopic, ReadPartition)
        -> ReadShareGroupStateSummaryResponse(SummaryResults, SummaryResult), 0..=1;
}

/// Gathers the neighbours that are of one topic.
pub fn by_topic<T>(partitions: impl IntoIterator<Item = (Uuid, T)>) -> impl Iterator<Item = (Uuid, Vec<T>)> {
    let mut partitions = partitions.into_iter().peekable();
    std::iter::from_fn(move || {
        let topic_id = partitions.peek()?.0;
        let same_topic = std::iter::from_fn(|| partitions.next_if(|(other, _)| *other == topic_id));
        Some((topic_id, same_topic.map(|(_, partition)| partition).collect()))
    })
}

fn flatten<T>(topics: impl Iterator<Item = (Uuid, Vec<T>)>) -> Vec<(Uuid, T)> {
    topics.flat_map(|(topic_id, partitions)| partitions.into_iter().map(move |it| (topic_id, it))).collect()
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct InitializePartition {
    pub partition: i32,
    pub state_epoch: i32,
    /// `None` leaves the choice to `share.auto.offset.reset`.
    pub start_offset: Option<Offset>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReadPartition {
    pub partition: i32,
    pub leader_epoch: Option<LeaderEpoch>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct WritePartition {
    pub partition: i32,
    pub state_epoch: i32,
    pub leader_epoch: Option<LeaderEpoch>,
    pub start_offset: Option<Offset>,
    #[field(since = 1, default = -1)]
    pub delivery_complete_count: i32,
    pub state_batches: Vec<StateBatch>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeletePartition {
    pub partition: i32,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct StateBatch {
    pub first_offset: Offset,
    pub last_offset: Offset,
    pub delivery_state: i8,
    pub delivery_count: i16,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ReadResult {
    pub partition: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub state_epoch: i32,
    pub start_offset: Option<Offset>,
    pub state_batches: Vec<StateBatch>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct SummaryResult {
    pub partition: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub state_epoch: i32,
    pub leader_epoch: LeaderEpoch,
    pub start_offset: Option<Offset>,
    /// How many records from the start offset on are done with (KIP-1226).
    #[field(since = 1, default = -1)]
    pub delivery_complete_count: i32,
}
