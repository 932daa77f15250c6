//! The syncs that producers, coordinators and fetchers wait for, shared as widely as is worth it.
//!
//! A sync first goes to its directory's journal, which serves all that have little to sync with one write. Any other needs
//! its segment synced. While few do, each gets its own sync at once, which waits for nobody else's data. When many do, one
//! sync of the file system serves them all. Either way, those who ask while a sync is under way share the next.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use kelpie_host::collections::{HashMap, HashSet};
use kelpie_host::threads::ThreadPool;
use kelpie_log::{DataDir, StorageError};
use kelpie_wire::Uuid;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Partition, WorkQueues};

/// How many segments are synced each by itself, at once. They share the file system's own commits.
const MAX_ALONE: usize = 32;
/// For each directory. Beside those, one thread writes the journal, one retires it, and one syncs the file system.
pub(crate) const SYNC_THREADS: usize = MAX_ALONE + 3;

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
    for_journal: Requests,
    is_journaling: bool,
    is_retiring: bool,
    /// Those whose segments must be synced.
    waiting: Requests,
    /// The partitions whose own syncs are under way.
    syncing: HashSet<u64>,
    is_syncing_together: bool,
}

/// By the partitions' serials.
#[derive(Debug, Default)]
struct Requests(HashMap<u64, Request>);

#[derive(Debug)]
struct Request {
    partition: Arc<Partition>,
    waiters: Vec<oneshot::Sender<()>>,
}

#[derive(Debug)]
enum Job {
    Journal(Vec<Request>),
    Retire,
    Alone(Request),
    Together(Vec<Request>),
}

/// Runs one directory's jobs.
#[derive(Debug, Clone)]
struct Syncer {
    queues: Arc<WorkQueues>,
    directory: Arc<DataDir>,
    pool: ThreadPool,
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
            let directory = partition.log().directory();
            let queue = queues.entry(directory.id()).or_default();
            let requests = if directory.has_journal() { &mut queue.for_journal } else { &mut queue.waiting };
            requests.push(Request { partition: Arc::clone(partition), waiters: vec![waiter] });
            one_in_each.insert(directory.id(), partition);
        }
        drop(queues);
        one_in_each.into_values().for_each(|partition| Syncer::of(partition, pool).advance(|_| {}));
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

impl Requests {
    fn push(&mut self, request: Request) {
        match self.0.entry(request.partition.serial) {
            Entry::Occupied(earlier) => earlier.into_mut().waiters.extend(request.waiters),
            Entry::Vacant(place) => _ = place.insert(request),
        }
    }

    fn take(&mut self) -> Vec<Request> {
        self.0.drain().map(|(_, request)| request).collect()
    }
}

impl Queue {
    /// A job for the journal comes last.
    fn take_jobs(&mut self, directory: &DataDir) -> Vec<Job> {
        let mut jobs = self.take_segment_jobs(directory.can_sync_together());
        if directory.has_journal_to_retire() && !std::mem::replace(&mut self.is_retiring, true) {
            jobs.push(Job::Retire);
        }
        if !self.for_journal.0.is_empty() && !std::mem::replace(&mut self.is_journaling, true) {
            jobs.push(Job::Journal(self.for_journal.take()));
        }
        jobs
    }

    fn take_segment_jobs(&mut self, can_sync_together: bool) -> Vec<Job> {
        if self.is_syncing_together || self.waiting.0.is_empty() {
            return Vec::new();
        }
        let ready = self.waiting.0.keys().filter(|serial| !self.syncing.contains(serial)).count();
        if can_sync_together && self.syncing.len() + ready > MAX_ALONE {
            self.is_syncing_together = true;
            return vec![Job::Together(self.waiting.take())];
        }
        let room = MAX_ALONE - self.syncing.len();
        let ready = self.waiting.0.extract_if(|&serial, _| self.syncing.insert(serial));
        ready.take(room).map(|(_, request)| Job::Alone(request)).collect()
    }
}

impl Syncer {
    fn of(partition: &Partition, pool: &ThreadPool) -> Self {
        let (queues, directory) = (Arc::clone(&partition.queues), Arc::clone(partition.log().directory()));
        Self { queues, directory, pool: pool.clone() }
    }

    /// Changes the queue, and starts the jobs that are then due.
    fn advance(&self, change: impl FnOnce(&mut Queue)) {
        self.jobs_after(change).into_iter().for_each(|job| self.start(job));
    }

    fn jobs_after(&self, change: impl FnOnce(&mut Queue)) -> Vec<Job> {
        let mut queues = self.queues.syncs.0.lock();
        let queue = queues.entry(self.directory.id()).or_default();
        change(queue);
        queue.take_jobs(&self.directory)
    }

