//! AllocateProducerIds: a broker takes a block of producer ids to hand out (KIP-730).

use crate::{ErrorCode, Message, NodeId, ProducerId};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AllocateProducerIdsRequest {
    pub broker_id: NodeId,
    #[field(default = -1)]
    pub broker_epoch: i64,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AllocateProducerIdsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub producer_id_start: ProducerId,
    pub producer_id_len: i32,
}
