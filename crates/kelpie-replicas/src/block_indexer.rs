//! Keeping the logs' [block indexes](kelpie_log::blocks), off the write path.
//!
//! A leader's new records are indexed from its [notes](kelpie_log::blocks::Notes), or else while they are still in the page
//! cache. Older ones wait until a search has missed their index, so an upgrade or a lost file causes no reading that nobody
//! gains from. A follower indexes nothing until it leads.

use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::ThreadPool;
use kelpie_log::Backlog;
use tokio::time::sleep;

use crate::ReplicaManager;

/// How long appends gather before they are indexed.
const DELAY: Duration = Duration::from_millis(250);
/// The limit for what has to be read from the disk.
const COLD_BYTES_PER_SECOND: f64 = (64 << 20) as f64;

/// Indexes a broker's logs.
#[derive(Debug)]
pub struct BlockIndexer {
    replicas: Arc<ReplicaManager>,
    /// A thread for new records, and one for old ones.
    pool: ThreadPool,
}

impl BlockIndexer {
    /// Indexes them until it is dropped.
    pub async fn run(replicas: Arc<ReplicaManager>) {
        let indexer = Self { replicas, pool: ThreadPool::background("block-index", 2) };
        tokio::join!(indexer.keep_up(), indexer.catch_up());
    }

    async fn keep_up(&self) {
        let queue = &self.replicas.queues.grown;
        loop {
            queue.wait().await;
            sleep(DELAY).await;
            let mut grown = queue.take_all();
            grown.retain(|(partition, _)| partition.await_growth());
            while !grown.is_empty() {
                let step_each = move || {
                    grown.retain_mut(|(partition, from)| {
                        partition.index_blocks(*from, Backlog::Skip).map(|step| *from = step.next).is_some()
                    });
                    grown
                };
                grown = self.pool.run(step_each).await;
            }
        }
    }

    async fn catch_up(&self) {
        let queue = &self.replicas.queues.unindexed;
        loop {
            queue.wait().await;
            for (partition, from) in queue.take_all() {
                let (step, partition) =
                    self.pool.run(move || (partition.index_blocks(from, Backlog::Read), partition)).await;
                if let Some(step) = step {
                    queue.push(&partition, step.next);
                    drop(partition);
                    sleep(Duration::from_secs_f64(step.cold_bytes as f64 / COLD_BYTES_PER_SECOND)).await;
                }
            }
        }
    }
}
