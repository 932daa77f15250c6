//! Applies committed entries to the image, publishes it, and takes snapshots of it.
//!
//! The image lives in memory. A restart loads the last snapshot, and Raft applies the entries after it again.

use std::io;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use kelpie_metadata::{Image, ReplayError};
use kelpie_settings::ClusterSettings;
use kelpie_wire::batch::Batch;
use kelpie_wire::{LeaderEpoch, Offset};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::StoredMembershipOf;
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::derived::DerivedLog;
use super::files::{Layout, blocking};
use super::snapshot::{self, Contents, Snapshot};
use super::types::{Entry, LogId, Outcome, Proposal, SnapshotMeta, Types, epoch_of};

/// A snapshot is taken once a restart would have this many records and entries to apply again, or as many as the
/// image has partitions if that is more. So neither replaying nor snapshotting costs much more than the other.
const MIN_BACKLOG: usize = 2_000;

pub(super) struct StateMachine {
    applied: Snapshot,
    /// The records and entries applied since a snapshot was last tried, and how many call for the next.
    backlog: usize,
    max_backlog: usize,
    /// The same in bytes.
    backlog_bytes: usize,
    max_backlog_bytes: usize,
    store: SnapshotStore,
    derived: DerivedLog,
    images: watch::Sender<Arc<Image>>,
}

/// The snapshot on disk, and a copy that shares most of its memory with the image.
#[derive(Clone)]
pub(super) struct SnapshotStore {
    layout: Layout,
    saved: Arc<Mutex<Option<Snapshot>>>,
}

/// Saves the state of one moment.
pub(super) struct SnapshotBuilder {
    snapshot: Snapshot,
    store: SnapshotStore,
}

impl StateMachine {
    /// Opens the derived log, so it blocks.
    pub(super) fn new(layout: Layout, settings: &ClusterSettings, saved: Option<Snapshot>) -> Self {
        let empty = || Snapshot { meta: SnapshotMeta::default(), snapshot: Contents::default() };
        let applied = saved.clone().unwrap_or_else(empty);
        let image = &applied.snapshot.image;
        Self {
            backlog: 0,
            max_backlog: max_backlog(image),
            backlog_bytes: 0,
            max_backlog_bytes: settings.snapshot_bytes,
            derived: DerivedLog::open(layout.clone(), settings, image.end_offset()),
            images: watch::Sender::new(Arc::clone(image)),
            store: SnapshotStore { layout, saved: Arc::new(Mutex::new(saved)) },
            applied,
        }
    }

    pub(super) fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.subscribe()
    }

    pub(super) fn derived(&self) -> DerivedLog {
        self.derived.clone()
    }

    pub(super) fn snapshots(&self) -> SnapshotStore {
        self.store.clone()
    }

    /// Gives the entry's batch, if it took effect.
    fn apply_entry(&mut self, entry: Entry) -> Result<Option<Batch>, ReplayError> {
        let batch = replay(&mut self.applied, entry)?;
        self.backlog += 1 + batch.as_ref().map_or(0, |batch| batch.header.record_count as usize);
        self.backlog_bytes += batch.as_ref().map_or(0, |batch| batch.header.size);
        Ok(batch)
    }

    fn publish(&self) {
        self.images.send_replace(Arc::clone(&self.applied.snapshot.image));
    }
}

/// Takes a snapshot one entry further. Gives the entry's batch, if it took effect.
pub(super) fn replay(applied: &mut Snapshot, Entry { log_id, payload }: Entry) -> Result<Option<Batch>, ReplayError> {
    applied.meta.last_log_id = Some(log_id);
    match payload {
        // A node can lose the leadership and regain it between deciding and proposing. What it decided then is about an
        // image that other leaders may have changed since.
        EntryPayload::Normal(Proposal(batch)) if batch.header.leader_epoch == epoch_of(log_id.leader_id.term) => {
            applied.snapshot.replay(&batch)?;
            return Ok(Some(batch));
        }
        EntryPayload::Membership(membership) => {
            applied.meta.last_membership = StoredMembership::new(Some(log_id), membership);
        }
        EntryPayload::Normal(_) | EntryPayload::Blank => {}
    }
    Ok(None)
}

fn max_backlog(image: &Image) -> usize {
    image.topics().map(|topic| topic.partitions.len()).sum::<usize>().max(MIN_BACKLOG)
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Contents;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        Ok((self.applied.meta.last_log_id, self.applied.meta.last_membership.clone()))
    }

    async fn apply<Entries>(&mut self, mut entries: Entries) -> io::Result<()>
    where
        Entries: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let (mut batches, mut replies) = (Vec::new(), Vec::new());
        while let Some((entry, responder)) = entries.try_next().await? {
            let batch = self.apply_entry(entry).map_err(io::Error::other)?;
            let outcome = if batch.is_some() { Outcome::Applied } else { Outcome::Void };
            replies.extend(responder.map(|responder| (responder, outcome)));
            batches.extend(batch);
        }
        if !batches.is_empty() {
            self.derived.append(batches).await;
            self.publish();
        }
        for (responder, outcome) in replies {
            responder.send(outcome);
        }
        Ok(())
    }

    /// To openraft a builder's error is fatal. So a snapshot that can wait is saved here, and declined if that fails.
    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<SnapshotBuilder> {
        if !force {
            if self.backlog < self.max_backlog && self.backlog_bytes < self.max_backlog_bytes {
                return None;
            }
            // After a failure too, or a full disk would be offered a checkpoint with every entry.
            (self.backlog, self.backlog_bytes, self.max_backlog) = (0, 0, max_backlog(&self.applied.snapshot.image));
            let saved = self.store.save(&self.applied).await;
            saved.inspect_err(|error| tracing::warn!(%error, "a metadata snapshot will be taken later")).ok()?;
            self.derived.trim(self.applied.snapshot.image.end_offset()).await;
        }
        Some(self.get_snapshot_builder().await)
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        SnapshotBuilder { snapshot: self.applied.clone(), store: self.store.clone() }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, contents: Contents) -> io::Result<()> {
        let snapshot = Snapshot { meta: meta.clone(), snapshot: contents };
        self.store.save(&snapshot).await?;
        self.derived.trim(snapshot.snapshot.image.end_offset()).await;
        (self.applied, self.backlog, self.backlog_bytes) = (snapshot, 0, 0);
        self.publish();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.store.saved.lock().clone())
    }
}

impl SnapshotStore {
    /// Where the latest snapshot ends, and the epoch there.
    pub(super) fn latest(&self) -> Option<(Offset, LeaderEpoch)> {
        self.saved.lock().as_ref().map(|saved| (saved.snapshot.image.end_offset(), saved.snapshot.last_epoch))
    }

    /// Does nothing if this snapshot or a later one is saved already.
    async fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        if self.saved.lock().as_ref().is_some_and(|saved| saved.meta.last_log_id >= snapshot.meta.last_log_id) {
            return Ok(());
        }
        let (layout, snapshot) = (self.layout.clone(), snapshot.clone());
        let saved = blocking(move || snapshot::save(&layout, &snapshot).map(|()| snapshot)).await?;
        *self.saved.lock() = Some(saved);
        Ok(())
    }
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Contents;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.store.save(&self.snapshot).await?;
        Ok(self.snapshot.clone())
    }
}
