//! ListTransactions: the transactional ids that one broker coordinates (KIP-664).

use crate::{ErrorCode, Message, ProducerId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct ListTransactionsRequest {
    pub state_filters: Vec<Str>,
    pub producer_id_filters: Vec<ProducerId>,
    #[field(since = 1, default = -1)]
    pub duration_filter: i64,
    #[field(since = 2)]
    pub transactional_id_pattern: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct ListTransactionsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub unknown_state_filters: Vec<Str>,
    pub transaction_states: Vec<ListedTransaction>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ListedTransaction {
    pub transactional_id: Str,
    pub producer_id: ProducerId,
    pub transaction_state: Str,
}
