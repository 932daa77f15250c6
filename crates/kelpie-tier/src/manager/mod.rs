//! Keeping one replica and the store in line, a round at a time.
//!
//! The order is what makes a crash harmless: objects, then the manifest that names them, then the local segment goes.
//! In deleting it is the log's start, then the manifest, then the objects.

mod claim;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::blocking;
use kelpie_log::{Log, LogConfig, Resumption, Retention, StorageError, View};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use crate::catalogue::PRODUCERS;
use crate::manifest::RemoteManifest;
use crate::retry::UPLOAD_RETRY_TIMEOUT;
use crate::{Archive, TierError};

/// What holds for one round.
#[derive(Debug, Clone, Copy)]
pub struct TierParams {
    /// The partition's leader epoch.
    pub epoch: LeaderEpoch,
    /// How much of the metadata these parameters come from.
    pub metadata_offset: Offset,
    /// Where the log went on when an operator last agreed to the loss of what it lacked.
    pub recovered_to: Option<Offset>,
    /// The leader epoch that began with that agreement. Only its leader may skip to there.
    pub recovered_in: Option<LeaderEpoch>,
    /// How the log is cut into segments.
    pub config: LogConfig,
    /// For the whole log.
    pub retention: Retention,
    /// For the local part. `None` if nothing more is to be uploaded, so that it stays for as long as the rest.
    pub local_retention: Option<Retention>,
    /// The wall clock.
    pub now: Timestamp,
}

/// The only one that changes an [`Archive`]. A round may be dropped at any point.
pub struct TierManager {
    archive: Arc<Archive>,
    replica: Arc<dyn AsRef<Log> + Send + Sync>,
    /// The epoch in which it wrote the latest manifest, if it is sure that it did.
    claimed: Option<LeaderEpoch>,
    /// The epoch in which it last read one as a follower.
    followed: Option<LeaderEpoch>,
    /// Whether the store may hold objects that no manifest names.
    has_strays: bool,
    /// The names of old manifests that it has yet to delete.
    replaced: Vec<String>,
    /// Whether it has closed a segment since its last pause. Old records that keep coming would have it do nothing else.
    has_rolled: bool,
    /// Whether the log has been found to agree with the store since it was opened. From then on, epochs tell.
    has_matched: bool,
    /// See [`Self::take_adoption`].
    adopted: Option<Offset>,
}

impl TierManager {
    /// It does nothing between its rounds.
    pub fn new(archive: &Arc<Archive>, replica: Arc<dyn AsRef<Log> + Send + Sync>) -> Self {
        Self {
            archive: Arc::clone(archive),
            replica,
            claimed: None,
            followed: None,
            has_strays: true,
            replaced: Vec::new(),
            has_rolled: false,
            has_matched: false,
            adopted: None,
        }
    }

    /// A leader's round, in which at most one segment is uploaded. Says whether the next should follow at once.
    pub async fn lead(&mut self, params: TierParams) -> Result<bool, TierError> {
        let outcome = self.try_lead(params).await;
        self.noting(outcome)
    }

    /// A follower's round, which drops the local segments that the leader has uploaded.
    pub async fn follow(&mut self, params: TierParams) -> Result<(), TierError> {
        let outcome = self.try_follow(params).await;
        self.noting(outcome)
    }

    /// Has a follower skip what its leader no longer has on disk, and go on as if it had copied that.
    pub async fn skip(&mut self, tiered: Range<Offset>, params: TierParams) -> Result<(), TierError> {
        let manifest = self.archive.catalogue.latest().await?;
        // Only the present leader's manifest is known to match that leader's log.
        let entries = manifest.entries_from(tiered.end + -1).iter().filter(|_| manifest.leader_epoch >= params.epoch);
        let last = { entries }.find(|entry| !entry.is_cut).ok_or(TierError::Unlisted)?;
        let object = self.archive.catalogue.object(last, PRODUCERS);
        let producers = self.archive.tier.store.read(&object).await?;
        let resumption = Resumption::new(tiered.start..last.end, manifest.epoch_starts(last.end), producers);
        let resumption = resumption.ok_or_else(|| TierError::damaged(&object, "it is no snapshot of producers"))?;
        // A leader that has lost its history cannot tell a follower where theirs parted.
        let shared = manifest.parting(self.view().epochs()).unwrap_or(last.end);
        self.with_log(move |log| log.resume_after_tier(resumption, shared, params.epoch, &params.config, params.now))
            .await?;
        self.archive.publish(manifest);
        Ok(())
    }

