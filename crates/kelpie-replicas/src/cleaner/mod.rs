//! Choosing which logs to compact. One is compacted at a time, which is what bounds the memory for keys.

mod purging;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kelpie_host::clock as monotonic;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::ThreadPool;
use kelpie_log::{Compaction, StorageError};
use parking_lot::Mutex;

use self::purging::{Holds, PurgeLimits};
use crate::cluster::ControllerLink;
use crate::{Catalog, HostedTopic, Partition, ReplicaManager};

/// How long a log is skipped after a pass over it fails. The cause, such as a full disk, may pass.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// A broker's log cleaner.
#[derive(Debug, Default)]
pub struct Cleaner {
    /// When each partition's last pass failed, by its serial number.
    failures: Mutex<HashMap<u64, Instant>>,
    holds: Holds,
}

/// Stops the pass that is under way when the cleaner's task is dropped.
#[derive(Default)]
struct Cancellation(Arc<AtomicBool>);

impl Drop for Cancellation {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Cleaner {
    /// Compacts the logs that become due, until it is dropped.
    pub async fn run(self: Arc<Self>, replicas: Arc<ReplicaManager>, controller: Arc<ControllerLink>) {
        let (pool, cancellation) = (ThreadPool::new("cleaner", 1), Cancellation::default());
        loop {
            let limits = PurgeLimits::take(&replicas, &controller).await;
            let (cleaner, logs, cancelled) = (Arc::clone(&self), Arc::clone(&replicas), Arc::clone(&cancellation.0));
            let round = move || {
                cleaner.holds.review(&logs);
                cleaner.clean_all_due(&logs, &logs.catalog(), &limits, &|| cancelled.load(Ordering::Relaxed))
            };
            if !pool.run(round).await {
                tokio::time::sleep(replicas.settings().cleaner_backoff).await;
            }
        }
    }

    /// How many partitions keep tombstones or markers past their time, for a replica that is out of the ISR.
    pub fn held_partitions(&self) -> usize {
        self.holds.count()
    }

    /// How many partitions could not be compacted when that was last tried.
    pub fn uncleanable(&self) -> usize {
        self.failures.lock().len()
    }

    /// Compacts a catalog's logs that are due, dirtiest first. Blocks, and says whether any has changed.
    fn clean_all_due(
        &self,
        replicas: &ReplicaManager,
        catalog: &Catalog,
        limits: &PurgeLimits,
        is_cancelled: &dyn Fn() -> bool,
    ) -> bool {
        let (mut failed_before, now) = (self.failures.lock().clone(), replicas.clock().now().for_expiry());
        let (mut due, mut failures, mut has_changed) = (Vec::new(), HashMap::default(), false);
        for topic in catalog.topics() {
            let Some(compaction) = &topic.rules.compaction else { continue };
            for partition in topic.partitions().filter(|partition| !partition.log().directory().is_offline()) {
                match failed_before
                    .remove_entry(&partition.serial)
                    .filter(|(_, failed)| monotonic::since(*failed) < RETRY_AFTER)
                {
                    Some(recent) => failures.extend([recent]),
                    None => {
                        let compaction = Compaction { purge_before: limits.of(topic, partition), ..*compaction };
                        let dirt = partition.log().compaction_due(&compaction, now);
                        due.extend(dirt.map(|dirt| (dirt, topic, partition)));
                    }
                }
            }
        }
        due.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
        for (_, topic, partition) in due.into_iter().take_while(|_| !is_cancelled()) {
            match clean(replicas, topic, partition, limits, is_cancelled) {
                Ok(changed) => has_changed |= changed,
                Err(StorageError::Closed) => {}
                Err(error) => {
                    tracing::error!(partition = %partition.log().name(), %error, "cannot compact the partition; skipping it for now");
                    partition.suspect(&error);
                    failures.insert(partition.serial, monotonic::now());
                }
            }
        }
        *self.failures.lock() = failures;
        has_changed
    }
}

/// Compacts a log if its topic's latest rules make it due. Stops if they change, or if a replica falls behind that
/// may need what the pass would purge. Says whether the log has shrunk.
fn clean(
    replicas: &ReplicaManager,
    topic: &HostedTopic,
    partition: &Partition,
    limits: &PurgeLimits,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<bool, StorageError> {
    let rules_of = |topic: &HostedTopic| Some((topic.rules.compaction?, topic.rules.log));
    let Some(topic) = replicas.latest(topic) else { return Ok(false) };
    let Some((compaction, config)) = rules_of(&topic) else { return Ok(false) };
    let (log, now, purge_before) = (partition.log(), replicas.clock().now(), limits.of(&topic, partition));
    // A delete horizon is a stamp, so it counts from the later time.
    let delete_retention = compaction.delete_retention.saturating_add(now.doubt());
    let compaction = Compaction { purge_before, delete_retention, ..compaction };
    if log.compaction_due(&compaction, now.for_expiry()).is_none() {
        return Ok(false);
    }
    let still_holds = |latest: Arc<HostedTopic>| {
        Arc::ptr_eq(&latest, &topic)
            || rules_of(&latest) == rules_of(&topic) && limits.of(&latest, partition) >= purge_before
    };
    let is_cancelled = || is_cancelled() || !replicas.latest(&topic).is_some_and(still_holds);
    let size_before = log.peek().size();
    log.compact(&compaction, &config, now.for_expiry(), &is_cancelled)?;
    Ok(log.peek().size() < size_before)
}

#[cfg(test)]
mod tests {
    use tokio::runtime::Handle;

    use super::*;
    use crate::fixture::TestReplicas;

    const COMPACT: (&str, &str) = ("cleanup.policy", "compact");

    #[tokio::test]
    async fn a_log_is_compacted_by_the_rules_that_hold_when_its_turn_comes() {
        for (configs, shrinks) in [
            (&[("cleanup.policy", "delete")][..], false),
            (&[COMPACT, ("min.compaction.lag.ms", "3600000")], false),
            (&[COMPACT, ("min.cleanable.dirty.ratio", "1")], false),
            (&[COMPACT, ("delete.retention.ms", "5")], true),
        ] {
            let broker = TestReplicas::with_orders(&[COMPACT]).await;
            let before = broker.catalog();
            broker.configure_orders(configs).await;
            assert_eq!(
                Cleaner::default().clean_all_due(&broker, &before, &PurgeLimits::default(), &|| false),
                shrinks,
                "{configs:?}"
            );
        }
    }

    #[tokio::test]
    async fn a_pass_stops_when_its_rules_change() {
        let broker = TestReplicas::with_orders(&[COMPACT]).await;
        let pass = tokio::task::spawn_blocking(move || {
            let change_the_rules = || {
                Handle::current().block_on(broker.configure_orders(&[("cleanup.policy", "delete")]));
                false
            };
            let topic = broker.orders();
            clean(&broker, &topic, topic.partition(0).unwrap(), &PurgeLimits::default(), &change_the_rules)
        });
        assert!(!pass.await.unwrap().unwrap());
    }
}
