//! The rules for changing one partition. Everything here blocks.

use std::sync::Arc;

use kelpie_fetch::Unavailable;
use kelpie_fetch::source::ReadableLog;
use kelpie_log::blocks::Digest;
use kelpie_log::{Append, AppendError, Appended, Origin};
use kelpie_metadata::{Image, is_internal_topic};
use kelpie_wire::batch::{self, Batch, Header, Marker};
use kelpie_wire::{Bytes, LeaderEpoch, Offset, Timestamp};

use super::HostedTopic;
use crate::{Acks, Partition, PendingAppend, WriteError, has_min_isr};

/// A larger batch is copied into the tail only if a fetch is waiting for it. Whoever comes later pays one read of the page
/// cache, which is little beside sending so much.
const ALWAYS_KEPT_BYTES: usize = 4 << 10;

/// A partition that this broker leads or, for a read that any replica may answer, follows.
#[derive(Debug, Clone, Copy)]
pub struct LocalReplica<'a> {
    /// The cluster's metadata.
    pub image: &'a Image,
    /// Its topic.
    pub topic: &'a HostedTopic,
    /// The replica.
    pub partition: &'a Arc<Partition>,
    /// Who holds and leads it.
    pub state: &'a kelpie_metadata::Partition,
}

/// What a producer sent for one partition.
#[derive(Debug)]
pub struct ProducedBatch {
    /// One batch, as it came.
    pub records: Bytes,
    /// How many replicas must have it.
    pub acks: Acks,
    /// Whether the request's version knows zstd.
    pub zstd_allowed: bool,
    /// See [`Append::verified_at`].
    pub verified_at: Option<Offset>,
    /// See [`Append::epoch_per_transaction`].
    pub epoch_per_transaction: bool,
}

impl LocalReplica<'_> {
    /// Validates a producer's batch and appends it.
    pub fn append(&self, produced: ProducedBatch, now: Timestamp) -> Result<(Appended, PendingAppend), WriteError> {
        let ProducedBatch { records, acks, zstd_allowed, verified_at, epoch_per_transaction } = produced;
        if is_internal_topic(&self.topic.metadata.name) {
            return Err(WriteError::InternalTopic);
        }
        let mut digest = Digest::default();
        let batch = batch::validate_observed(records, &self.topic.rules.for_batch(now, zstd_allowed), &mut digest)?;
        let keep_in_tail = batch.header.size <= ALWAYS_KEPT_BYTES || !self.partition.watchers.is_empty();
        let append = Append { verified_at, epoch_per_transaction, keep_in_tail, ..self.append_params(acks, now) };
        self.write_noted(acks, batch.header, digest, || {
            self.partition.log().append(batch, append, &self.topic.rules.log)
        })
    }

    /// Appends a coordinator's batch.
    pub fn append_own(
        &self,
        batch: Batch,
        verified_at: Option<Offset>,
        now: Timestamp,
    ) -> Result<(Appended, PendingAppend), WriteError> {
        let usual = self.append_params(Acks::All, now);
        let append = Append { origin: Origin::Coordinator, verified_at, keep_in_tail: false, ..usual };
        self.write(Acks::All, || self.partition.log().append(batch, append, &self.topic.rules.log))
    }

    /// Appends a marker. A client's never raises its producer's coordinator epoch, which would fence the coordinator.
    pub fn append_marker(
        &self,
        mut marker: Marker,
        origin: Origin,
        epoch_per_transaction: bool,
        now: Timestamp,
    ) -> Result<(Appended, PendingAppend), WriteError> {
        if origin == Origin::Client {
            let current = self.partition.log().coordinator_epoch_of(marker.producer.id)?;
            marker.coordinator_epoch = marker.coordinator_epoch.min(current.unwrap_or(LeaderEpoch(0)));
        }
        let append = Append { epoch_per_transaction, ..self.append_params(Acks::All, now) };
        self.write_noted(Acks::All, marker.to_batch(now).header, Digest::default(), || {
            self.partition.log().append_marker(marker, append, &self.topic.rules.log)
        })
    }

    /// Deletes the records before an offset, or else all that are visible, and gives the log's start.
    pub(crate) fn delete_before(&self, offset: Option<Offset>, now: Timestamp) -> Result<Offset, WriteError> {
        if is_internal_topic(&self.topic.metadata.name) {
            return Err(WriteError::InternalTopic);
        }
        self.delete_own_before(offset, now)
    }

    /// The same, for a coordinator that no longer needs the start of its log. Blocks.
    pub fn delete_own_before(&self, offset: Option<Offset>, now: Timestamp) -> Result<Offset, WriteError> {
        if !self.topic.rules.allows_deleting_records() {
            return Err(WriteError::Compacted);
        }
        let high_watermark = self.partition.view()?.high_watermark().offset();
        let offset = offset.unwrap_or(high_watermark);
        if !(Offset(0)..=high_watermark).contains(&offset) {
            return Err(WriteError::OutOfRange);
        }
        let start = self.partition.log().delete_before(offset, now).inspect_err(|error| self.partition.report(error));
        self.partition.announce();
        Ok(start?)
    }

    fn write_noted(
        &self,
        acks: Acks,
        header: Header,
        digest: Digest,
        append: impl FnOnce() -> Result<Appended, AppendError>,
    ) -> Result<(Appended, PendingAppend), WriteError> {
        let header = Header { leader_epoch: self.state.leader_epoch, ..header };
        self.write(acks, || self.partition.noting(header, digest, append))
    }

    fn write(
        &self,
        acks: Acks,
        append: impl FnOnce() -> Result<Appended, AppendError>,
    ) -> Result<(Appended, PendingAppend), WriteError> {
        if acks == Acks::All && !has_min_isr(self.state, self.topic.rules.min_insync_replicas()) {
            return Err(WriteError::NotEnoughReplicas);
        }
        self.check_offset_bounds()?;
        let append = || self.partition.after_append(append());
        let appended =
            if self.state.replicas.len() > 1 { self.partition.with_followers(self.image, append) } else { append() }?;
        // Asked of the log and not of this catalog, since a reassignment may have given it a follower just now.
        let is_committed = self.state.replicas.len() == 1
            && self.partition.log().peek().high_watermark().offset() >= appended.next_offset;
        let pending = PendingAppend {
            partition: Arc::clone(self.partition),
            epoch: self.state.leader_epoch,
            needs_sync: appended.unsynced.is_some(),
            sync: None,
            unreplicated: (acks == Acks::All && !is_committed).then_some(appended.next_offset),
        };
        Ok((appended, pending))
    }

    fn append_params(&self, acks: Acks, now: Timestamp) -> Append {
        let sync_every = self.topic.rules.sync_every(acks);
        Append { sync_every, keep_in_tail: true, ..Append::new(self.state.leader_epoch, now) }
    }

    /// Refuses a write whose offsets may have been given before, or could be given again after a loss.
    #[inline]
    fn check_offset_bounds(&self) -> Result<(), Unavailable> {
        let end = self.partition.log().peek().end().offset();
        let is_near_bound = self.state.next_offset_bound(end).is_some() && self.image.has_kelpie_version(1);
        if is_near_bound {
            self.partition.queues.near_offset_bound.notify_one();
        }
        let must_wait = is_near_bound && self.state.is_at_offset_bound(end);
        if must_wait || self.state.is_before_recovery(end) { Err(Unavailable::Offline) } else { Ok(()) }
    }
}
