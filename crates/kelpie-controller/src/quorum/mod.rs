//! Makes batches of metadata records durable, through openraft.
//!
//! | File in `__cluster_metadata-0` | What it is |
//! |---|---|
//! | `raft/journal` | Raft's vote and log. With the snapshot, the truth. |
//! | `raft/snapshot` | Where Raft stood at the latest snapshot, and which checkpoint has its image |
//! | `raft/birth` | What tells the directory from [a copy of it](restored) |
//! | `<offset>-<epoch>.checkpoint` | That image, in Kafka's format |
//! | the rest | An ordinary log of the committed batches, derived from the journal |
//!
//! Our own files are in a subdirectory, because that is where Kafka ignores them.

mod active_controller;
mod derived;
mod enrolment;
mod files;
mod import;
mod journal;
mod log_store;
mod network;
#[cfg(test)]
mod power_cuts;
mod protocol;
mod receive;
mod refounding;
mod releases;
mod restored;
mod snapshot;
mod state_machine;
mod stored;
mod takeover;
#[cfg(test)]
mod tests;
mod types;
mod voters;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use kelpie_host::threads::spawn_blocking;
use kelpie_host::{fs, random};
use kelpie_log::{DataDir, View};
use kelpie_metadata::records::Record;
use kelpie_metadata::{Image, encode_batch};
use kelpie_security::Security;
use kelpie_settings::{Address, ClusterSettings, Settings};
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, Str, Timestamp};
use openraft::async_runtime::WatchReceiver;
use openraft::{Raft, SnapshotPolicy};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};
use tokio::time;

pub use self::active_controller::ActiveController;
pub(crate) use self::active_controller::Member;
use self::derived::DerivedLog;
use self::files::Layout;
pub(crate) use self::files::blocking;
use self::log_store::LogStore;
use self::network::Network;
pub(crate) use self::protocol::RaftRequest;
pub use self::refounding::Refounding;
use self::state_machine::{SnapshotStore, StateMachine};
pub(crate) use self::takeover::Takeover;
pub(crate) use self::types::Voter;
use self::types::{LogId, Metrics, Outcome, Proposal, Types, epoch_of};
pub(crate) use self::voters::Applying;
use crate::ControllerError;
use crate::refusal::Refusal;

/// Room in the journal that new partitions may not take, so that they cannot use up what it takes to free a full disk.
const SPARE_BYTES: usize = 32 << 10;

/// Why a batch is not committed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CommitError {
    #[error("this node is not the active controller")]
    NotLeader,
    #[error("there is no room to record the change: {0}")]
    NoRoom(ControllerError),
}

impl From<CommitError> for Refusal {
    fn from(error: CommitError) -> Self {
        let code = match error {
            CommitError::NotLeader => ErrorCode::NOT_CONTROLLER,
            CommitError::NoRoom(_) => ErrorCode::KAFKA_STORAGE_ERROR,
        };
        Self::new(code, error)
    }
}

/// This node's part in the quorum.
pub(crate) struct Quorum {
    voter: Voter,
    /// Where the others reach it, unless it has no listener.
    address: Option<Address>,
    settings: Arc<Settings>,
    raft: Raft<Types, StateMachine>,
    network: Network,
    layout: Layout,
    log: LogStore,
    derived: DerivedLog,
    snapshots: SnapshotStore,
    images: watch::Receiver<Arc<Image>>,
    active_controller: watch::Sender<ActiveController>,
    /// Held throughout a change of the voters.
    voter_change_lock: Arc<Mutex<()>>,
    pub(crate) has_enrolled: AtomicBool,
    /// Tells it from a controller that runs on a copy of its directory.
    incarnation: i64,
    /// The last entry that it may have forgotten. Not known at first if its directory [is a copy](restored).
    floor: OnceLock<Option<LogId>>,
    /// Whether it started with [Kafka's log set aside](import), and so must not help to found an empty quorum.
    has_set_aside: bool,
    runtime: Handle,
}

