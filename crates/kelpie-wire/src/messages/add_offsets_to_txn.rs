//! AddOffsetsToTxn: add a group's partition of `__consumer_offsets` to a transaction.

use crate::{ErrorCode, Message, ProducerId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 3)]
pub struct AddOffsetsToTxnRequest {
    pub transactional_id: Str,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub group_id: Str,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 3)]
pub struct AddOffsetsToTxnResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
}
