//! ListOffsets v0, which Kafka 4 dropped and Burrow 1.2 still sends. It is served under `legacy.lag.monitors.enable`.
//!
//! Only the latest and the earliest offset are answered. A time asked for segment boundaries, which nothing needs,
//! so the version is not advertised.

use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::list_offsets::{self, EARLIEST, LATEST, ListOffsetsRequest};
use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{ErrorCode, Message, Offset, Str};

use super::{Handle, Reads, RequestContext};

/// Means nothing in any version, and so gets `UNSUPPORTED_VERSION`.
const UNANSWERABLE: i64 = i64::MIN;

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
pub(super) struct ListOffsetsV0Request {
    replica_id: i32,
    topics: Vec<TopicQuery>,
}

#[derive(Message, Debug)]
struct TopicQuery {
    name: Str,
    partitions: Vec<PartitionQuery>,
}

#[derive(Message, Debug)]
struct PartitionQuery {
    partition_index: i32,
    timestamp: i64,
    /// At most one offset is given, whatever this allows.
    max_num_offsets: i32,
}

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
pub(super) struct ListOffsetsV0Response {
    topics: Vec<TopicResponse>,
}

#[derive(Message, Debug)]
struct TopicResponse {
    name: Str,
    partitions: Vec<PartitionResponse>,
}

#[derive(Message, Debug)]
struct PartitionResponse {
    partition_index: i32,
    error_code: ErrorCode,
    old_style_offsets: Vec<Offset>,
}

impl Request for ListOffsetsV0Request {
    const KEY: ApiKey = ApiKey::ListOffsets;
    type Response = ListOffsetsV0Response;
}

impl Handle for ListOffsetsV0Request {
    type Part = Reads;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> ListOffsetsV0Response {
        let question = |PartitionQuery { partition_index, timestamp, .. }| list_offsets::PartitionQuery {
            partition_index,
            current_leader_epoch: None,
            timestamp: if matches!(timestamp, LATEST | EARLIEST) { timestamp } else { UNANSWERABLE },
        };
        let questions = |TopicQuery { name, partitions }| list_offsets::TopicQuery {
            name,
            partitions: partitions.into_iter().map(question).collect(),
        };
        let request = ListOffsetsRequest {
            replica_id: self.replica_id,
            topics: self.topics.into_iter().map(questions).collect(),
            ..Default::default()
        };

        let answer = |list_offsets::PartitionResponse { partition_index, error_code, offset, .. }| PartitionResponse {
            partition_index,
            error_code,
            old_style_offsets: Vec::from_iter(offset),
        };
        let answers = |list_offsets::TopicResponse { name, partitions }| TopicResponse {
            name,
            partitions: partitions.into_iter().map(answer).collect(),
        };
        ListOffsetsV0Response {
            topics: request.handle(context, header).await.topics.into_iter().map(answers).collect(),
        }
    }
}
