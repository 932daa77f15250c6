//! Keeping one replica and the store in line, a turn at a time.
//!
//! The order is what makes a crash harmless: objects, then the manifest that names them, then the local segment goes.
//! In deleting it is the log's start, then the manifest, then the objects.

use std::ops::Range;
use std::sync::Arc;

use kelpie_log::{Log, LogConfig, Resumption, Retention, StorageError, View};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use crate::catalogue::PRODUCERS;
use crate::manifest::Manifest;
use crate::tier::blocking;
use crate::{Archive, TierError};

/// What holds for one turn.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    /// The partition's leader epoch.
    pub epoch: LeaderEpoch,
    /// How much of the metadata these terms come from.
    pub metadata_offset: Offset,
    /// For the whole log.
    pub retention: Retention,
    /// For the local part. `None` if nothing more is to be uploaded, so that it stays for as long as the rest.
    pub local_retention: Option<Retention>,
    /// The wall clock.
    pub now: Timestamp,
}

/// The only one that changes an [`Archive`]. A turn may be dropped at any point.
pub struct Keeper {
    archive: Arc<Archive>,
    replica: Arc<dyn AsRef<Log> + Send + Sync>,
    /// The epoch in which it wrote the latest manifest, if it is sure that it did.
    claimed: Option<LeaderEpoch>,
    /// The epoch in which it last read one as a follower.
    followed: Option<LeaderEpoch>,
    /// Whether the store may hold objects that no manifest names.
    has_strays: bool,
    /// Whether it has closed a segment since its last pause. Old records that keep coming would have it do nothing else.
    has_rolled: bool,
}

impl Keeper {
    /// It does nothing between its turns.
    pub fn new(archive: &Arc<Archive>, replica: Arc<dyn AsRef<Log> + Send + Sync>) -> Self {
        Self {
            archive: Arc::clone(archive),
            replica,
            claimed: None,
            followed: None,
            has_strays: true,
            has_rolled: false,
        }
    }

    /// A leader's turn, in which at most one segment is uploaded. Says whether the next should follow at once.
    pub async fn lead(&mut self, terms: Terms) -> Result<bool, TierError> {
        let outcome = self.try_lead(terms).await;
        self.noting(outcome)
    }

    /// A follower's turn, which drops the local segments that the leader has uploaded.
    pub async fn follow(&mut self, terms: Terms) -> Result<(), TierError> {
        let outcome = self.try_follow(terms).await;
        self.noting(outcome)
    }

    /// Has a follower skip what its leader no longer has on disk, and go on as if it had copied that.
    pub async fn skip(&mut self, tiered: Range<Offset>, terms: Terms, config: LogConfig) -> Result<(), TierError> {
        let manifest = self.archive.catalogue.latest().await?;
        // Only the present leader's manifest is known to match that leader's log.
        let entries = manifest.entries_from(tiered.end + -1).iter().filter(|_| manifest.leader_epoch >= terms.epoch);
        let last = { entries }.find(|entry| !entry.is_cut).ok_or(TierError::Unlisted)?;
        let runs = manifest.entries.iter().flat_map(|entry| &entry.runs).filter(|run| run.base < last.end);
        let object = self.archive.catalogue.object(last, PRODUCERS);
        let producers = self.archive.tier.store.read(&object).await?;
        let resumption = Resumption::new(tiered.start..last.end, runs.map(|run| (run.epoch, run.base)), producers);
        let resumption = resumption.ok_or_else(|| TierError::damaged(&object, "it is no snapshot of producers"))?;
        self.with_log(move |log| log.resume_after_tier(resumption, terms.epoch, &config, terms.now)).await?;
        self.archive.publish(manifest);
        Ok(())
    }

    /// A turn for a topic that is no longer tiered. A leader leaves an empty manifest, to fence earlier leaders.
    pub async fn clear(&mut self, terms: Terms, leads: bool) -> Result<(), TierError> {
        // A turn that was under way when tiering ended may have removed segments since.
        self.with_log(Log::leave_tier).await?;
        if !leads || self.claimed.take().is_none() && !self.has_strays {
            return Ok(());
        }
        self.has_strays = true;
        let mut manifest = self.latest_before(terms).await?;
        if manifest.number > 0 {
            (manifest.start, manifest.entries) = (self.view().local_start(), Vec::new());
            self.commit(manifest, terms).await?;
            self.claimed = None;
        }
        self.sweep(terms).await
    }

    async fn try_lead(&mut self, terms: Terms) -> Result<bool, TierError> {
        if self.claimed != Some(terms.epoch) {
            return self.claim(terms).await.map(|()| true);
        }
        let manifest = self.archive.manifest();
        let start = self.with_log(move |log| apply_retention(log, &manifest, terms)).await?;
        // First, or an upload that keeps failing would pile up objects. One that cannot delete must still upload.
        let tidied = self.tidy(start, terms).await;
        if self.claimed.is_none() {
            return tidied.map(|()| true);
        }
        let is_busy = self.upload_next(start, terms).await? || self.roll_once(terms).await?;
        tidied.map(|()| is_busy)
    }

    async fn tidy(&mut self, start: Offset, terms: Terms) -> Result<(), TierError> {
        let manifest = self.archive.manifest();
        let expired = &manifest.entries[..manifest.entries.len() - manifest.entries_from(start).len()];
        if !expired.is_empty() {
            let had_strays = std::mem::replace(&mut self.has_strays, true);
            self.commit(self.edit_from(start), terms).await?;
            self.archive.catalogue.delete(expired).await?;
            self.has_strays = had_strays;
        }
        self.sweep(terms).await
    }