    /// A round for a topic that is no longer tiered. A leader leaves an empty manifest, to fence earlier leaders.
    pub async fn clear(&mut self, params: TierParams, leads: bool) -> Result<(), TierError> {
        self.archive.set_ahead(false);
        // A round that was under way when tiering ended may have removed segments since.
        self.with_log(Log::leave_tier).await?;
        if !leads || self.claimed.take().is_none() && !self.has_strays {
            return Ok(());
        }
        self.has_strays = true;
        let mut manifest = self.archive.catalogue.latest().await?;
        if manifest.leader_epoch > params.epoch || manifest.metadata_offset > params.metadata_offset {
            // Its writer may have seen tiering turned on again.
            return Err(TierError::Superseded);
        }
        if manifest.number > 0 {
            (manifest.start, manifest.entries) = (self.view().local_start(), Vec::new());
            self.commit(manifest, params).await?;
            self.claimed = None;
        }
        self.sweep(params).await
    }

    /// A round for a topic that is not tiered, and whose settings do not allow it to delete what the store has of it.
    /// They may be from a backup.
    pub async fn spare(&mut self) -> Result<(), TierError> {
        let outcome = self.try_spare().await;
        self.noting(outcome)
    }

    /// Where the log has been made to go on from, if it has adopted what the store has since the last call.
    pub fn take_adoption(&mut self) -> Option<Offset> {
        self.adopted.take()
    }

    async fn try_spare(&mut self) -> Result<(), TierError> {
        if self.claimed.take().is_some() || self.has_strays {
            self.has_strays = true;
            if !self.archive.catalogue.latest().await?.entries.is_empty() {
                return Err(TierError::NotTiered);
            }
            self.with_log(Log::leave_tier).await?;
            self.has_strays = false;
        }
        Ok(())
    }

    async fn try_lead(&mut self, params: TierParams) -> Result<bool, TierError> {
        if self.claimed != Some(params.epoch) {
            return self.claim(params).await.map(|()| true);
        }
        let manifest = self.archive.manifest();
        let start = self.with_log(move |log| apply_retention(log, &manifest, params)).await?;
        // First, or an upload that keeps failing would pile up objects. One that cannot delete must still upload.
        let tidied = self.tidy(start, params).await;
        if self.claimed.is_none() {
            return tidied.map(|()| true);
        }
        self.offload(params).await?;
        let is_busy = self.upload_next(start, params).await? || self.roll_once(params).await?;
        tidied.map(|()| is_busy)
    }

    async fn tidy(&mut self, start: Offset, params: TierParams) -> Result<(), TierError> {
        let manifest = self.archive.manifest();
        let expired = &manifest.entries[..manifest.entries.len() - manifest.entries_from(start).len()];
        if !expired.is_empty() {
            let had_strays = std::mem::replace(&mut self.has_strays, true);
            self.commit(self.edit_from(start), params).await?;
            self.archive.catalogue.delete(expired).await?;
            self.has_strays = had_strays;
        }
        // A manifest that lacks some of the log may be an old one, and the objects that it does not name the only copy.
        if gap(&self.view(), &self.archive.manifest()).is_some() { Ok(()) } else { self.sweep(params).await }
    }

    async fn offload(&self, params: TierParams) -> Result<(), TierError> {
        let (Some(retention), uploaded) = (params.local_retention, self.archive.uploaded().end) else { return Ok(()) };
        if self.with_log(move |log| log.can_offload(uploaded, retention, params.now)).await {
            // The store may have gone since the upload.
            self.archive.tier.store.identify().await?;
            self.with_log(move |log| log.offload(uploaded, retention, params.now)).await?;
        }
        Ok(())
    }

    async fn roll_once(&mut self, params: TierParams) -> Result<bool, TierError> {
        let (manifest, had_rolled) = (self.archive.manifest(), std::mem::take(&mut self.has_rolled));
        let Some(mut retention) = params.local_retention.filter(|_| !had_rolled) else { return Ok(false) };
        if manifest.entries.last().is_some_and(|last| last.is_cut) {
            // A new replica can begin only where an upload ends.
            retention.bytes = Some(0);
        }
        self.has_rolled = self.with_log(move |log| log.roll_expired(manifest.end(), retention, params.now)).await?;
        Ok(self.has_rolled)
    }

    /// Says whether there was a segment to upload. `start` is the log's, as far as it would survive a crash.
    async fn upload_next(&mut self, start: Offset, params: TierParams) -> Result<bool, TierError> {
        let (view, base) = (self.view(), self.archive.uploaded().end.max(start));
        if base < view.local_start() {
            // Unless records have been deleted just now, some are neither in the log nor in the store.
            return if view.start() > start { Ok(true) } else { Err(self.archive.catalogue.gap_at(base)) };
        }
        let Some(segment) = view.sealed(base).filter(|_| params.local_retention.is_some()) else { return Ok(false) };
        drop(view);
        let (mut edited, had_strays) = (self.edit_from(start), std::mem::replace(&mut self.has_strays, true));
        edited.entries.push(self.archive.upload(segment, base, params.epoch).await?);
        self.commit_within(UPLOAD_RETRY_TIMEOUT, edited, params).await?;
        self.has_strays = had_strays;
        Ok(true)
    }

