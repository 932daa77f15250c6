//! What the faults, the operator and the checks act on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kelpie_blackout::{Backup, Disk};
use kelpie_client::TopicPartition;
use kelpie_wire::{NodeId, Offset};

use crate::connections::{Connections, Leaders};
use crate::copies;
use crate::history::History;
use crate::scenario::Scenario;
use crate::world::World;

/// Far longer than the waits of a controlled shutdown.
const STOP_TIMEOUT: Duration = Duration::from_secs(40);

pub(crate) struct Simulation {
    pub(crate) scenario: Arc<Scenario>,
    pub(crate) world: World,
    pub(crate) history: Arc<History>,
    pub(crate) damage: Damage,
    /// The last backup of each node's disks.
    pub(crate) backups: BTreeMap<NodeId, Vec<Backup>>,
    leaders: Arc<Leaders>,
}

/// What the faults have done that outlasts them.
#[derive(Debug, Default)]
pub(crate) struct Damage {
    /// How often a replica has been put out of the reckoning, as by the loss of its files.
    pub(crate) losses: usize,
    /// How far each partition's folder reached on any node, just before a fault struck that node's disks.
    pub(crate) furthest_ends: BTreeMap<PathBuf, Offset>,
    /// The nodes on which files were lost or bits flipped.
    pub(crate) corrupted: BTreeSet<NodeId>,
    /// The folders that have lost a segment, each with its node.
    pub(crate) lost_segments: BTreeSet<(NodeId, PathBuf)>,
    /// Those in one of whose segments a bit has flipped.
    pub(crate) flipped_segments: BTreeSet<(NodeId, PathBuf)>,
    pub(crate) metadata: MetadataDamage,
    /// Whether power cuts are among this seed's kinds of fault.
    pub(crate) has_power_cuts: bool,
    /// The nodes whose disks have been struck, and those whose clocks have been slow by more than a commit is kept.
    pub(crate) struck: BTreeSet<NodeId>,
    pub(crate) slow_clocks: BTreeSet<NodeId>,
    /// What each `partition.metadata` held before it was struck, by node and path.
    pub(crate) topic_id_files: BTreeMap<(NodeId, PathBuf), Vec<u8>>,
    /// The partitions whose replicas have been chosen anew, which a stale copy of the metadata may not know.
    pub(crate) rearranged: BTreeSet<TopicPartition>,
}

/// Which copies of the metadata cannot be counted on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum MetadataDamage {
    #[default]
    None,
    /// This controller's, until it is seen to be a voter that has caught up.
    Passing(NodeId),
    /// This controller's, in a way that may show at any later start.
    Lasting(NodeId),
    /// Several, until the quorum is seen to be whole.
    Widespread,
}

impl Simulation {
    pub(crate) fn new(scenario: Scenario) -> Self {
        Self {
            world: World::new(&scenario),
            history: Arc::new(History::new(&scenario)),
            scenario: Arc::new(scenario),
            damage: Damage::default(),
            backups: BTreeMap::new(),
            leaders: Arc::default(),
        }
    }

    /// For a new client.
    pub(crate) fn connections(&self) -> Connections {
        Connections::new(self.scenario.brokers.clone(), Arc::clone(&self.leaders))
    }

    /// Stops nodes with SIGTERM, and waits for them to end. They stay down until the caller says otherwise.
    pub(crate) fn stop(&mut self, nodes: &[NodeId]) {
        for &node in nodes {
            self.world.host_mut(node).terminate();
            self.world.host_mut(node).keep_down();
        }
        let have_ended =
            self.world.run_until(STOP_TIMEOUT, |world| nodes.iter().all(|&it| !world.host(it).is_running()));
        assert!(have_ended, "a controlled shutdown has taken {STOP_TIMEOUT:?}");
    }

    /// Does something to a node's disks, and notes which records have lost a copy by it.
    pub(crate) fn destroy<T>(&mut self, node: NodeId, strike: impl FnOnce(&[Disk]) -> T) -> T {
        let host = self.world.host(node);
        let (before, journaled) = (copies::on_host(host), copies::in_journals(host));
        for (folder, end) in copies::log_ends(host) {
            let furthest = self.damage.furthest_ends.entry(folder).or_default();
            *furthest = end.max(*furthest);
        }
        let outcome = host.locally(|| strike(&host.disks));
        let struck = &before | &(&journaled - &copies::in_journals(host));
        self.history.destroy_copies(&(&struck - &copies::on_host(host)));
        self.damage.losses += 1;
        self.damage.struck.insert(node);
        outcome
    }
}
