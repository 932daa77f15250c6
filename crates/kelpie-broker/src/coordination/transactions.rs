//! Hosting the transaction coordinator, and calling it.

use std::sync::Arc;
use std::time::Duration;

use kelpie_coordinator::Step;
use kelpie_metadata::TRANSACTIONS_TOPIC;
use kelpie_settings::{InternalTopicSettings, Settings};
use kelpie_transactions::{Markers, Transactions};
use kelpie_wire::ErrorCode;
use tokio::time::{Instant, timeout_at};

use super::{Hosted, Shard, Shards, markers};
use crate::broker::Broker;

/// How long a request waits for the markers of its producer's last transaction. A client that is told to try again
/// backs off for far longer than they usually take.
const COMPLETION_TIMEOUT: Duration = Duration::from_millis(500);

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
        let (shard, deadline) = (self.transactions.of(self, transactional_id)?, Instant::now() + COMPLETION_TIMEOUT);
        loop {
            let progress = shard.progress.notified();
            let output = shard.call(&mut call).await?;
            let is_early = code(&output) == ErrorCode::CONCURRENT_TRANSACTIONS;
            if !is_early || Instant::now() >= deadline || timeout_at(deadline, progress).await.is_err() {
                return Ok(output);
            }
        }
    }
}
