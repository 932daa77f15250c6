//! AddPartitionsToTxn. Producers send up to v3. Brokers send the later versions, for several transactions (KIP-890).

use crate::{ErrorCode, Message, ProducerId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 3)]
pub struct AddPartitionsToTxnRequest {
    #[field(since = 4)]
    pub transactions: Vec<Transaction>,
    #[field(until = 3)]
    pub v3_and_below_transactional_id: Str,
    #[field(until = 3)]
    pub v3_and_below_producer_id: ProducerId,
    #[field(until = 3)]
    pub v3_and_below_producer_epoch: i16,
    #[field(until = 3)]
    pub v3_and_below_topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Transaction {
    pub transactional_id: Str,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub verify_only: bool,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: Str,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 3)]
pub struct AddPartitionsToTxnResponse {
    pub throttle_time_ms: i32,
    #[field(since = 4)]
    pub error_code: ErrorCode,
    #[field(since = 4)]
    pub results_by_transaction: Vec<TransactionResult>,
    #[field(until = 3)]
    pub results_by_topic_v3_and_below: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TransactionResult {
    pub transactional_id: Str,
    pub topic_results: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    pub results_by_partition: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_index: i32,
    pub partition_error_code: ErrorCode,
}
