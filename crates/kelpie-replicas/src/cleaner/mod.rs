//! Choosing which logs to compact. Each thread compacts one at a time, with its share of the memory for keys.

mod purging;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kelpie_fetch::ReplicationThrottle;
use kelpie_host::clock as monotonic;
use kelpie_host::collections::{HashMap, HashSet};
use kelpie_host::threads::ThreadPool;
use kelpie_log::{Compaction, StorageError};
use parking_lot::Mutex;
use tokio::time::timeout;

use self::purging::{Holds, PurgeLimits};
use crate::cluster::ControllerLink;
use crate::{Catalog, HostedTopic, Partition, ReplicaManager};

/// How long a log is skipped after a pass over it fails. The cause, such as a full disk, may pass.
const RETRY_AFTER: Duration = Duration::from_secs(300);
/// How long a throttled pass may take to notice that it should stop, or that its rate has changed.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A broker's log cleaner.
#[derive(Debug, Default)]
pub struct Cleaner {
    /// When each partition's last pass failed, by its serial number.
    failures: Mutex<HashMap<u64, Instant>>,
    /// The serial numbers of the partitions that some thread is compacting.
    under_way: Mutex<HashSet<u64>>,
    throttle: ReplicationThrottle,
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
        let (mut applied, mut threads) = (replicas.applied(), FuturesUnordered::new());
        loop {
            let count = threads.len().max(replicas.in_force().cleaner_threads);
            threads.extend((threads.len()..count).map(|number| self.run_thread(number, &replicas, &controller)));
            let more_are_wanted =
                async { applied.wait_for(|_| replicas.in_force().cleaner_threads > count).await.is_ok() };
            tokio::select! {
                true = more_are_wanted => {}
                Some(never) = threads.next() => match never {},
            }
        }
    }

    /// Each makes its own rounds, so that a large log holds up only one. It rests while fewer are wanted.
    async fn run_thread(
        self: &Arc<Self>,
        number: usize,
        replicas: &Arc<ReplicaManager>,
        controller: &ControllerLink,
    ) -> Infallible {
        let (pool, cancellation) = (ThreadPool::new("cleaner", 1), Cancellation::default());
        let mut applied = replicas.applied();
        loop {
            // The sender is the replicas', which outlive this.
            let _ = applied.wait_for(|_| number < replicas.in_force().cleaner_threads).await;
            let (limits, backoff) =
                (PurgeLimits::take(replicas, controller).await, replicas.in_force().cleaner_backoff);
            let (cleaner, logs, cancelled) = (Arc::clone(self), Arc::clone(replicas), Arc::clone(&cancellation.0));
            let round = move || {
                let is_cancelled = || cancelled.load(Ordering::Relaxed) || number >= logs.in_force().cleaner_threads;
                cleaner.holds.review(&logs);
                cleaner.clean_all_due(&logs, &logs.catalog(), &limits, &is_cancelled)
            };
            if !pool.run(round).await {
                // Either way, it is time to look again.
                let _ = timeout(backoff, applied.wait_for(|_| replicas.in_force().cleaner_backoff != backoff)).await;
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
        let (failed_before, now) = (self.failures.lock().clone(), replicas.clock().now().for_expiry());
        let is_resting = |serial| failed_before.get(&serial).is_some_and(|&at| monotonic::since(at) < RETRY_AFTER);
        let (mut due, mut still_failed, mut has_changed) = (Vec::new(), HashSet::default(), false);
        for topic in catalog.topics() {
            let Some(compaction) = &topic.rules.compaction else { continue };
            for partition in topic.partitions().filter(|partition| !partition.log().directory().is_offline()) {
                let compaction = Compaction { purge_before: limits.of(topic, partition), ..*compaction };
                if is_resting(partition.serial) {
                    still_failed.insert(partition.serial);
                } else if let Some(dirt) = partition.log().compaction_due(&compaction, now) {
                    still_failed.insert(partition.serial);
                    due.push((dirt, topic, partition));
                }
            }
        }
        self.failures
            .lock()
            .retain(|serial, at| still_failed.contains(serial) || failed_before.get(serial) != Some(at));
        due.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
        for (_, topic, partition) in due.into_iter().take_while(|_| !is_cancelled()) {
            if !self.under_way.lock().insert(partition.serial) {
                continue;
            }
            match self.clean(replicas, topic, partition, limits, is_cancelled) {
                Ok(changed) => {
                    has_changed |= changed;
                    self.failures.lock().remove(&partition.serial);
                }
                Err(StorageError::Closed) => {}
                Err(error) => {
                    tracing::error!(partition = %partition.log().name(), %error, "cannot compact the partition; skipping it for now");
                    partition.suspect(&error);
                    self.failures.lock().insert(partition.serial, monotonic::now());
                }
            }
            self.under_way.lock().remove(&partition.serial);
        }
        has_changed
    }

    /// Holds the passes to `log.cleaner.io.max.bytes.per.second`. See [`kelpie_log::Log::compact_paced`].
    #[cfg_attr(not(test), expect(clippy::disallowed_methods, reason = "a simulated node has no such limit"))]
    fn pace(&self, replicas: &ReplicaManager, bytes: usize) -> bool {
        let Some(rate) = replicas.in_force().cleaner_bytes_per_second else { return true };
        let now = monotonic::now();
        self.throttle.set_rate(Some(rate));
        self.throttle.charge(bytes, now);
        let Some(opens_at) = self.throttle.opens_at(now) else { return true };
        std::thread::sleep((opens_at - now).min(LONGEST_PAUSE));
        false
    }

    /// Compacts a log if its topic's latest rules make it due. Stops if they change, or if a replica falls behind that
    /// may need what the pass would purge. Says whether the log has shrunk.
    fn clean(
        &self,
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
        let in_force = replicas.in_force();
        let key_map_bytes = in_force.cleaner_buffer_bytes / in_force.cleaner_threads;
        let compaction = Compaction { purge_before, delete_retention, key_map_bytes, ..compaction };
        if log.compaction_due(&compaction, now.for_expiry()).is_none() {
            return Ok(false);
        }
        let still_holds = |latest: Arc<HostedTopic>| {
            Arc::ptr_eq(&latest, &topic)
                || rules_of(&latest) == rules_of(&topic) && limits.of(&latest, partition) >= purge_before
        };
        let is_cancelled = || is_cancelled() || !replicas.latest(&topic).is_some_and(still_holds);
        let size_before = log.peek().size();
        log.compact_paced(&compaction, &config, now.for_expiry(), &is_cancelled, &|bytes| self.pace(replicas, bytes))?;
        Ok(log.peek().size() < size_before)
    }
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
    async fn a_log_that_another_thread_is_compacting_is_passed_over() {
        let (broker, cleaner) = (TestReplicas::with_orders(&[COMPACT]).await, Cleaner::default());
        let round = |is_cancelled: &dyn Fn() -> bool| {
            cleaner.clean_all_due(&broker, &broker.catalog(), &PurgeLimits::default(), is_cancelled)
        };
        let meanwhile = || !cleaner.under_way.lock().is_empty() && round(&|| false);
        assert!(round(&meanwhile) && cleaner.under_way.lock().is_empty());
    }

    #[tokio::test]
    async fn a_throttled_pass_waits_until_it_is_cancelled_or_its_rate_is_raised() {
        let (broker, cleaner) = (TestReplicas::with_orders(&[COMPACT]).await, Cleaner::default());
        let is_waiting = || cleaner.throttle.opens_at(monotonic::now() + RETRY_AFTER / 10).is_some();
        broker.configure_brokers("log.cleaner.io.max.bytes.per.second", "1").await;
        assert!(!cleaner.clean_all_due(&broker, &broker.catalog(), &PurgeLimits::default(), &is_waiting));
        broker.configure_brokers("log.cleaner.io.max.bytes.per.second", "1e9").await;
        assert!(cleaner.clean_all_due(&broker, &broker.catalog(), &PurgeLimits::default(), &|| false));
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
            Cleaner::default().clean(
                &broker,
                &topic,
                topic.partition(0).unwrap(),
                &PurgeLimits::default(),
                &change_the_rules,
            )
        });
        assert!(!pass.await.unwrap().unwrap());
    }
}