impl Quorum {
    /// A sole voter returns once it leads, and so has applied all that was committed. Any other returns at once.
    pub(crate) async fn start(
        settings: &Arc<Settings>,
        security: &Security,
        directory: &Arc<DataDir>,
        advertised: Option<&Address>,
    ) -> Result<Arc<Self>, ControllerError> {
        let layout = Layout::new(Arc::clone(directory));
        let voter = Voter { node_id: settings.node_id, directory_id: directory.id() };
        let network = Network::new(settings, security, directory);
        let address = advertised.map(|advertised| network.address_of(voter, advertised));
        let ((log, machine), is_copy, has_set_aside) = blocking({
            let (layout, settings) = (layout.clone(), Arc::clone(settings));
            move || Ok((open(&layout, &settings.cluster)?, restored::is_copy(&layout), fs::exists(layout.set_aside())))
        })
        .await?;
        let (derived, snapshots, images) = (machine.derived(), machine.snapshots(), machine.images());
        let raft = Raft::new(voter, Arc::new(raft_config(&settings.cluster)), network.clone(), log.clone(), machine);
        let quorum = Arc::new(Self {
            voter,
            address,
            raft: raft.await.map_err(ControllerError::quorum)?,
            settings: Arc::clone(settings),
            network,
            layout,
            log,
            derived,
            snapshots,
            images,
            active_controller: watch::Sender::default(),
            voter_change_lock: Arc::default(),
            has_enrolled: AtomicBool::new(false),
            incarnation: random::rng().i64(1..),
            floor: if is_copy { OnceLock::new() } else { OnceLock::from(None) },
            has_set_aside,
            runtime: Handle::current(),
        });
        match quorum.elect_self_if_alone().await {
            Ok(()) => Ok(quorum),
            Err(error) => {
                quorum.shutdown().await;
                Err(error)
            }
        }
    }

    /// Takes part in the quorum, until that fails or [`Self::shutdown`] ends it.
    pub(crate) async fn run(self: Arc<Self>) -> Result<(), ControllerError> {
        let enrolment = async {
            match &self.address {
                Some(address) if !self.settings.cluster.is_alone(self.voter.node_id) => self.enrol(address).await?,
                _ => {}
            }
            self.has_enrolled.store(true, Ordering::Release);
            self.discard_kafkas_log().await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = self.watch_leadership() => outcome,
            failure = enrolment => failure,
            Err(failure) = self.catch_up_if_copied() => Err(failure),
            never = self.derived.keep_trying() => match never {},
        }
    }

    pub(crate) fn image(&self) -> Arc<Image> {
        Arc::clone(&self.images.borrow())
    }

    pub(crate) fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.clone()
    }

    pub(crate) fn active_controller(&self) -> watch::Receiver<ActiveController> {
        self.active_controller.subscribe()
    }

    /// The committed batches as a log.
    pub(crate) fn views(&self) -> watch::Receiver<Option<Arc<View>>> {
        self.derived.views()
    }

    /// Where the latest snapshot ends, and the epoch there.
    pub(crate) fn snapshot(&self) -> Option<(Offset, LeaderEpoch)> {
        self.snapshots.latest()
    }

    pub(crate) fn checkpoint_path(&self, end_offset: Offset, epoch: LeaderEpoch) -> PathBuf {
        self.layout.checkpoint(end_offset, epoch)
    }

    pub(crate) fn cluster_id(&self) -> &Str {
        &self.network.cluster_id
    }

    /// Refuses a request that names another cluster.
    pub(crate) fn check_cluster(&self, named: Option<&Str>) -> Result<(), Refusal> {
        self.network.check_cluster(named)
    }

    /// The term in which this node may decide now. Take it before the image that is decided against.
    pub(crate) fn term(&self) -> Result<u64, CommitError> {
        self.leading_term(&self.raft.metrics().borrow_watched()).ok_or(CommitError::NotLeader)
    }

    /// Commits records that were decided against the present image in `term`, and returns once they are applied to it.
    /// Calls must not overlap.
    pub(crate) async fn commit(&self, records: &[Record], term: u64) -> Result<(), CommitError> {
        if records.is_empty() {
            return Ok(());
        }
        let batch = encode_batch(records, self.image().end_offset(), epoch_of(term), now());
        // To openraft a failed append is fatal, so a full disk has to be found out first.
        let adds_partitions = records.iter().any(|record| matches!(record, Record::Partition(_)));
        let spare_bytes = if adds_partitions { SPARE_BYTES } else { 0 };
        self.log.make_room(batch.header.size + spare_bytes).await.map_err(CommitError::NoRoom)?;
        match self.raft.client_write(Proposal(batch)).await.map(|written| written.data) {
            Ok(Outcome::Applied) => Ok(()),
            Ok(Outcome::Void) | Err(_) => Err(CommitError::NotLeader),
        }
    }

    /// If this node leads, has another take over, which spares the cluster an election timeout.
    pub(crate) async fn hand_over(&self) {
        let metrics = self.metrics();
        let others = metrics.replication.iter().flatten().filter(|&(&voter, _)| voter != self.voter);
        let able = others.filter(|&(&voter, _)| {
            self.is_in_touch(&metrics, voter) && metrics.membership_config.voter_ids().any(|other| other == voter)
        });
        let successor = able.max_by_key(|&(_, matched)| matched).filter(|_| self.leading_term(&metrics).is_some());
        if let Some((&successor, _)) = successor
            && self.raft.trigger().transfer_leader(successor).await.is_ok()
        {
            let (mut active_controller, timeout) = (self.active_controller(), self.settings.cluster.election_timeout);
            let has_passed = |active_controller: &ActiveController| {
                active_controller.leader.as_ref().is_some_and(|(id, _)| *id != self.voter.node_id)
            };
            // If that does not work, there is an election.
            let _ = time::timeout(timeout, active_controller.wait_for(has_passed)).await;
        }
    }

    pub(crate) async fn shutdown(&self) {
        // A snapshot may be under way after the last reply. An empty request to the state machine waits for it.
        let _ = self.raft.with_state_machine(|_| Box::pin(async {})).await;
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "the quorum did not stop cleanly");
        }
        self.derived.close().await;
    }

    /// Removes what was set aside, once the quorum's metadata has arrived in its place.
    async fn discard_kafkas_log(&self) {
        if self.has_set_aside && self.images().wait_for(|image| image.last_offset().is_some()).await.is_ok() {
            let layout = self.layout.clone();
            let _ = spawn_blocking(move || import::discard(&layout)).await;
        }
    }

    /// A sole voter calls an election at once, which it wins without waiting for anyone.
    async fn elect_self_if_alone(&self) -> Result<(), ControllerError> {
        let voters = self.raft.with_raft_state(|state| state.membership_state.effective().voter_ids().collect());
        let voters: Vec<_> = voters.await.map_err(ControllerError::quorum)?;
        let (Voter { node_id, directory_id }, path) = (self.voter, self.layout.root());
        let is_alone = self.settings.cluster.is_alone(node_id);
        if voters == [self.voter] && !self.may_have_been_joined() {
            self.raft.trigger().elect(false).await.map_err(ControllerError::quorum)?;
        } else if is_alone && voters.is_empty() {
            let founder = BTreeMap::from([(self.voter, self.address.clone().unwrap_or_default())]);
            self.raft.initialize(founder).await.map_err(ControllerError::quorum)?;
        } else if is_alone && !voters.contains(&self.voter) {
            return Err(ControllerError::NotAVoter { path, node_id, directory_id });
        } else if self.address.is_none() {
            return Err(ControllerError::NoListener { path, voters: voters.len() });
        } else {
            self.warn_if_listed_alone();
            return Ok(());
        }

        let settled = self.raft.wait(None);
        let settled =
            settled.metrics(|metrics| metrics.running_state.is_err() || self.leading_term(metrics).is_some(), "lead");
        let metrics = settled.await.map_err(ControllerError::quorum)?;
        self.publish_leadership(&metrics);
        metrics.running_state.map_err(ControllerError::quorum)
    }

    /// For a node that is one of several voters.
    fn warn_if_listed_alone(&self) {
        if self.settings.cluster.is_alone(self.voter.node_id) {
            tracing::warn!(
                "the settings name no other controller, so with a new disk this node would start a new cluster"
            );
        }
    }

    fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }
}

