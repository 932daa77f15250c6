//! Choosing which logs to compact. One is compacted at a time, which is what bounds the memory for keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use kelpie_log::{Compaction, LogConfig, StorageError};
use parking_lot::Mutex;

use crate::broker::Broker;
use crate::clock;
use crate::replicas::{Catalog, Partition};

/// How long a log is skipped after a pass over it fails. The cause, such as a full disk, may pass.
const RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Debug, Default)]
pub(crate) struct Cleaner {
    /// When each partition's last pass failed, by its serial number.
    failures: Mutex<HashMap<u64, Instant>>,
}

/// Stops the pass that is under way when the cleaner's task is dropped.
#[derive(Default)]
struct Cancellation(Arc<AtomicBool>);

impl Drop for Cancellation {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(crate) async fn run(broker: Arc<Broker>) {
    let cancellation = Cancellation::default();
    loop {
        let (cleaning, cancelled) = (Arc::clone(&broker), Arc::clone(&cancellation.0));
        let round = move || cleaning.cleaner.clean_all_due(&cleaning.replicas.catalog(), &cancelled);
        if !broker.lanes.cleaner.run(round).await {
            tokio::time::sleep(broker.settings.cleaner_backoff).await;
        }
    }
}

impl Cleaner {
    /// How many partitions could not be compacted when that was last tried.
    pub(crate) fn uncleanable(&self) -> usize {
        self.failures.lock().len()
    }

    /// Compacts the logs that are due, dirtiest first. Blocks, and says whether any has changed.
    fn clean_all_due(&self, catalog: &Catalog, cancelled: &AtomicBool) -> bool {
        let mut failed_before = self.failures.lock().clone();
        let (mut due, mut failures, mut has_changed) = (Vec::new(), HashMap::default(), false);
        for topic in catalog.topics() {
            let Some(compaction) = &topic.rules.compaction else { continue };
            for partition in topic.partitions().filter(|partition| !partition.log().directory().is_offline()) {
                match failed_before.remove_entry(&partition.serial).filter(|(_, failed)| failed.elapsed() < RETRY_AFTER)
                {
                    Some(recent) => failures.extend([recent]),
                    None => due.extend(
                        partition
                            .log()
                            .compaction_due(compaction, clock::now())
                            .map(|dirt| (dirt, partition, compaction, &topic.rules.log)),
                    ),
                }
            }
        }
        due.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
        for (_, partition, compaction, config) in due.into_iter().take_while(|_| !cancelled.load(Ordering::Relaxed)) {
            match clean(partition, compaction, config, cancelled) {
                Ok(changed) => has_changed |= changed,
                Err(StorageError::Closed) => {}
                Err(error) => {
                    tracing::error!(partition = %partition.log().name(), %error, "cannot compact the partition; skipping it for now");
                    failures.insert(partition.serial, Instant::now());
                }
            }
        }
        *self.failures.lock() = failures;
        has_changed
    }
}

/// Says whether the log has shrunk.
fn clean(
    partition: &Partition,
    compaction: &Compaction,
    config: &LogConfig,
    cancelled: &AtomicBool,
) -> Result<bool, StorageError> {
    let size_before = partition.log().peek().size();
    partition.log().compact(compaction, config, clock::now(), cancelled)?;
    Ok(partition.log().peek().size() < size_before)
}