    fn edit_from(&self, start: Offset) -> RemoteManifest {
        let mut edited = RemoteManifest::clone(&self.archive.manifest());
        edited.delete_before(start);
        edited
    }

    /// It reads the manifest afresh before it drops anything, since a leader of an earlier release may have cut that.
    async fn try_follow(&mut self, params: TierParams) -> Result<(), TierError> {
        (self.claimed, self.has_strays) = (None, true);
        self.archive.set_ahead(false);
        let has_expired = move |log: &Log| params.local_retention.is_some_and(|it| log.has_expired(it, params.now));
        let is_current = self.followed == Some(params.epoch) && gap(&self.view(), &self.archive.manifest()).is_none();
        let has_expired = self.with_log(has_expired).await;
        if is_current && !has_expired {
            return Ok(());
        }
        let mut manifest = self.archive.catalogue.latest().await?;
        manifest.keep_matching(self.view().epochs());
        if has_expired && !self.has_matched {
            match self.ends_alike(&manifest).await? {
                Some(false) => return Err(self.fork(manifest, self.view().local_start())),
                alike => self.has_matched = alike.is_some(),
            }
        }
        let offload = move |log: &Log| {
            manifest.keep_matching(log.view().epochs());
            if let Some(retention) = params.local_retention.filter(|_| has_expired) {
                log.offload(manifest.end(), retention, params.now)?;
                log.roll_expired(manifest.end(), retention, params.now)?;
            }
            Ok::<_, StorageError>(manifest)
        };
        self.archive.publish(self.with_log(offload).await?);
        self.followed = Some(params.epoch);
        gap(&self.view(), &self.archive.manifest()).map_or(Ok(()), |offset| Err(self.archive.catalogue.gap_at(offset)))
    }

    async fn commit(&mut self, edited: RemoteManifest, params: TierParams) -> Result<(), TierError> {
        self.commit_within(Duration::ZERO, edited, params).await
    }

    /// If a try that failed has written the manifest after all, the next fails for good, and a new claim finds it.
    async fn commit_within(
        &mut self,
        timeout: Duration,
        edited: RemoteManifest,
        params: TierParams,
    ) -> Result<(), TierError> {
        self.claimed = None;
        let edited = RemoteManifest { leader_epoch: params.epoch, metadata_offset: params.metadata_offset, ..edited };
        let (manifest, replaced) =
            self.archive.retry(timeout, || self.archive.catalogue.commit(edited.clone())).await?;
        self.archive.publish(manifest);
        (self.claimed, self.replaced) = (Some(params.epoch), replaced);
        if let Err(error) = self.delete_replaced().await {
            tracing::debug!(%error, "an old manifest stays until the next sweep");
        }
        Ok(())
    }

    async fn delete_replaced(&mut self) -> Result<(), TierError> {
        self.archive.catalogue.delete_manifests(self.replaced.clone()).await.map(|()| self.replaced.clear())
    }

    async fn sweep(&mut self, params: TierParams) -> Result<(), TierError> {
        if self.has_strays {
            self.archive.catalogue.sweep(&self.archive.manifest(), params.epoch).await?;
            self.has_strays = false;
        }
        self.delete_replaced().await
    }

    fn noting<T>(&self, outcome: Result<T, TierError>) -> Result<T, TierError> {
        self.archive.note_failure(outcome.as_ref().err().cloned());
        outcome
    }

    fn view(&self) -> Arc<View> {
        (*self.replica).as_ref().view()
    }

    async fn with_log<T: Send + 'static>(&self, work: impl FnOnce(&Log) -> T + Send + 'static) -> T {
        let replica = Arc::clone(&self.replica);
        blocking(move || work((*replica).as_ref())).await
    }
}

/// The first offset that is neither in the log nor in the store.
fn gap(view: &View, manifest: &RemoteManifest) -> Option<Offset> {
    Some(manifest.end().max(view.start())).filter(|&end| end < view.local_start())
}

/// Applies the whole log's retention to a leader's log, and gives its start, which a crash will no longer move back. Blocks.
fn apply_retention(log: &Log, manifest: &RemoteManifest, params: TierParams) -> Result<Offset, StorageError> {
    let local_bytes = if params.retention.bytes.is_some() { log.view().bytes_from(manifest.end())? } else { 0 };
    let start = log.delete_before(manifest.retained_start(params.retention, local_bytes, params.now), params.now)?;
    log.directory().save_log_starts()?;
    Ok(start)
}
