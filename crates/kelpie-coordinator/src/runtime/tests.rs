//! A coordinator that counts, over a log in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kelpie_metadata::Image;
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::{DecodeError, ErrorCode, LeaderEpoch, Timestamp};
use parking_lot::Mutex;

use super::*;
use crate::{Coordinator, Entry, Now, Step, Write};

#[derive(Default)]
struct Counter(usize);

impl Counter {
    fn add(&mut self, step: &mut Step<'_, ()>) -> usize {
        step.writes.push(Write { transaction: None, entries: vec![Entry { key: "one".into(), value: None }] });
        self.0 += 1;
        self.0
    }
}

impl Coordinator for Counter {
    type Effect = ();

    fn replay(&mut self, _: &Entry, _: Option<Producer>) -> Result<(), DecodeError> {
        self.0 += 1;
        Ok(())
    }

    fn end_transaction(&mut self, _: Producer, _: TxnResult) {}

    fn begin(&mut self, _: LeaderEpoch, _: &mut Step<'_, ()>) {}

    fn next_deadline(&self) -> Option<Instant> {
        None
    }

    fn tick(&mut self, _: &mut Step<'_, ()>) {}

    fn metadata_changed(&mut self, _: &Image, _: &mut Step<'_, ()>) {}
}

#[derive(Default)]
struct Disk {
    batches: Mutex<Vec<kelpie_wire::batch::Batch>>,
    commits: AtomicUsize,
    is_failing: AtomicBool,
}

#[derive(Clone)]
struct MemoryLog(Arc<Disk>, LeaderEpoch);

impl PartialEq for MemoryLog {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

impl CoordinatorLog for MemoryLog {
    fn index(&self) -> i32 {
        0
    }

    fn epoch(&self) -> LeaderEpoch {
        self.1
    }

    fn moment(&self) -> Moment {
        let now = Now { instant: kelpie_host::clock::now(), wall: Timestamp(0), doubt: Duration::ZERO };
        Moment { now, image: Arc::default(), max_write_bytes: 1 << 20 }
    }

    async fn load<C: Coordinator + Send + 'static>(&self, mut coordinator: C) -> Option<C> {
        self.0.batches.lock().iter().for_each(|batch| replay(&mut coordinator, batch).unwrap());
        Some(coordinator)
    }

    async fn commit(&self, writes: Vec<PendingWrite>) -> Result<(), NotCommitted> {
        if self.0.is_failing.load(Relaxed) {
            return Err(NotCommitted);
        }
        self.0.commits.fetch_add(1, Relaxed);
        self.0.batches.lock().extend(pack(writes, 1 << 20, Timestamp(0)).into_iter().map(|(batch, _)| batch));
        Ok(())
    }
}

struct Counting;

impl Host for Counting {
    type Coordinator = Counter;
    type Log = MemoryLog;

    fn new_coordinator(&self) -> Counter {
        Counter::default()
    }
}

fn start() -> (Arc<Shards<Counting>>, Arc<Disk>) {
    let (shards, disk) = (Shards::new(Counting, |_, ()| {}), Arc::<Disk>::default());
    shards.follow([MemoryLog(Arc::clone(&disk), LeaderEpoch(0))]);
    (shards, disk)
}

#[tokio::test(start_paused = true)]
async fn calls_that_arrive_together_share_a_commit() {
    let (shards, disk) = start();
    let shard = shards.at(0).unwrap();
    shard.call(|_, _| ()).await.unwrap();
    let counts = tokio::join!(shard.call(Counter::add), shard.call(Counter::add), shard.call(Counter::add));
    assert_eq!((counts, disk.commits.load(Relaxed)), ((Ok(1), Ok(2), Ok(3)), 1));
}

#[tokio::test]
async fn a_call_that_runs_apart_holds_up_the_shard_and_not_the_thread() {
    let (shards, _) = start();
    let shard = shards.at(0).unwrap();
    let ((begin, begun), (release, released)) = (tokio::sync::oneshot::channel(), std::sync::mpsc::channel());
    let slow = shard.call_apart(move |counter, step| {
        begin.send(()).unwrap();
        released.recv().unwrap();
        counter.add(step)
    });
    let meanwhile = async {
        begun.await.unwrap();
        // The second runs only if the first has given the thread back.
        tokio::join!(biased; shard.call(Counter::add), async { release.send(()).unwrap() }).0
    };
    assert_eq!(tokio::join!(slow, meanwhile), (Ok(1), Ok(2)));
}

#[tokio::test(start_paused = true)]
async fn after_a_failed_write_the_state_is_loaded_again() {
    let (shards, disk) = start();
    let shard = shards.at(0).unwrap();
    assert_eq!(shard.call(Counter::add).await, Ok(1));
    disk.is_failing.store(true, Relaxed);
    assert_eq!(shard.call(Counter::add).await, Err(ErrorCode::NOT_COORDINATOR));
    disk.is_failing.store(false, Relaxed);
    while shards.at(0).unwrap().is_unloaded() {
        tokio::time::advance(Duration::from_millis(100)).await;
    }
    assert_eq!(shards.at(0).unwrap().call(Counter::add).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_shard_has_no_successor_in_a_later_tenure() {
    let (shards, disk) = start();
    let stopped = shards.at(0).unwrap();
    shards.follow([MemoryLog(disk, LeaderEpoch(1))]);
    let current = shards.at(0).unwrap();
    assert!(stopped.is_unloaded() && shards.replace(&stopped).is_none());
    assert!(Arc::ptr_eq(&shards.at(0).unwrap(), &current));
}
