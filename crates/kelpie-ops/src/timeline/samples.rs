//! What time it was in a log at some of its offsets, each judged by the records around it.

use std::collections::BTreeMap;

use kelpie_client::{Answers, Client, TopicPartition};
use kelpie_wire::arrival::Neighbourhood;
use kelpie_wire::{Offset, Timestamp};

use crate::Error;
use crate::lag::Bounds;
use crate::lag::next_record::{self, Cursor};
use crate::survey::Each;

/// The logs of a chart, and what has been read of them so far.
#[derive(Debug)]
pub(super) struct Samples<'a> {
    pub(super) client: &'a Client,
    /// Those that have not failed.
    pub(super) logs: Each<Bounds>,
    pub(super) failed: Each<Error>,
    pub(super) is_read_denied: bool,
    pub(super) spent_bytes: u64,
    now: Timestamp,
    taken: Each<BTreeMap<Offset, Sample>>,
}

#[derive(Debug, Clone, Copy)]
enum Sample {
    /// A record without a timestamp is from before 1970.
    Time(Timestamp),
    NoRecordLeft,
}

impl<'a> Samples<'a> {
    pub(super) fn new(client: &'a Client, bounds: Answers<Bounds>, now: Timestamp) -> Self {
        let logs = Each::new();
        let failed = Each::new();
        let taken = Each::new();
        let mut samples = Self { client, logs, failed, is_read_denied: false, spent_bytes: 0, now, taken };
        for (partition, bounds) in bounds {
            match bounds {
                Ok(bounds) => _ = samples.logs.insert(partition, bounds),
                Err(error) => samples.fail(partition, error.into()),
            }
        }
        samples
    }

    pub(super) fn fail(&mut self, partition: TopicPartition, error: Error) {
        self.logs.remove(&partition);
        self.failed.insert(partition, error);
    }

    /// How many offsets the logs hold.
    pub(super) fn offsets(&self) -> i64 {
        self.logs.values().map(|log| log.end - log.earliest).fold(0, i64::saturating_add)
    }

    /// Reads around each of these offsets, if this user may.
    pub(super) async fn take(&mut self, cursors: Vec<Cursor>) {
        let new = cursors.into_iter().filter(|(partition, offset)| self.get(partition, *offset).is_none());
        let bounded = new.filter_map(|cursor| self.logs.get(&cursor.0).map(|&bounds| (cursor, bounds)));
        let (findings, bytes) = next_record::find_counting(self.client, bounded.collect()).await;
        self.spent_bytes += bytes;
        for ((partition, offset), finding) in findings {
            match finding {
                Ok(around) => {
                    self.taken.entry(partition).or_default().insert(offset, Sample::of(&around, self.now));
                }
                Err(error) if error.is_read_denied() => self.is_read_denied = true,
                Err(error) => self.fail(partition, error),
            }
        }
    }

    fn get(&self, partition: &TopicPartition, offset: Offset) -> Option<Sample> {
        self.taken.get(partition)?.get(&offset).copied()
    }

    pub(super) fn is_taken(&self, partition: &TopicPartition, offset: Offset) -> bool {
        self.get(partition, offset).is_some()
    }

    pub(super) fn time_at(&self, partition: &TopicPartition, offset: Offset) -> Option<Timestamp> {
        self.get(partition, offset)?.time()
    }

    /// Whether it is known that no record comes at or after an offset.
    pub(super) fn is_at_end(&self, partition: &TopicPartition, offset: Offset) -> bool {
        let is_past = self.logs.get(partition).is_some_and(|log| offset >= log.end);
        is_past || matches!(self.get(partition, offset), Some(Sample::NoRecordLeft))
    }

    /// A partition's samples that have a time, in the order of their offsets.
    pub(super) fn of(&self, partition: &TopicPartition) -> impl Iterator<Item = (Offset, Timestamp)> + use<'_> {
        self.taken.get(partition).into_iter().flatten().filter_map(|(&offset, sample)| Some((offset, sample.time()?)))
    }
}

impl Sample {
    fn of(around: &Neighbourhood, now: Timestamp) -> Self {
        let own = around.record().map(|record| record.timestamp);
        around.arrival(now).time().or(own).map_or(Self::NoRecordLeft, Self::Time)
    }

    fn time(self) -> Option<Timestamp> {
        if let Self::Time(time) = self { Some(time) } else { None }
    }
}
