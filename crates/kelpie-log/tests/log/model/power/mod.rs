//! Power cuts at every step of a log's life.
//!
//! After each step, every moment of it is given some power cuts, and a node is started on what each leaves. Now and
//! then the history itself goes on from such a moment, after a cut or after a crash of the process alone. So a start is
//! cut too, and so is what an earlier process left unsynced.

mod node;
mod promise;
mod steps;

use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;
use kelpie_blackout::{Disk, Moment};
use kelpie_wire::{LeaderEpoch, Timestamp};
use node::Node;
use promise::Promise;

const STEPS: usize = 50;
const CUTS_PER_MOMENT: usize = 2;

/// What is done to the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    /// Appends, retention, tiering, and the deletion of records and of the topic.
    Leader,
    /// Appends, compaction, and the deletion of records.
    Compacted,
    /// Copies, truncations, and a high watermark that waits.
    Follower,
}

struct History {
    random: Rng,
    life: Life,
    /// Whether every write is synced and segments are longer, so that most writes go through the journal.
    is_journaled: bool,
    node: Node,
    promise: Promise,
    epoch: LeaderEpoch,
    now: Timestamp,
    /// For the report of a failure.
    story: Vec<String>,
}

pub(super) fn run(seed: u64, life: Life) {
    let promise = Promise::new(1);
    let node = Node::start(Disk::empty(), promise.topic_id, life);
    let (random, epoch, now) = (Rng::with_seed(seed), LeaderEpoch(0), Timestamp(1000));
    let mut history =
        History { random, life, is_journaled: seed % 2 == 1, node, promise, epoch, now, story: Vec::new() };
    history.take_role();
    let mut meanwhile = history.promise.clone();
    for _ in 0..STEPS {
        let (moments, last) = history.node.disk.moments();
        let mut moments: Vec<_> = moments.into_iter().map(|moment| (moment, meanwhile.clone())).collect();
        moments.push((last, history.promise.clone()));
        let repeated = moments.iter().flat_map(|moment| [moment; CUTS_PER_MOMENT]);
        repeated.for_each(|(moment, promise)| history.try_cut(moment, promise));

        // A step with many syncs is the more likely to be the last.
        meanwhile = match moments.into_iter().nth(history.random.usize(..16)) {
            Some((moment, promise)) => history.crash(&moment, promise),
            None => history.step(),
        };
    }
}

impl History {
    fn try_cut(&mut self, moment: &Moment, promise: &Promise) {
        let left = moment.cut_power(&mut self.random);
        self.reporting(&left, || {
            let node = Node::start(Disk::unwatched(&left), promise.topic_id, self.life);
            promise.check(&node);
            node.check_that_it_goes_on(self.epoch);
        });
    }

    /// Goes on from `moment`, and gives what was promised during the start.
    fn crash(&mut self, moment: &Moment, promise: Promise) -> Promise {
        let left = if self.random.bool() { moment.cut_power(&mut self.random) } else { moment.clone() };
        self.story.push(format!("go on from {left}"));
        let (node, found) = self.reporting(&left, || {
            let node = Node::start(Disk::watched(&left), promise.topic_id, self.life);
            let found = promise.check(&node);
            (node, found)
        });
        (self.node, self.promise) = (node, found);
        self.take_role();
        promise
    }

    fn reporting<T>(&self, moment: &Moment, check: impl FnOnce() -> T) -> T {
        let outcome = panic::catch_unwind(AssertUnwindSafe(check));
        outcome.unwrap_or_else(|_| panic!("after these steps:\n{}\n\nthat was {moment}", self.story.join("\n")))
    }
}
