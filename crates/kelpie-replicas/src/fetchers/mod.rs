//! Which partitions this broker copies from which leader, and the thread that it keeps for each leader.

mod assignment;
mod fetcher;
mod session;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::ReplicationThrottle;
use kelpie_host::threads::EventLoop;
use kelpie_wire::NodeId;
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

/// A broker's replica fetchers.
pub struct Fetchers {
    replicas: Arc<ReplicaManager>,
    membership: Arc<Membership>,
    /// Shared by all of them.
    throttle: Arc<ReplicationThrottle>,
    /// By their leaders.
    running: Mutex<BTreeMap<NodeId, Running>>,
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
        loop {
            let (catalog, changed) = watch.take();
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
    fn hand_out(&self, assignments: &BTreeMap<NodeId, Assignment>, catalog: &Catalog) -> io::Result<()> {
        let mut running = self.running.lock();
        // One that has panicked is replaced.
        running.retain(|_, running| !running.task.is_finished());
        for (&leader, assignment) in assignments {
            let address = address_of(self.replicas.settings(), &catalog.image, leader);
            let assignment = Arc::new(Assignment { address, ..assignment.clone() });
            if let Some(running) = running.get(&leader) {
                running.assignment.send_replace(assignment);
            } else if !assignment.partitions.is_empty() {
                let thread = EventLoop::start(format!("follow-{leader}"))?;
                let (assignment, updates) = watch::channel(assignment);
                let fetcher = Fetcher::new(&self.replicas, &self.membership, &self.throttle, leader);
                let task = thread.spawner().spawn(fetcher.run(updates));
                running.insert(leader, Running { assignment, task, thread });
            }
        }
        Ok(())
    }
}

/// Puts the partitions of the topics that have changed with their present leaders.
fn reassign(assignments: &mut BTreeMap<NodeId, Assignment>, catalog: &Catalog, changed: &Changed) {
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
            assignments.entry(leader).or_default().partitions.insert((topic.metadata.id, index), followed);
        }
    }
}
