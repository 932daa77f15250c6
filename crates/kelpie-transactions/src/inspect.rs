//! What an operator sees: DescribeTransactions and ListTransactions (KIP-664).

use std::collections::{BTreeSet, HashSet};

use kelpie_wire::messages::describe_transactions::{Topic, TransactionState};
use kelpie_wire::messages::list_transactions::{ListTransactionsRequest, ListedTransaction};
use kelpie_wire::{ErrorCode, ProducerId, Str, Timestamp};
use regex::{Regex, RegexBuilder};

use crate::Transactions;
use crate::status::{State, Status};

/// States that Kafka passes through in memory. A filter may name them, and finds nothing.
const PASSING_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// The filters of a ListTransactions, made once for all the partitions that a broker leads.
#[derive(Debug, Clone)]
pub struct Filter {
    states: BTreeSet<Str>,
    producer_ids: HashSet<ProducerId>,
    /// KIP-994.
    older_than_ms: Option<i64>,
    /// KIP-1152.
    pattern: Option<Regex>,
}

impl Filter {
    /// Fails with `INVALID_REGULAR_EXPRESSION` if the request's pattern is not one.
    pub fn new(request: &ListTransactionsRequest) -> Result<Self, ErrorCode> {
        let pattern = request.transactional_id_pattern.as_deref().filter(|pattern| !pattern.is_empty());
        Ok(Self {
            states: request.state_filters.iter().cloned().collect(),
            producer_ids: request.producer_id_filters.iter().copied().collect(),
            older_than_ms: Some(request.duration_filter).filter(|&millis| millis >= 0),
            pattern: pattern.map(anchored).transpose().map_err(|_| ErrorCode::INVALID_REGULAR_EXPRESSION)?,
        })
    }

    /// The state filters that name no state, for the response.
    pub fn unknown_states(&self) -> Vec<Str> {
        let is_known = |name: &str| State::ALL.map(State::name).contains(&name) || PASSING_STATES.contains(&name);
        self.states.iter().filter(|name| !is_known(name)).cloned().collect()
    }

    fn admits(&self, id: &str, status: &Status, now: Timestamp) -> bool {
        // As in Kafka, a finished transaction goes on ageing, and an id that has had none is older than any.
        let age_ms = now.0.saturating_sub(status.started.unwrap_or(Timestamp::NONE).0);
        (self.states.is_empty() || self.states.contains(status.state.name()))
            && (self.producer_ids.is_empty() || self.producer_ids.contains(&status.producer.id))
            && self.older_than_ms.is_none_or(|millis| age_ms > millis)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(id))
    }
}

/// Compiles a pattern to match whole ids.
fn anchored(pattern: &str) -> Result<Regex, regex::Error> {
    let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
    // Alone first, or the group around it would balance a pattern such as `a)(b`.
    compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")))
}

impl Transactions {
    /// One id's part of the answer to DescribeTransactions.
    pub fn describe(&self, transactional_id: &Str) -> TransactionState {
        let named = TransactionState { transactional_id: transactional_id.clone(), ..TransactionState::default() };
        let Some(status) = self.statuses.get(transactional_id) else {
            let is_valid = !transactional_id.is_empty();
            let error_code = if is_valid { ErrorCode::TRANSACTIONAL_ID_NOT_FOUND } else { ErrorCode::INVALID_REQUEST };
            return TransactionState { error_code, ..named };
        };
        let topics = status.partitions.by_topic();
        let topics = topics
            .map(|(topic, indexes)| Topic { topic: topic.clone(), partitions: indexes.iter().copied().collect() });
        TransactionState {
            transaction_state: Str::from_static(status.state.name()),
            transaction_timeout_ms: status.timeout_ms,
            transaction_start_time_ms: status.started,
            producer_id: status.producer.id,
            producer_epoch: status.producer.epoch,
            topics: topics.collect(),
            ..named
        }
    }

    /// This partition's part of the answer to ListTransactions.
    pub fn list(&self, filter: &Filter, now: Timestamp) -> Vec<ListedTransaction> {
        let admitted = self.statuses.iter().filter(|(id, status)| filter.admits(id, status, now));
        let listed = admitted.map(|(id, status)| ListedTransaction {
            transactional_id: id.clone(),
            producer_id: status.producer.id,
            transaction_state: Str::from_static(status.state.name()),
        });
        listed.collect()
    }

    /// The start of the oldest transaction that is ongoing or still lacks markers.
    pub fn oldest_open(&self) -> Option<Timestamp> {
        self.statuses.values().filter(|status| status.state.is_open()).filter_map(|status| status.started).min()
    }
}
