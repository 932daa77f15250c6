//! WriteTxnMarkers: a coordinator, or an operator, ends transactions in a leader's partitions.

use super::offset_delete::TopicResult;
use crate::{LeaderEpoch, Message, ProducerId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=2, flexible = 1)]
pub struct WriteTxnMarkersRequest {
    pub markers: Vec<Marker>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Marker {
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    /// Whether the transaction commits.
    pub transaction_result: bool,
    pub topics: Vec<Topic>,
    pub coordinator_epoch: LeaderEpoch,
    #[field(since = 2)]
    pub transaction_version: i8,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: Str,
    pub partition_indexes: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=2, flexible = 1)]
pub struct WriteTxnMarkersResponse {
    pub markers: Vec<MarkerResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct MarkerResult {
    pub producer_id: ProducerId,
    pub topics: Vec<TopicResult>,
}
