//! EndTxn: commit or abort a transaction.

use crate::{ErrorCode, Message, ProducerId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 3)]
pub struct EndTxnRequest {
    pub transactional_id: Str,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub committed: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 3)]
pub struct EndTxnResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(since = 5)]
    pub producer_id: Option<ProducerId>,
    #[field(since = 5, default = -1)]
    pub producer_epoch: i16,
}
