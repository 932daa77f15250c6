//! Makes batches of metadata records durable, through openraft.
//!
//! | File in `__cluster_metadata-0` | What it is |
//! |---|---|
//! | `raft/journal` | Raft's vote and log. With the snapshot, the truth. |
//! | `raft/snapshot` | Where Raft stood at the latest snapshot, and which checkpoint has its image |
//! | `<offset>-<epoch>.checkpoint` | That image, in Kafka's format |
//! | the rest | An ordinary log of the committed batches, derived from the journal |
//!
//! Our own files are in a subdirectory, because that is where Kafka ignores them.

mod derived;
mod files;
mod journal;
mod log_store;
mod network;
mod snapshot;
mod state_machine;
mod stored;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use kelpie_log::DataDir;
use kelpie_metadata::records::Record;
use kelpie_metadata::{Image, encode_batch};
use kelpie_wire::Timestamp;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::{Raft, ServerState, SnapshotPolicy};
use tokio::sync::watch;

use self::derived::DerivedLog;
use self::files::{Layout, blocking};
use self::log_store::LogStore;
use self::network::NoPeers;
use self::state_machine::StateMachine;
pub(crate) use self::types::Voter;
use self::types::{Outcome, Proposal, Types, epoch_of};
use crate::ControllerError;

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

/// This node's part in a quorum of which it is the only voter.
pub(crate) struct Quorum {
    raft: Raft<Types, StateMachine>,
    log: LogStore,
    derived: DerivedLog,
    images: watch::Receiver<Arc<Image>>,
}

impl Quorum {
    /// Returns once this node leads and has applied its own first entry, and so all earlier ones.
    pub(crate) async fn start(voter: Voter, directory: Arc<DataDir>) -> Result<Self, ControllerError> {
        let layout = Layout::new(directory);
        let (log, machine) = blocking({
            let layout = layout.clone();
            move || open(&layout)
        })
        .await?;
        let (derived, images) = (machine.derived(), machine.images());
        let raft = Raft::new(voter, Arc::new(raft_config()), NoPeers, log.clone(), machine).await;
        let quorum = Self { raft: raft.map_err(ControllerError::quorum)?, log, derived, images };
        match quorum.take_office(voter, &layout).await {
            Ok(()) => Ok(quorum),
            Err(error) => {
                quorum.shutdown().await;
                Err(error)
            }
        }
    }

    pub(crate) fn image(&self) -> Arc<Image> {
        Arc::clone(&self.images.borrow())
    }

    pub(crate) fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.clone()
    }

    /// Commits records that were decided against the present image, and returns once they are applied to it.
    /// Calls must not overlap.
    pub(crate) async fn commit(&self, records: &[Record]) -> Result<(), CommitError> {
        let term = self.leading_term().ok_or(CommitError::NotLeader)?;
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

    pub(crate) async fn failed(&self) -> ControllerError {
        let mut metrics = self.raft.metrics();
        loop {
            let state = metrics.borrow_watched().running_state.clone();
            match state {
                Ok(()) if metrics.changed().await.is_ok() => {}
                Ok(()) => return ControllerError::quorum(Fatal::<Types>::Panicked),
                Err(Fatal::Stopped) => std::future::pending().await,
                Err(fatal) => return ControllerError::quorum(fatal),
            }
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

    /// Calls an election at once, which a lone voter wins without waiting for anyone.
    async fn take_office(&self, voter: Voter, layout: &Layout) -> Result<(), ControllerError> {
        let voters = self.raft.with_raft_state(|state| state.membership_state.effective().voter_ids().collect());
        let voters: Vec<_> = voters.await.map_err(ControllerError::quorum)?;
        if voters.is_empty() {
            self.raft.initialize(BTreeSet::from([voter])).await.map_err(ControllerError::quorum)?;
        } else if voters == [voter] {
            self.raft.trigger().elect(false).await.map_err(ControllerError::quorum)?;
        } else {
            let Voter { node_id, directory_id } = voter;
            return Err(ControllerError::NotTheVoter { path: layout.root(), node_id, directory_id });
        }

        let settled = self.raft.wait(None);
        let settled =
            settled.metrics(|metrics| metrics.running_state.is_err() || leading_term(metrics).is_some(), "lead");
        settled.await.map_err(ControllerError::quorum)?.running_state.map_err(ControllerError::quorum)?;

        // Damage to the journal's last frame looks like a torn write. The derived log tells the two apart, and to go
        // on without a committed topic would have the broker delete its records.
        if self.derived.end_offset().await > Some(self.image().end_offset()) {
            return Err(ControllerError::LostCommits { path: layout.root() });
        }
        Ok(())
    }

    fn leading_term(&self) -> Option<u64> {
        leading_term(&self.raft.metrics().borrow_watched())
    }
}

/// The term in which this node may decide: it leads, and has applied an entry of that term.
fn leading_term(metrics: &openraft::RaftMetrics<Types>) -> Option<u64> {
    let term = metrics.last_applied?.leader_id.term;
    (metrics.running_state.is_ok() && metrics.state == ServerState::Leader && term == metrics.current_term)
        .then_some(term)
}

fn open(layout: &Layout) -> Result<(LogStore, StateMachine), ControllerError> {
    let log = LogStore::open(layout)?;
    let snapshot = snapshot::load(layout)?;
    if log.last_purged() > snapshot.as_ref().and_then(|snapshot| snapshot.meta.last_log_id) {
        return Err(ControllerError::Missing { path: layout.snapshot() });
    }
    Ok((log, StateMachine::new(layout.clone(), snapshot)))
}

fn raft_config() -> openraft::Config {
    openraft::Config {
        // A lone voter has nobody to watch or to reassure, so it needs no timers.
        enable_tick: false,
        enable_heartbeat: false,
        // A new term begins with an entry, whose commit replays the log. Resuming the old term would add none.
        enable_leader_restore: Some(false),
        // Offered after every entry. The state machine declines until one is worth its cost.
        snapshot_policy: SnapshotPolicy::LogsSinceLast(1),
        max_in_snapshot_log_to_keep: 0,
        purge_batch_size: 1,
        ..openraft::Config::default()
    }
}

fn now() -> Timestamp {
    Timestamp(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64))
}
