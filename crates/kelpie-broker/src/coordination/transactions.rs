//! Hosting the transaction coordinator, and asking it things on behalf of producers.

use std::sync::Arc;
use std::time::Duration;

use kelpie_coordinator::Step;
use kelpie_metadata::settings::InternalTopicSettings;
use kelpie_metadata::{Settings, TRANSACTIONS_TOPIC};
use kelpie_transactions::{Enlist, Markers, Transactions};
use kelpie_wire::batch::Producer;
use kelpie_wire::{ErrorCode, Offset, Str};
use tokio::time::{Instant, timeout_at};

use super::{Hosted, Shard, Shards, markers};
use crate::broker::Broker;

/// How long a request waits for the markers of its producer's last transaction. A client that is told to try again
/// backs off for far longer than they usually take.
const COMPLETION_PATIENCE: Duration = Duration::from_millis(500);

impl Hosted for Transactions {
    const TOPIC: &'static str = TRANSACTIONS_TOPIC;

    fn empty(settings: &Settings) -> Self {
        Self::new(settings.transactions.clone())
    }

    fn topic_settings(settings: &Settings) -> &InternalTopicSettings {
        &settings.transactions.topic
    }

    fn shards(broker: &Broker) -> &Shards<Self> {
        &broker.transactions
    }

    fn perform(shard: &Arc<Shard<Self>>, markers: Markers) {
        tokio::spawn(markers::deliver(Arc::clone(shard), markers));
    }
}

impl Broker {
    /// Calls a transactional id's coordinator. While `code` of the result says that the last transaction is still
    /// ending, waits for that and calls again.
    pub(crate) async fn call_transactions<T>(
        &self,
        transactional_id: &str,
        mut call: impl FnMut(&mut Transactions, &mut Step<'_, Markers>) -> T,
        code: impl Fn(&T) -> ErrorCode,
    ) -> Result<T, ErrorCode> {
        let (shard, deadline) = (self.transactions.of(self, transactional_id)?, Instant::now() + COMPLETION_PATIENCE);
        loop {
            let progress = shard.progress.notified();
            let output = shard.call(&mut call).await?;
            let is_early = code(&output) == ErrorCode::CONCURRENT_TRANSACTIONS;
            if !is_early || Instant::now() >= deadline || timeout_at(deadline, progress).await.is_err() {
                return Ok(output);
            }
        }
    }

    /// Has the coordinator add partitions to a transaction, or check that they are in it.
    ///
    /// For each that is, gives where its log ended at that moment, if it is here. A marker from there on means that
    /// the transaction has ended since.
    pub(crate) async fn enlist(
        &self,
        transactional_id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        how: Enlist,
    ) -> Vec<Result<Option<Offset>, ErrorCode>> {
        let catalog = self.replicas.catalog();
        let log_end = |(topic, index): &(Str, i32)| {
            Some(catalog.topic(topic).ok()?.partition(*index)?.log().peek().end().offset())
        };
        let add = |transactions: &mut Transactions, step: &mut Step<'_, Markers>| -> Vec<_> {
            let codes = transactions.add_partitions(transactional_id, producer, partitions, how, step);
            codes
                .into_iter()
                .zip(partitions)
                .map(|(code, partition)| code.into_result().map(|()| log_end(partition)))
                .collect()
        };
        let first_code =
            |results: &Vec<Result<_, _>>| results.iter().find_map(|result| result.err()).unwrap_or_default();
        self.call_transactions(transactional_id, add, first_code)
            .await
            .unwrap_or_else(|code| vec![Err(code); partitions.len()])
    }
}
