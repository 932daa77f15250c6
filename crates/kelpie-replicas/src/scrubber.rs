//! Looking for damage in the logs that are in use: slowly in all of them, and at once where a read has failed.
//!
//! A failed read is only a suspicion. It may pass, or be the fault of what a client once stored, and every replica would
//! have that. Only a batch that fails its check, here or in a reader, has a replica [copied again](Partition::condemn).

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use kelpie_host::threads::ThreadPool;
use kelpie_wire::Offset;
use tokio::time::sleep;

use crate::{Partition, ReplicaManager};

/// What a step counts as at least, so that many small segments take their time too.
const MIN_STEP_BYTES: u64 = 64 << 10;
/// For suspects, which somebody is waiting for. It is a limit only so that a client cannot keep the disk busy.
const URGENT_BYTES_PER_SECOND: u64 = 128 << 20;

/// Checks a broker's logs.
#[derive(Debug)]
pub struct Scrubber {
    replicas: Arc<ReplicaManager>,
    /// A thread for the patrol, and one for suspects.
    pool: ThreadPool,
}

impl Scrubber {
    /// Checks them until it is dropped.
    pub async fn run(replicas: Arc<ReplicaManager>) {
        let scrubber = Self { replicas, pool: ThreadPool::new("scrub", 2) };
        let patrol = scrubber.replicas.settings().scrub_bytes_per_second.map(|rate| scrubber.patrol(rate));
        tokio::join!(scrubber.investigate(), OptionFuture::from(patrol));
    }

    async fn patrol(&self, bytes_per_second: u64) {
        let mut delay = self.replicas.settings().initial_task_delay;
        loop {
            // What is appended from here on has just been checked, and is left to the next round.
            let round: Vec<_> = (self.replicas.catalog().partitions())
                .filter(|(_, partition)| partition.log().peek().size() > 0)
                .map(|(_, partition)| (Arc::downgrade(partition), partition.log().peek().end().offset()))
                .collect();
            sleep(std::mem::take(&mut delay)).await;
            for (partition, end) in round {
                let mut offset = Offset(0);
                while let Some(partition) =
                    partition.upgrade().filter(|it| offset < end.min(it.log().peek().end().offset()))
                {
                    offset = self.check(&partition, offset, bytes_per_second).await;
                }
            }
            sleep(self.replicas.settings().scrub_interval).await;
        }
    }

    async fn investigate(&self) {
        loop {
            let (partition, offset) = self.replicas.queues.suspects.next().await;
            self.check(&partition, offset, URGENT_BYTES_PER_SECOND).await;
        }
    }

    /// Checks the segment that holds `offset`, and gives where it ends.
    async fn check(&self, partition: &Partition, offset: Offset, bytes_per_second: u64) -> Offset {
        let (mut scrub, mut is_reported) = (partition.log().view().scrub(offset), false);
        while !scrub.is_done() && !partition.is_deleted() {
            let checked;
            (checked, scrub) = self.pool.run(move || (scrub.step(), scrub)).await;
            if let Err(error) = &checked
                && error.is_damage()
                && !std::mem::replace(&mut is_reported, true)
            {
                partition.condemn(error);
            }
            let bytes = checked.unwrap_or(0).max(MIN_STEP_BYTES);
            sleep(Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64)).await;
        }
        scrub.end()
    }
}