    async fn roll_once(&mut self, terms: Terms) -> Result<bool, TierError> {
        let (manifest, had_rolled) = (self.archive.manifest(), std::mem::take(&mut self.has_rolled));
        let Some(mut retention) = terms.local_retention.filter(|_| !had_rolled) else { return Ok(false) };
        if manifest.entries.last().is_some_and(|last| last.is_cut) {
            // A new replica can begin only where an upload ends.
            retention.bytes = Some(0);
        }
        self.has_rolled = self.with_log(move |log| log.roll_expired(manifest.end(), retention, terms.now)).await?;
        Ok(self.has_rolled)
    }

    /// Says whether there was a segment to upload. `start` is the log's, as far as it would survive a crash.
    async fn upload_next(&mut self, start: Offset, terms: Terms) -> Result<bool, TierError> {
        let (view, base) = (self.view(), self.archive.uploaded().end.max(start));
        if base < view.local_start() {
            // Unless records have been deleted just now, some are in neither place.
            return if view.start() > start { Ok(true) } else { Err(self.archive.catalogue.gap_at(base)) };
        }
        let Some(segment) = view.sealed(base).filter(|_| terms.local_retention.is_some()) else { return Ok(false) };
        drop(view);
        let (mut edited, had_strays) = (self.edit_from(start), std::mem::replace(&mut self.has_strays, true));
        edited.entries.push(self.archive.upload(segment, base, terms.epoch).await?);
        self.commit(edited, terms).await?;
        self.has_strays = had_strays;
        Ok(true)
    }

    fn edit_from(&self, start: Offset) -> Manifest {
        let mut edited = Manifest::clone(&self.archive.manifest());
        edited.delete_before(start);
        edited
    }

    /// It reads the manifest afresh before it drops anything, since an unclean election may have cut that.
    async fn try_follow(&mut self, terms: Terms) -> Result<(), TierError> {
        (self.claimed, self.has_strays) = (None, true);
        let has_expired = move |log: &Log| terms.local_retention.is_some_and(|it| log.has_expired(it, terms.now));
        let is_current = self.followed == Some(terms.epoch) && gap(&self.view(), &self.archive.manifest()).is_none();
        if is_current && !self.with_log(has_expired).await {
            return Ok(());
        }
        let mut manifest = self.archive.catalogue.latest().await?;
        let offload = move |log: &Log| {
            manifest.keep_matching(log.view().epochs());
            if let Some(retention) = terms.local_retention {
                log.offload(manifest.end(), retention, terms.now)?;
                log.roll_expired(manifest.end(), retention, terms.now)?;
            }
            Ok::<_, StorageError>(manifest)
        };
        self.archive.publish(self.with_log(offload).await?);
        self.followed = Some(terms.epoch);
        gap(&self.view(), &self.archive.manifest()).map_or(Ok(()), |offset| Err(self.archive.catalogue.gap_at(offset)))
    }

    /// Writes a manifest, which fences earlier leaders and settles any write of its own that was in doubt.
    async fn claim(&mut self, terms: Terms) -> Result<(), TierError> {
        let (mut manifest, view) = (self.latest_before(terms).await?, self.view());
        if manifest.number == 0 && view.start() < view.local_start() {
            // This may be the wrong store, and should stay as it is.
            return Err(self.archive.catalogue.gap_at(view.start()));
        }
        if manifest.leader_epoch < terms.epoch {
            match manifest.keep_matching(view.epochs()) {
                Some(offset) if offset < view.local_start() => return Err(self.archive.catalogue.gap_at(offset)),
                Some(offset) => {
                    let partition = (*self.replica).as_ref().name();
                    tracing::warn!(%partition, %offset, "dropping tiered records, which this leader lacks");
                }
                None => {}
            }
            // After an unclean election, offsets that were deleted may be used again.
            let inherited = view.epochs().end_of(manifest.leader_epoch, view.end().offset());
            manifest.start = inherited.map_or(manifest.start, |end| end.offset.min(manifest.start));
        }
        self.has_strays = true;
        self.commit(manifest, terms).await
    }

    async fn latest_before(&self, terms: Terms) -> Result<Manifest, TierError> {
        Some(self.archive.catalogue.latest().await?)
            .filter(|it| it.leader_epoch <= terms.epoch)
            .ok_or(TierError::Superseded)
    }

    async fn commit(&mut self, edited: Manifest, terms: Terms) -> Result<(), TierError> {
        self.claimed = None;
        let edited = Manifest { leader_epoch: terms.epoch, metadata_offset: terms.metadata_offset, ..edited };
        self.archive.publish(self.archive.catalogue.commit(edited).await?);
        self.claimed = Some(terms.epoch);
        Ok(())
    }

    async fn sweep(&mut self, terms: Terms) -> Result<(), TierError> {
        if self.has_strays {
            self.archive.catalogue.sweep(&self.archive.manifest(), terms.epoch).await?;
            self.has_strays = false;
        }
        Ok(())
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

/// The first offset that is in neither place.
fn gap(view: &View, manifest: &Manifest) -> Option<Offset> {
    Some(manifest.end().max(view.start())).filter(|&end| end < view.local_start())
}

/// Applies both retentions to a leader's log, and gives its start, which a crash will no longer move back. Blocks.
fn apply_retention(log: &Log, manifest: &Manifest, terms: Terms) -> Result<Offset, StorageError> {
    let local_bytes = if terms.retention.bytes.is_some() { log.view().bytes_from(manifest.end())? } else { 0 };
    let start = log.delete_before(manifest.retained_start(terms.retention, local_bytes, terms.now), terms.now)?;
    log.directory().save_log_starts()?;
    terms.local_retention.map_or(Ok(()), |retention| log.offload(manifest.end(), retention, terms.now))?;
    Ok(start)
}
