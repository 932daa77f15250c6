//! DescribeTransactions (KIP-664).

use crate::{ErrorCode, Message, ProducerId, Str, Timestamp};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeTransactionsRequest {
    pub transactional_ids: Vec<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeTransactionsResponse {
    pub throttle_time_ms: i32,
    pub transaction_states: Vec<TransactionState>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TransactionState {
    pub error_code: ErrorCode,
    pub transactional_id: Str,
    pub transaction_state: Str,
    pub transaction_timeout_ms: i32,
    pub transaction_start_time_ms: Option<Timestamp>,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub topic: Str,
    pub partitions: Vec<i32>,
}
