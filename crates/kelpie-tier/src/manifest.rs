//! What the store holds of one partition, at one moment.

use std::time::Duration;

use kelpie_log::{Epochs, Retention};
use kelpie_wire::{LeaderEpoch, Message, Offset, Timestamp, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub(crate) struct RemoteManifest {
    /// From 1. The default, 0, stands for a partition that has no manifest.
    pub(crate) number: i64,
    /// Its writer's.
    pub(crate) leader_epoch: LeaderEpoch,
    /// How much of the metadata its writer had. A broker that has less may not know the topic's settings.
    pub(crate) metadata_offset: Offset,
    /// All before this has been deleted.
    pub(crate) start: Offset,
    /// Each begins where the last one ends, and the first at or before `start`.
    pub(crate) entries: Vec<Entry>,
}

/// One upload: a local segment, or the rest of one where another replica's had ended.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) id: Uuid,
    pub(crate) uploaded_in: LeaderEpoch,
    pub(crate) base: Offset,
    pub(crate) end: Offset,
    /// Whether `end` has been moved back, so that the objects go on beyond it. Only earlier releases store such entries.
    pub(crate) is_cut: bool,
    pub(crate) size: u32,
    pub(crate) index_size: u32,
    pub(crate) max_timestamp: Timestamp,
    /// What its age counts from.
    pub(crate) last_written: Timestamp,
    pub(crate) runs: Vec<Run>,
}

/// The batches of an entry that one leader wrote.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) epoch: LeaderEpoch,
    pub(crate) base: Offset,
    pub(crate) end: Offset,
}

impl Entry {
    /// What the names of its objects begin with.
    pub(crate) fn stem(&self) -> String {
        format!("{:020}-{}-{}", self.base.0, self.uploaded_in, self.id)
    }

    /// The stem of an object's name, and the epoch of its upload.
    pub(crate) fn parse_name(name: &str) -> Option<(&str, LeaderEpoch)> {
        let (stem, _kind) = name.split_once('.')?;
        Some((stem, LeaderEpoch(stem.split('-').nth(1)?.parse().ok()?)))
    }
}

impl RemoteManifest {
    /// The first offset that has been neither uploaded nor deleted.
    pub(crate) fn end(&self) -> Offset {
        self.entries.last().map_or(self.start, |last| last.end.max(self.start))
    }

    /// The entries that end after `offset`.
    pub(crate) fn entries_from(&self, offset: Offset) -> &[Entry] {
        &self.entries[self.entries.partition_point(|entry| entry.end <= offset)..]
    }

    pub(crate) fn delete_before(&mut self, offset: Offset) {
        self.start = self.start.max(offset);
        self.entries.retain(|entry| entry.end > self.start);
    }

    /// Has the next upload begin at `offset`. Readers step over the offsets before it, as over a gap left by compaction.
    pub(crate) fn pass_over(&mut self, offset: Offset) {
        match self.entries.last_mut() {
            Some(last) if last.is_cut => {}
            Some(last) => last.end = offset,
            None => self.start = offset,
        }
    }

    /// Each epoch with its first offset, before `end`. An epoch may be repeated.
    pub(crate) fn epoch_starts(&self, end: Offset) -> impl Iterator<Item = (LeaderEpoch, Offset)> {
        let runs = self.entries.iter().flat_map(|entry| &entry.runs);
        runs.filter(move |run| run.base < end).map(|run| (run.epoch, run.base))
    }

    /// That of the last batch.
    pub(crate) fn last_epoch(&self) -> Option<LeaderEpoch> {
        self.epoch_starts(self.end()).last().map(|(epoch, _)| epoch)
    }

    /// Where the first batch is that a log with this history lacks.
    pub(crate) fn parting(&self, epochs: &Epochs) -> Option<Offset> {
        let known = epochs.first_offset()?;
        let runs = self.entries_from(known).iter().flat_map(|entry| &entry.runs);
        runs.filter(|run| run.end > known).find_map(|run| {
            let first = run.base.max(known);
            let own = epochs.end_of(run.epoch, run.end).filter(|_| epochs.at(first) == Some(run.epoch));
            Some(own.map_or(first, |own| own.offset)).filter(|&parting| parting < run.end)
        })
    }

    /// Forgets all that a log with this history does not share. For one replica's use, and never to be stored.
    pub(crate) fn keep_matching(&mut self, epochs: &Epochs) {
        self.parting(epochs).into_iter().for_each(|parting| self.cut(parting));
    }

    /// Likewise, all from `parting` on.
    pub(crate) fn cut(&mut self, parting: Offset) {
        self.entries.retain(|entry| entry.base < parting && self.start < parting);
        if let Some(last) = self.entries.last_mut().filter(|last| last.end > parting) {
            (last.end, last.is_cut) = (parting, true);
            last.runs.retain(|run| run.base < parting);
            last.runs.iter_mut().for_each(|run| run.end = run.end.min(parting));
        }
    }

    /// Where the log starts once `retention` is applied. `local_bytes` are those that follow the last entry.
    pub(crate) fn retained_start(&self, retention: Retention, local_bytes: u64, now: Timestamp) -> Offset {
        let mut remaining = self.entries.iter().map(|entry| u64::from(entry.size)).sum::<u64>() + local_bytes;
        let expired = self.entries.iter().take_while(|entry| {
            remaining -= u64::from(entry.size);
            let age = Duration::from_millis(now.0.saturating_sub(entry.last_written.0).max(0) as u64);
            retention.bytes.is_some_and(|bytes| remaining >= bytes) || retention.age.is_some_and(|limit| age > limit)
        });
        expired.fold(self.start, |start, entry| start.max(entry.end))
    }
}
