//! InitProducerId: give a producer an identity.

use crate::{ErrorCode, Message, ProducerId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 2)]
pub struct InitProducerIdRequest {
    pub transactional_id: Option<Str>,
    pub transaction_timeout_ms: i32,
    #[field(since = 3)]
    pub producer_id: Option<ProducerId>,
    #[field(since = 3, default = -1)]
    pub producer_epoch: i16,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 2)]
pub struct InitProducerIdResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub producer_id: Option<ProducerId>,
    pub producer_epoch: i16,
}
