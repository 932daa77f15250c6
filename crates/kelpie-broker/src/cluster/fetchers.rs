//! Which partitions this broker copies from which leader, and the thread that it keeps for each leader.

use std::io;
use std::sync::Arc;

use kelpie_client::Address;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::EventLoop;
use kelpie_wire::{LeaderEpoch, NodeId};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::fetcher::Fetcher;
use super::session::Key;
use crate::broker::Broker;
use crate::replicas::{Catalog, Following, HostedTopic, Partition};

/// What is to be copied from one leader.
#[derive(Debug, Default)]
pub(super) struct Assignment {
    pub(super) address: Option<Address>,
    pub(super) partitions: HashMap<Key, Source>,
}

impl Assignment {
    /// Whether a fetch for `before` would leave out anything of this.
    pub(super) fn adds_to(&self, before: &Self) -> bool {
        let is_new =
            |(key, source): (&Key, &Source)| before.partitions.get(key).is_none_or(|old| !old.is_same_as(source));
        !std::ptr::eq(self, before) && (self.address != before.address || self.partitions.iter().any(is_new))
    }
}

#[derive(Debug, Clone)]
pub(super) struct Source {
    pub(super) topic: Arc<HostedTopic>,
    pub(super) partition: Arc<Partition>,
    pub(super) epoch: LeaderEpoch,
    /// The bytes a second, if it is catching up under a throttle.
    pub(super) rate: Option<u64>,
}

impl Source {
    pub(super) fn following(&self) -> Following<'_> {
        Following { partition: &self.partition, rules: &self.topic.rules, epoch: self.epoch }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.partition.serial, self.epoch, self.rate) == (other.partition.serial, other.epoch, other.rate)
    }
}

/// A broker's fetchers, by their leaders. One ends when its sender is dropped.
#[derive(Debug, Default)]
pub(crate) struct Fetchers(Mutex<HashMap<NodeId, Running>>);

type Running = (watch::Sender<Arc<Assignment>>, (JoinHandle<()>, EventLoop));

impl Fetchers {
    /// Gives each fetcher the partitions that its leader now has, and starts those that are missing.
    pub(crate) fn follow(&self, broker: &Arc<Broker>, catalog: &Catalog) -> io::Result<()> {
        let mut assignments = HashMap::<NodeId, Assignment>::default();
        for (topic, index, state) in catalog.states().filter(|(topic, index, _)| !topic.is_offline(*index as usize)) {
            if let Some((leader, partition)) =
                state.leader.filter(|&leader| leader != catalog.node).zip(topic.partition(index))
            {
                let is_throttled = topic.rules.is_throttled_as_follower(index) && !state.isr.contains(&catalog.node);
                let (partition, rate) = (Arc::clone(partition), catalog.follower_rate.filter(|_| is_throttled));
                let source = Source { topic: Arc::clone(topic), partition, epoch: state.leader_epoch, rate };
                assignments.entry(leader).or_default().partitions.insert((topic.metadata.id, index), source);
            }
        }
        let mut fetchers = self.0.lock();
        // One that has panicked is replaced.
        fetchers.retain(|_, (_, (task, _))| !task.is_finished());
        for (leader, (sender, _)) in fetchers.iter().filter(|(leader, _)| !assignments.contains_key(leader)) {
            sender.send_replace(Arc::new(Assignment {
                address: broker.address_of(&catalog.image, *leader),
                ..Assignment::default()
            }));
        }
        for (leader, assignment) in assignments {
            let assignment = Arc::new(Assignment { address: broker.address_of(&catalog.image, leader), ..assignment });
            match fetchers.get(&leader) {
                Some((sender, _)) => drop(sender.send_replace(assignment)),
                None => {
                    let (sender, receiver) = watch::channel(assignment);
                    let thread = EventLoop::start(format!("follow-{leader}"))?;
                    let task = thread.spawner().spawn(Fetcher::new(broker, leader).run(receiver));
                    fetchers.insert(leader, (sender, (task, thread)));
                }
            }
        }
        Ok(())
    }

    /// Returns once nothing more is being appended. Blocks.
    pub(crate) fn stop(&self) {
        let threads: Vec<_> = self.0.lock().drain().map(|(_, (_running, thread))| thread).collect();
        threads.into_iter().for_each(|(_, thread)| thread.stop());
    }
}