fn open(layout: &Layout, settings: &ClusterSettings) -> Result<(LogStore, StateMachine), ControllerError> {
    let log = LogStore::open(layout)?;
    let snapshot = snapshot::load(layout)?;
    if log.last_purged() > snapshot.as_ref().and_then(|snapshot| snapshot.meta.last_log_id) {
        return Err(ControllerError::Missing { path: layout.snapshot() });
    }
    let machine = StateMachine::new(layout.clone(), settings, snapshot);
    // Damage to the journal's last frame looks like a torn write. The derived log tells the two apart, and to go on
    // without a committed topic would have the broker delete its records.
    let kept = log.end_offset_at(u64::MAX).max(Some(machine.images().borrow().end_offset()));
    if machine.derived().end_offset() > kept {
        return Err(ControllerError::LostCommits { path: layout.root() });
    }
    Ok((log, machine))
}

fn raft_config(settings: &ClusterSettings) -> openraft::Config {
    let millis = |duration: Duration| duration.as_millis() as u64;
    openraft::Config {
        // A follower waits out the longer of these, which is its leader's lease, and then a random time between them.
        election_timeout_min: millis(settings.election_timeout / 2),
        election_timeout_max: millis(settings.election_timeout),
        heartbeat_interval: millis(settings.election_timeout / 4),
        // Turned on once there are others.
        enable_tick: false,
        // Or a voter that was cut off would depose the leader on its return.
        enable_pre_vote: Some(true),
        // A voter whose disk went back in time is brought up to date, where it would otherwise stop the leader.
        allow_log_reversion: Some(true),
        // A new term begins with an entry, whose commit replays the log. Resuming the old term would add none.
        enable_leader_restore: Some(false),
        max_payload_entries: 32,
        // Offered after every entry. The state machine declines until one is worth its cost.
        snapshot_policy: SnapshotPolicy::LogsSinceLast(1),
        max_in_snapshot_log_to_keep: 0,
        purge_batch_size: 1,
        ..openraft::Config::default()
    }
}

pub(crate) fn now() -> Timestamp {
    Timestamp(
        kelpie_host::clock::wall().duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64),
    )
}
