//! Asking every shard of a coordinator. One that is loading, or waits for a commit, costs only its own answer.

use std::sync::Arc;

use futures_util::future::join_all;
use kelpie_coordinator::runtime::{CoordinatorLog, Host, Shard};
use kelpie_host::collections::HashMap;
use kelpie_host::threads::give_way_if_due;
use kelpie_metrics::Measurement;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A measurement for each shard, by its index.
pub(super) struct ShardMeasurements<T>(Mutex<HashMap<i32, Arc<Measurement<Option<T>>>>>);

impl<T> Default for ShardMeasurements<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Send + 'static> ShardMeasurements<T> {
    /// The answers that came in time, and how many did not.
    pub(super) async fn ask<H: Host>(
        &self,
        shards: Vec<Arc<Shard<H>>>,
        deadline: Instant,
        question: fn(&H::Coordinator) -> T,
    ) -> (Vec<T>, usize) {
        let ask = |shard: Arc<Shard<H>>| {
            let measurement = Arc::clone(self.0.lock().entry(shard.log().index()).or_default());
            let call = async move {
                give_way_if_due();
                shard.call(move |coordinator, _| question(coordinator)).await.ok()
            };
            async move { measurement.by(deadline, call).await.flatten() }
        };
        let answers = join_all(shards.into_iter().map(ask)).await;
        let missing = answers.iter().filter(|answer| answer.is_none()).count();
        (answers.into_iter().flatten().collect(), missing)
    }
}
