//! The syncs that producers, coordinators and fetchers wait for, shared as widely as is worth it.
//!
//! While few partitions of a directory need a sync, each gets its own at once, which waits for nobody else's data. When
//! many do, one sync of the file system serves them all. Either way, those who ask while a sync is under way share the next.

use std::sync::Arc;

use kelpie_host::collections::{HashMap, HashSet};
use kelpie_host::threads::ThreadPool;
use kelpie_log::{DataDir, StorageError};
use kelpie_wire::Uuid;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Partition;

/// Syncs that run at once share the file system's journal commits.
pub(crate) const SYNC_THREADS: usize = 32;

/// A sync that has been asked for. It goes on if this is dropped, since readers are waiting for it too.
#[derive(Debug)]
pub(crate) struct SyncTicket {
    partition: Arc<Partition>,
    pool: ThreadPool,
    /// Hangs up if the sync fails.
    succeeded: oneshot::Receiver<()>,
}

/// A queue for each data directory, by its id.
#[derive(Debug, Default)]
pub(crate) struct SyncQueues(Mutex<HashMap<Uuid, Queue>>);

#[derive(Debug, Default)]
struct Queue {
    /// By the partitions' serials.
    waiting: HashMap<u64, Request>,
    /// The partitions whose own syncs are under way.
    syncing: HashSet<u64>,
    is_syncing_together: bool,
}

#[derive(Debug)]
struct Request {
    partition: Arc<Partition>,
    waiters: Vec<oneshot::Sender<()>>,
}

#[derive(Debug)]
enum Job {
    Alone(Request),
    Together(Vec<Request>),
}

impl SyncTicket {
    /// Asks for a sync of all that each partition has now. Gives their tickets in the same order.
    pub(crate) fn for_each(partitions: impl IntoIterator<Item = Arc<Partition>>, pool: &ThreadPool) -> Vec<Self> {
        let (mut tickets, mut waiters) = (Vec::new(), Vec::new());
        for partition in partitions {
            let (waiter, succeeded) = oneshot::channel();
            tickets.push(Self { partition, pool: pool.clone(), succeeded });
            waiters.push(waiter);
        }
        let Some(first) = tickets.first() else { return tickets };
        // All are queued before any is begun, so that their number decides how.
        let (mut queues, mut one_in_each) = (first.partition.queues.syncs.0.lock(), HashMap::default());
        for (Self { partition, .. }, waiter) in tickets.iter().zip(waiters) {
            let directory = partition.log().directory().id();
            queues.entry(directory).or_default().push(partition, waiter);
            one_in_each.insert(directory, partition);
        }
        drop(queues);
        one_in_each.into_values().for_each(|partition| advance(partition, pool, |_| {}));
        tickets
    }

    /// Returns once the records are on disk.
    pub(crate) async fn wait(self) -> Result<(), StorageError> {
        let Self { partition, pool, succeeded } = self;
        match succeeded.await {
            Ok(()) => Ok(()),
            // An error cannot be shared, so each waiter gets its own. A directory whose sync has failed refuses at once.
            Err(_) => pool.run(move || partition.sync()).await,
        }
    }
}

/// Changes the queue of the partition's directory, and starts the syncs that are then due.
fn advance(partition: &Partition, pool: &ThreadPool, change: impl FnOnce(&mut Queue)) {
    let directory = partition.log().directory();
    let jobs = {
        let mut queues = partition.queues.syncs.0.lock();
        let queue = queues.entry(directory.id()).or_default();
        change(queue);
        queue.take_jobs(directory.can_sync_together())
    };
    for job in jobs {
        let (directory, same_pool) = (Arc::clone(directory), pool.clone());
        pool.spawn(move || job.run(&directory, &same_pool));
    }
}

impl Queue {
    fn push(&mut self, partition: &Arc<Partition>, waiter: oneshot::Sender<()>) {
        let request = || Request { partition: Arc::clone(partition), waiters: Vec::new() };
        self.waiting.entry(partition.serial).or_insert_with(request).waiters.push(waiter);
    }

    fn take_jobs(&mut self, can_sync_together: bool) -> Vec<Job> {
        if self.is_syncing_together || self.waiting.is_empty() {
            return Vec::new();
        }
        let ready = self.waiting.keys().filter(|serial| !self.syncing.contains(serial)).count();
        if can_sync_together && self.syncing.len() + ready > SYNC_THREADS {
            self.is_syncing_together = true;
            return vec![Job::Together(std::mem::take(&mut self.waiting).into_values().collect())];
        }
        let ready = self.waiting.extract_if(|&serial, _| self.syncing.insert(serial));
        ready.map(|(_, request)| Job::Alone(request)).collect()
    }
}

