//! Which partitions this broker copies from which leader, and the threads that it keeps for each leader.

mod assignment;
mod fetcher;
mod session;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::ReplicationThrottle;
use kelpie_host::threads::{EventLoop, blocking};
use kelpie_wire::{NodeId, Uuid};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::assignment::{Assignment, Followed};
use self::fetcher::Fetcher;
use crate::catalog::Changed;
use crate::cluster::{Membership, address_of};
use crate::{Catalog, ReplicaManager};

/// How soon a thread that could not be started is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// A leader, and which of the `num.replica.fetchers` for it.
type FetcherId = (NodeId, usize);

/// A broker's replica fetchers.
pub struct Fetchers {
    replicas: Arc<ReplicaManager>,
    membership: Arc<Membership>,
    /// Shared by all of them.
    throttle: Arc<ReplicationThrottle>,
    running: Mutex<BTreeMap<FetcherId, Running>>,
}

struct Running {
    assignment: watch::Sender<Arc<Assignment>>,
    task: JoinHandle<()>,
    thread: EventLoop,
}

impl Fetchers {
    /// None runs until [`Self::run`] does.
    pub fn new(replicas: Arc<ReplicaManager>, membership: Arc<Membership>) -> Arc<Self> {
        Arc::new(Self { replicas, membership, throttle: Arc::default(), running: Mutex::default() })
    }

    /// Keeps each fetcher's partitions in step with the catalog, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let (mut watch, mut assignments) = (self.replicas.catalogs.watch(), BTreeMap::new());
        let mut count = self.replicas.in_force().replica_fetchers;
        loop {
            let (catalog, mut changed) = watch.take();
            if std::mem::replace(&mut count, catalog.in_force.replica_fetchers) != count {
                // The partitions change hands within their epochs, so only this keeps two from appending to one log.
                let this = Arc::clone(&self);
                blocking(move || this.stop()).await;
                (assignments, changed) = (BTreeMap::new(), Changed::Everything);
            }
            self.throttle.set_rate(catalog.follower_rate);
            reassign(&mut assignments, &catalog, &changed);
            let started = self.hand_out(&assignments, &catalog);
            // It would keep the logs of deleted topics open.
            drop(catalog);
            let failure = started.inspect_err(|error| tracing::error!(%error, "cannot follow a leader")).err();
            // Either way, it is time to look again.
            let _ = timeout(failure.map_or(Duration::MAX, |_| RETRY_INTERVAL), watch.changed()).await;
        }
    }

    /// Returns once nothing more is being appended. Blocks.
    pub fn stop(&self) {
        std::mem::take(&mut *self.running.lock()).into_values().for_each(|running| running.thread.stop());
    }

    /// Gives each fetcher its assignment, and starts those that are missing.
    fn hand_out(&self, assignments: &BTreeMap<FetcherId, Assignment>, catalog: &Catalog) -> io::Result<()> {
        let mut running = self.running.lock();
        // One that has panicked is replaced.
        running.retain(|_, running| !running.task.is_finished());
        for (&(leader, number), assignment) in assignments {
            let address = address_of(self.replicas.settings(), &catalog.image, leader);
            let assignment = Arc::new(Assignment { address, ..assignment.clone() });
            if let Some(running) = running.get(&(leader, number)) {
                running.assignment.send_replace(assignment);
            } else if !assignment.partitions.is_empty() {
                let thread = EventLoop::start(format!("follow-{leader}-{number}"))?;
                let (assignment, updates) = watch::channel(assignment);
                let fetcher = Fetcher::new(&self.replicas, &self.membership, &self.throttle, leader);
                let task = thread.spawner().spawn(fetcher.run(updates));
                running.insert((leader, number), Running { assignment, task, thread });
            }
        }
        Ok(())
    }
}

/// Puts the partitions of the topics that have changed with their present leaders.
fn reassign(assignments: &mut BTreeMap<FetcherId, Assignment>, catalog: &Catalog, changed: &Changed) {
    for assignment in assignments.values_mut() {
        match changed {
            Changed::Everything => assignment.partitions.clear(),
            Changed::Topics(ids) => ids.iter().for_each(|&id| assignment.remove_topic(id)),
        }
    }
    for (topic, index, state) in catalog.states_among(changed) {
        if let Some(leader) = state.leader.filter(|&leader| leader != catalog.node)
            && let Some(partition) = topic.partition(index).filter(|_| !topic.is_offline(index as usize))
        {
            let is_throttled = topic.rules.is_throttled_as_follower(index) && !state.isr.contains(&catalog.node);
            let followed = Followed {
                topic: Arc::clone(topic),
                partition: Arc::clone(partition),
                epoch: state.leader_epoch,
                rate: catalog.follower_rate.filter(|_| is_throttled),
            };
            let key = (topic.metadata.id, index);
            let fetcher = (leader, fetcher_of(key, catalog.in_force.replica_fetchers));
            assignments.entry(fetcher).or_default().partitions.insert(key, followed);
        }
    }
}

/// A leader tends to have every nth partition of a topic, so the index is mixed, and not just divided.
fn fetcher_of((topic_id, index): (Uuid, i32), count: usize) -> usize {
    let mixed = (u128::from_be_bytes(topic_id.0) as u64).wrapping_add(index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (((mixed >> 32) * count as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_partitions_of_one_leader_are_shared_among_its_fetchers() {
        for (brokers, count) in (1..=6).flat_map(|brokers| (1..=4).map(move |count| (brokers, count))) {
            let mut loads = vec![0; count];
            (0..120).for_each(|turn| loads[fetcher_of((Uuid([7; 16]), turn * brokers), count)] += 1);
            assert!(loads.iter().all(|&load| load >= 90 / count), "{brokers} brokers: {loads:?}");
        }
    }
}
