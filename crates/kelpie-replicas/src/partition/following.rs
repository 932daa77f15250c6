//! The rules for copying one partition from its leader. Everything here that changes the log blocks.

use std::ops::Range;
use std::sync::atomic::Ordering;

use kelpie_fetch::NO_ROOM;
use kelpie_log::{Append, AppendError, Io, ReadError, SetAside, StorageError};
use kelpie_wire::batch::{Batch, BatchError, Marker};
use kelpie_wire::messages::fetch::{FetchPartition, PartitionData};
use kelpie_wire::{Bytes, Offset, Records, Timestamp};

use super::{Partition, Staleness};
use crate::{Acks, TopicRules};

/// Why a leader's answer was not taken in.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CopyError {
    #[error("the leader sent a bad batch: {0}")]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Append(#[from] AppendError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}, and is waiting to be copied afresh")]
    Stale(#[from] Staleness),
}

/// A partition that this broker follows, in one epoch of its leader.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Following<'a> {
    pub(crate) partition: &'a Partition,
    pub(crate) rules: &'a TopicRules,
    pub(crate) state: &'a kelpie_metadata::Partition,
}

impl Following<'_> {
    /// What to ask the leader for, which also tells it how much is here.
    pub(crate) fn wanted(&self, max_bytes: i32) -> FetchPartition {
        let view = self.partition.log().peek();
        FetchPartition {
            partition: self.partition.log().name().index,
            current_leader_epoch: Some(self.state.leader_epoch),
            fetch_offset: view.end().offset(),
            last_fetched_epoch: view.epochs().latest(),
            log_start_offset: Some(view.start()),
            partition_max_bytes: if self.partition.log().directory().is_full() { NO_ROOM } else { max_bytes.max(1) },
            high_watermark: view.high_watermark().offset(),
            ..FetchPartition::default()
        }
    }

    /// Whether the log must be synced before the next fetch, which tells the leader that all before it is safe here.
    ///
    /// That includes what this replica wrote as a leader.
    pub(crate) fn needs_sync(&self) -> bool {
        self.partition.log().needs_sync(self.sync_every())
    }

    /// Takes in an answer without an error.
    pub(crate) fn copy(&self, answer: PartitionData, now: Timestamp) -> Result<(), CopyError> {
        let copied = match self.divergence(&answer) {
            Some(offset) => self.truncate(offset, now),
            None => self.extend(answer, now),
        };
        self.partition.announce();
        self.partition.note_change();
        copied
    }

    /// Where the log is to be cut, if the leader says that it has gone another way.
    pub(super) fn divergence(&self, answer: &PartitionData) -> Option<Offset> {
        let (epoch, leaders_end) = answer.diverging_epoch.epoch.zip(answer.diverging_epoch.end_offset)?;
        let view = self.partition.log().peek();
        let own_end = view.epochs().end_of(epoch, view.end().offset()).map_or(leaders_end, |end| end.offset);
        Some(own_end.min(leaders_end))
    }

    /// Must come between a copy and the next fetch, on which the leader may acknowledge a deletion. One call does the
    /// work for all the partitions of a directory.
    pub(crate) fn save_start(&self) -> Result<(), CopyError> {
        Ok(self.partition.log().directory().save_log_starts().map_err(AppendError::from)?)
    }

    /// Moves the log's end into the range that the leader has, after the leader has said that it is outside.
    pub(crate) fn come_into_range(&self, Range { start, end }: Range<Offset>, now: Timestamp) -> Result<(), CopyError> {
        let log = self.partition.log();
        let own_end = log.peek().end().offset();
        if own_end > end {
            self.truncate(end, now)?;
        } else if own_end < start {
            self.save_what_leader_lost(start, now)?;
            tracing::info!(partition = %log.name(), %start, "the leader's log starts after this one ends; copying from there");
            log.restart_at(start, self.state.leader_epoch, &self.rules.log, now)?;
        }
        self.partition.announce();
        Ok(())
    }

    /// Must come before the log's start moves up to the leader's. After a recovery, the leader may start there because
    /// it has lost what came before, and not because that was deleted.
    fn save_what_leader_lost(&self, leaders_start: Offset, now: Timestamp) -> Result<(), CopyError> {
        let (log, heard_in) = (self.partition.log(), &self.partition.heard_start_in);
        // From its first answer on, that leader's start moves only by deletions.
        let is_first = self.state.recovery.is_some_and(|it| heard_in.load(Ordering::Relaxed) < it.leader_epoch.0);
        if is_first && self.state.is_before_recovery(log.peek().end().offset()) {
            self.report(log.set_aside_before(leaders_start, now).map_err(AppendError::from)?);
        }
        heard_in.store(self.state.leader_epoch.0, Ordering::Relaxed);
        Ok(())
    }

    /// A batch does not say what its producer asked for, so each counts as written with `acks=all`.
    fn sync_every(&self) -> Option<u64> {
        self.rules.sync_every(Acks::All)
    }

    fn extend(&self, answer: PartitionData, now: Timestamp) -> Result<(), CopyError> {
        let (log, mut appended) = (self.partition.log(), Ok(()));
        answer.log_start_offset.map_or(Ok(()), |start| self.save_what_leader_lost(start, now))?;
        let batches = whole_batches(answer.records.and_then(Records::into_bytes).unwrap_or_default())?;
        if let Some((first, _)) = batches.first() {
            // The log was begun at the leader's start, which a deletion can put inside a batch.
            if first.header.base_offset < log.peek().end().offset() {
                self.truncate_or_restart(first.header.base_offset, now)?;
            }
            if self.rules.compaction.is_none() && self.skips_offsets(&batches) {
                self.partition.note_gap();
            }
            let sync_every = self.sync_every();
            let append = Append {
                sync_every,
                keep_in_tail: self.rules.is_read_from_followers,
                ..Append::new(self.state.leader_epoch, now)
            };
            appended = log.append_copies(&batches, append, &self.rules.log).map(drop);
        }
        // Even if the append has failed, since a deletion is what makes room on a full disk.
        log.raise_high_watermark(answer.high_watermark.unwrap_or_default(), self.state.leader_epoch, Io::Blocking)?;
        if let Some(start) = answer.log_start_offset.filter(|&start| start > log.peek().start()) {
            // A deletion stops at the high watermark, which waits for a sync. The leader will not name the start again.
            if start > log.peek().high_watermark().offset() {
                self.partition.sync().map_err(AppendError::from)?;
            }
            log.delete_before(start, now).map_err(AppendError::from)?;
        }
        Ok(appended?)
    }

    /// Whether any of the batches begins after the end of the one before it, other than where a recovery went on.
    fn skips_offsets(&self, batches: &[(Batch, Option<Marker>)]) -> bool {
        let (mut next, recovered_at) =
            (self.partition.log().peek().end().offset(), self.state.recovery.map(|it| it.next_offset));
        batches.iter().any(|(Batch { header, .. }, _)| {
            header.base_offset > std::mem::replace(&mut next, header.next_offset()) && Some(next) != recovered_at
        })
    }

    fn truncate_or_restart(&self, offset: Offset, now: Timestamp) -> Result<(), CopyError> {
        let log = self.partition.log();
        if log.peek().size() == 0 {
            Ok(log.restart_at(offset, self.state.leader_epoch, &self.rules.log, now)?)
        } else {
            self.truncate(offset, now)
        }
    }

    fn truncate(&self, offset: Offset, now: Timestamp) -> Result<(), CopyError> {
        let log = self.partition.log();
        let (partition, high_watermark) = (log.name(), log.peek().high_watermark().offset());
        let truncated = self
            .set_aside_from(offset, now)
            .and_then(|()| log.truncate(offset.max(Offset(0)), self.state.leader_epoch, &self.rules.log, now));
        match &truncated {
            // The log cannot be cut there, and may be closed by now.
            Err(AppendError::Storage(error)) if error.is_damage() => self.partition.condemn(error),
            // The log was opened again as after a crash, and has taken a bad batch before the cut for a torn end.
            Ok(()) if offset >= high_watermark && log.peek().end().offset() < high_watermark => {
                let (path, cause) = (log.directory().folder(partition), "it has lost committed records".into());
                self.partition.condemn(&StorageError::Damaged { path, position: 0, cause });
            }
            _ => {}
        }
        Ok(truncated?)
    }

    /// Keeps all that is about to be dropped. A follower hears of the high watermark late, and forgets some of it in a
    /// crash, so a record beyond it may have been committed too.
    pub(super) fn set_aside_from(&self, offset: Offset, now: Timestamp) -> Result<(), AppendError> {
        self.partition.log().set_aside_from(offset, self.state.leader_epoch, now).map(|saved| self.report(saved))
    }

    fn report(&self, saved: Option<SetAside>) {
        let Some(SetAside { folder, offsets }) = saved else { return };
        let (partition, first, last) = (self.partition.log().name(), offsets.start, offsets.end + -1);
        let high_watermark = self.partition.log().peek().high_watermark().offset();
        let records = if first < high_watermark { "committed records" } else { "records" };
        tracing::warn!(%partition, %first, %last, %high_watermark, ?folder, "set aside {records} that the leader lacks");
    }
}