impl Job {
    /// Blocks.
    fn run(self, directory: &DataDir, pool: &ThreadPool) {
        match self {
            Self::Alone(request) => {
                let partition = Arc::clone(&request.partition);
                request.answer(partition.sync().is_ok());
                advance(&partition, pool, |queue| _ = queue.syncing.remove(&partition.serial));
            }
            Self::Together(requests) => {
                let any = Arc::clone(&requests[0].partition);
                let outcomes = directory.sync_together(requests.iter().map(|request| request.partition.log()));
                for (request, is_synced) in requests.into_iter().zip(outcomes) {
                    request.partition.announce();
                    request.answer(is_synced);
                }
                advance(&any, pool, |queue| queue.is_syncing_together = false);
            }
        }
    }
}

impl Request {
    fn answer(self, is_synced: bool) {
        if is_synced {
            // A waiter may have left.
            self.waiters.into_iter().for_each(|waiter| _ = waiter.send(()));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use kelpie_log::{Append, CacheLimits, Caches, Log, LogConfig, PartitionName};
    use kelpie_wire::batch::BatchBuilder;
    use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp};
    use std::time::Duration;

    use super::*;

    const NOW: Timestamp = Timestamp(1000);

    /// Each has one record, which readers may not see until it is synced.
    fn written(disk: &kelpie_blackout::Disk, count: usize) -> Vec<Arc<Partition>> {
        let directory = DataDir::open_all(&[disk.path().to_owned()], NodeId(1), None, 0).unwrap().remove(0);
        let (caches, queues) =
            (Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 }), Arc::default());
        let config = LogConfig {
            segment_bytes: 1 << 20,
            segment_age: Duration::MAX,
            segment_age_jitter: Duration::ZERO,
            index_bytes: 1 << 20,
            index_interval_bytes: 0,
        };
        let create = |index| {
            let name = PartitionName { topic: "orders".into(), index };
            let (log, mut batch) =
                (Log::create(&directory, name, Uuid([7; 16]), &caches, NOW).unwrap(), BatchBuilder::default());
            batch.push(NOW, None, None);
            let append = Append { sync_every: Some(1), ..Append::new(LeaderEpoch(0), NOW) };
            log.append(batch.finish(), append, &config).unwrap();
            Partition::new(log, &queues)
        };
        (0..count as i32).map(create).collect()
    }

    async fn sync_all(partitions: &[Arc<Partition>]) -> Vec<Result<(), StorageError>> {
        let pool = ThreadPool::new("sync", SYNC_THREADS);
        join_all(SyncTicket::for_each(partitions.iter().cloned(), &pool).into_iter().map(SyncTicket::wait)).await
    }

    #[tokio::test]
    async fn many_partitions_share_one_sync() {
        let disk = kelpie_blackout::Disk::empty();
        let partitions = written(&disk, 2 * SYNC_THREADS);
        disk.moments();
        assert!(sync_all(&partitions).await.iter().all(Result::is_ok));
        assert!(partitions.iter().all(|partition| partition.log().peek().high_watermark().offset() == Offset(1)));
        assert_eq!(disk.moments().0.len() == 1, partitions[0].log().directory().can_sync_together());
    }

    #[tokio::test]
    async fn a_partition_that_cannot_be_synced_fails_its_own_waiters_alone() {
        for count in [2, 2 * SYNC_THREADS] {
            let disk = kelpie_blackout::Disk::empty();
            let mut partitions = written(&disk, count);
            partitions[0].delete().unwrap();
            partitions.extend_from_within(..2);
            let outcomes = sync_all(&partitions).await;
            let failed: Vec<_> = (0..outcomes.len()).filter(|&number| outcomes[number].is_err()).collect();
            assert_eq!(failed, [0, count]);
        }
    }

    #[test]
    fn a_sync_that_is_under_way_serves_nobody_who_came_after_it() {
        for count in [1, 2 * SYNC_THREADS] {
            let (disk, mut queue) = (kelpie_blackout::Disk::empty(), Queue::default());
            let partitions = written(&disk, count);
            partitions.iter().for_each(|partition| queue.push(partition, oneshot::channel().0));
            assert_eq!(queue.take_jobs(true).len(), 1);
            (0..2).for_each(|_| queue.push(&partitions[0], oneshot::channel().0));
            assert!(queue.take_jobs(true).is_empty());

            (queue.is_syncing_together, queue.syncing) = Default::default();
            assert!(matches!(&queue.take_jobs(true)[..], [Job::Alone(request)] if request.waiters.len() == 2));
        }
    }
}