    fn start(&self, job: Job) {
        let syncer = self.clone();
        self.pool.spawn(move || {
            // One thread goes from one job to the next, which spares each the waking of another.
            let mut jobs = syncer.run(job);
            while let Some(next) = jobs.pop() {
                jobs.into_iter().for_each(|other| syncer.start(other));
                jobs = syncer.run(next);
            }
        });
    }

    /// Blocks, and gives the jobs that are due afterwards.
    fn run(&self, job: Job) -> Vec<Job> {
        match job {
            Job::Journal(requests) => {
                let failed = self.journal(requests);
                self.jobs_after(|queue| {
                    failed.into_iter().for_each(|request| queue.waiting.push(request));
                    queue.is_journaling = false;
                })
            }
            Job::Retire => {
                // A failure is logged by the background round, which tries again.
                let _ = self.directory.retire_journal();
                let mut queues = self.queues.syncs.0.lock();
                queues.entry(self.directory.id()).or_default().is_retiring = false;
                Vec::new()
            }
            Job::Alone(request) => {
                let (serial, is_synced) = (request.partition.serial, request.partition.sync().is_ok());
                request.answer(is_synced);
                self.jobs_after(|queue| _ = queue.syncing.remove(&serial))
            }
            Job::Together(requests) => {
                let outcomes = self.directory.sync_together(requests.iter().map(|request| request.partition.log()));
                for (request, is_synced) in requests.into_iter().zip(outcomes) {
                    request.partition.announce();
                    request.answer(is_synced);
                }
                self.jobs_after(|queue| queue.is_syncing_together = false)
            }
        }
    }

    /// Answers those that the journal serves, and gives those that it took and then failed.
    fn journal(&self, requests: Vec<Request>) -> Vec<Request> {
        let partitions = Vec::from_iter(requests.iter().map(|request| Arc::clone(&request.partition)));
        let mut requests = Vec::from_iter(requests.into_iter().map(Some));
        let logs = Vec::from_iter(partitions.iter().map(|partition| partition.log()));
        let outcomes = self.directory.sync_in_journal(&logs, |declined| {
            let declined = declined.iter().filter_map(|&number| requests[number].take());
            self.advance(|queue| declined.for_each(|request| queue.waiting.push(request)));
        });
        let mut failed = Vec::new();
        for (request, is_synced) in requests.into_iter().zip(outcomes) {
            match request {
                Some(request) if is_synced => {
                    request.partition.announce();
                    request.answer(true);
                }
                request => failed.extend(request),
            }
        }
        failed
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
        let create = |index| {
            let name = PartitionName { topic: "orders".into(), index };
            Partition::new(Log::create(&directory, name, Uuid([7; 16]), &caches, NOW).unwrap(), &queues)
        };
        (0..count as i32).map(create).inspect(|partition| write(partition, 0)).collect()
    }

    fn write(partition: &Partition, bytes: usize) {
        let config = LogConfig {
            segment_bytes: 1 << 30,
            segment_age: Duration::MAX,
            segment_age_jitter: Duration::ZERO,
            index_bytes: 1 << 20,
            index_interval_bytes: 0,
        };
        let mut batch = BatchBuilder::default();
        batch.push(NOW, None, Some(&vec![0; bytes]));
        let append = Append { sync_every: Some(1), ..Append::new(LeaderEpoch(0), NOW) };
        partition.log().append(batch.finish(), append, &config).unwrap();
    }

    fn request(partition: &Arc<Partition>) -> Request {
        Request { partition: Arc::clone(partition), waiters: vec![oneshot::channel().0] }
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
    async fn small_writes_share_a_sync_of_the_journal_and_a_large_one_gets_its_own() {
        let disk = kelpie_blackout::Disk::empty();
        let partitions = written(&disk, 5);
        partitions[0].log().directory().enable_journal(1 << 20);
        let syncs_for = async |sizes: [usize; 5]| {
            partitions.iter().zip(sizes).for_each(|(partition, bytes)| write(partition, bytes));
            disk.moments();
            assert!(sync_all(&partitions).await.iter().all(Result::is_ok));
            assert!(partitions.iter().map(|it| it.log().view()).all(|view| view.high_watermark() == view.end()));
            disk.moments().0.len()
        };
        for _ in 0..3 {
            syncs_for([1; 5]).await;
        }
        assert_eq!(syncs_for([1; 5]).await, 1);
        assert_eq!(syncs_for([1, 1, 1 << 20, 1, 1]).await, 2);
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
            partitions.iter().for_each(|partition| queue.waiting.push(request(partition)));
            assert_eq!(queue.take_segment_jobs(true).len(), 1);
            (0..2).for_each(|_| queue.waiting.push(request(&partitions[0])));
            assert!(queue.take_segment_jobs(true).is_empty());

            (queue.is_syncing_together, queue.syncing) = Default::default();
            assert!(matches!(&queue.take_segment_jobs(true)[..], [Job::Alone(request)] if request.waiters.len() == 2));
        }
    }
}