/// Verified, and each with its marker. Kafka's leaders cut the last batch at the byte limit, and that part is left out.
fn whole_batches(mut records: Bytes) -> Result<Vec<(Batch, Option<Marker>)>, BatchError> {
    let mut batches = Vec::new();
    loop {
        let batch = match Batch::split_from(&mut records) {
            Err(BatchError::Truncated) => return Ok(batches),
            batch => batch?,
        };
        batch.verify()?;
        let marker = Marker::from_batch(&batch)?;
        batches.push((batch, marker));
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::BatchBuilder;

    use super::*;
    use crate::clock;
    use crate::fixture::{TestReplicas, following};

    #[tokio::test]
    async fn a_log_that_is_begun_inside_a_batch_starts_where_its_leaders_does() {
        let broker = TestReplicas::with_orders(&[]).await;
        let (topic, now, mut batch) = (broker.orders(), clock::now(), BatchBuilder::default());
        (0..3).for_each(|_| batch.push(now, None, None));
        let mut batch = batch.finish();
        (batch.header.base_offset, batch.header.leader_epoch) = (Offset(5), following(&topic).state.leader_epoch);
        let answer = PartitionData {
            records: Some(Records::Bytes(batch.to_vec().into())),
            log_start_offset: Some(Offset(6)),
            high_watermark: Some(Offset(8)),
            ..Default::default()
        };
        following(&topic).come_into_range(Offset(6)..Offset(8), now).unwrap();
        following(&topic).copy(answer, now).unwrap();
        assert_eq!(topic.partition(0).unwrap().log().peek().start(), Offset(6));
    }
}
