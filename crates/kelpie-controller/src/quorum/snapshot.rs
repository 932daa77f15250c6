//! A snapshot on disk: a checkpoint in Kafka's format, and a [`SnapshotManifest`] that names it.
//!
//! The manifest is renamed into place last, so until then the previous snapshot is whole and is the one that counts.

use std::sync::Arc;

use kelpie_host::fs;
use kelpie_metadata::{Image, ReplayError};
use kelpie_wire::batch::Batch;
use kelpie_wire::{Bytes, LeaderEpoch, Timestamp};
use openraft::StoredMembership;
use openraft::type_config::alias::SnapshotOf;

use super::files::{Layout, read_if_present};
use super::stored::{self, SnapshotManifest};
use super::types::{SnapshotMeta, Types};
use crate::ControllerError;

pub(super) type Snapshot = SnapshotOf<Types, Contents>;

/// What the entries up to some point add up to. A clone is cheap.
#[derive(Debug, Clone, Default)]
pub(super) struct Contents {
    pub(super) image: Arc<Image>,
    /// The epoch of the last batch, which is a part of a checkpoint's name.
    pub(super) last_epoch: LeaderEpoch,
    /// The time of the last batch, which is in a checkpoint's header.
    pub(super) last_time: Timestamp,
}

impl Contents {
    pub(super) fn replay(&mut self, batch: &Batch) -> Result<(), ReplayError> {
        Arc::make_mut(&mut self.image).replay(batch)?;
        (self.last_epoch, self.last_time) = (batch.header.leader_epoch, batch.header.max_timestamp);
        Ok(())
    }
}

pub(super) fn load(layout: &Layout) -> Result<Option<Snapshot>, ControllerError> {
    let path = layout.snapshot();
    let Some(file) = read_if_present(&path)? else { return Ok(None) };
    let Some(body) = stored::body_at(&file, 0) else { return Err(ControllerError::Damaged { path, position: 0 }) };
    let manifest: SnapshotManifest = stored::decode(&body).map_err(|cause| ControllerError::Format { path, cause })?;
    let path = layout.checkpoint(manifest.end_offset, manifest.last_epoch);
    let file = fs::read(&path).map_err(ControllerError::io(&path))?;
    assemble(manifest, file.into()).map(Some).map_err(|cause| ControllerError::Checkpoint { path, cause })
}

/// A snapshot from its two parts.
pub(super) fn assemble(manifest: SnapshotManifest, checkpoint: Bytes) -> Result<Snapshot, ReplayError> {
    let SnapshotManifest { last_log_id, membership_log_id, membership, end_offset, last_epoch, last_time } = manifest;
    let meta = SnapshotMeta {
        last_log_id: last_log_id.map(Into::into),
        last_membership: StoredMembership::new(membership_log_id.map(Into::into), membership.try_into()?),
    };
    let image = Arc::new(Image::from_checkpoint(checkpoint, end_offset)?);
    Ok(Snapshot { meta, snapshot: Contents { image, last_epoch, last_time } })
}

/// A snapshot's manifest and its checkpoint.
pub(super) fn take_apart(Snapshot { meta, snapshot }: &Snapshot) -> (SnapshotManifest, Vec<u8>) {
    let Contents { ref image, last_epoch, last_time } = *snapshot;
    let manifest = SnapshotManifest {
        last_log_id: meta.last_log_id.map(Into::into),
        membership_log_id: meta.last_membership.log_id().map(Into::into),
        membership: meta.last_membership.membership().into(),
        end_offset: image.end_offset(),
        last_epoch,
        last_time,
    };
    (manifest, image.to_checkpoint(last_epoch, last_time))
}

/// Makes `snapshot` the one that [`load`] finds. It never draws on the directory's reserve, which is for deletions.
pub(super) fn save(layout: &Layout, snapshot: &Snapshot) -> Result<(), ControllerError> {
    let (manifest, contents) = take_apart(snapshot);
    let checkpoint = layout.checkpoint(manifest.end_offset, manifest.last_epoch);
    // The small file first, so that a disk with room for only one of them is not left with a useless checkpoint.
    let manifest = layout.draft("snapshot", &stored::frame(&manifest, 0))?;
    layout.draft("checkpoint", &contents)?.rename(&checkpoint)?;
    manifest.rename(&layout.snapshot())?;

    for path in layout.kafka_files().unwrap_or_default() {
        if path != checkpoint && path.extension() == checkpoint.extension() {
            // One that stays is harmless, and the next snapshot tries again.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
