//! The last record at or before a time. Kafka has no such lookup, so the log is read backwards.

use std::mem;
use std::ops::{ControlFlow, Range};

use kelpie_client::Found;
use kelpie_wire::batch::{self, Batch, BatchError, MAX_DECOMPRESSED_BYTES, Moment};
use kelpie_wire::{Bytes, Offset, Timestamp};

use crate::batches::{self, Cursor};

const FIRST_WINDOW_OFFSETS: i64 = 16;

/// A fetch only reads forwards, so this reads ever larger windows, each before the last, until one has a match.
#[derive(Debug)]
pub(super) struct Backwards {
    time: Timestamp,
    log_start: Offset,
    window_start: Offset,
    unread: Range<Offset>,
    next_window_offsets: i64,
    /// From this offset on, the first record that is too late ends the window.
    ordered_from: Option<Offset>,
    found: Option<Found>,
}

impl Backwards {
    /// Looks at every record from the end of the log back to the match.
    pub(super) fn exact(extent: &Range<Offset>, time: Timestamp) -> Self {
        Self { ordered_from: None, ..Self::ordered(extent, time, extent.end) }
    }

    /// Looks around `later`, the first offset with a later time. That may be a marker's, which comes from another
    /// clock than the records', so the records after it are read too, up to one that is late itself.
    pub(super) fn ordered(extent: &Range<Offset>, time: Timestamp, later: Offset) -> Self {
        let window_start = (later.min(extent.end) + -1).max(extent.start);
        Self {
            time,
            log_start: extent.start,
            window_start,
            unread: window_start..extent.end,
            next_window_offsets: FIRST_WINDOW_OFFSETS,
            ordered_from: Some(later),
            found: None,
        }
    }

    /// Notes the batch's last match, and says whether the window should end here.
    fn search(&mut self, Batch { header, body }: &Batch) -> Result<bool, BatchError> {
        let stop = batch::skim(header, body, MAX_DECOMPRESSED_BYTES, |record| {
            let Moment { offset, timestamp } = record.moment;
            if self.unread.contains(&offset) && (Timestamp(0)..=self.time).contains(&timestamp) {
                self.found = Some(Found { offset, timestamp });
            } else if timestamp > self.time && self.ordered_from.is_some_and(|from| offset >= from) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })?;
        Ok(stop.is_some())
    }
}

impl Cursor for Backwards {
    fn unread(&self) -> Range<Offset> {
        self.unread.clone()
    }

    fn read(&mut self, mut fetched: Bytes) -> Result<(), BatchError> {
        while let Some(batch) = batches::next_batch(&mut fetched)? {
            let is_last = !batch.header.attributes.is_control() && self.search(&batch)?;
            self.unread.start = self.unread.start.max(batch.header.next_offset());
            if is_last || self.unread.is_empty() {
                self.skip();
                break;
            }
        }
        Ok(())
    }

    fn skip(&mut self) {
        let offsets = if self.found.is_some() { 0 } else { self.next_window_offsets };
        let start = (self.window_start + -offsets).max(self.log_start);
        self.unread = start..mem::replace(&mut self.window_start, start);
        self.next_window_offsets = self.next_window_offsets.saturating_mul(4);
    }

    fn found(&self) -> Option<Found> {
        self.found
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};

    use super::*;

    #[test]
    fn the_match_is_the_last_record_that_is_no_marker() {
        for seed in 0..500 {
            let (random, is_ordered) = (&mut Rng::with_seed(seed), seed % 2 == 0);
            let (mut batches, mut records, mut end) = (Vec::new(), Vec::new(), 0);
            for _ in 0..40 {
                let is_marker = random.u8(..3) == 0;
                let attributes = if is_marker { Attributes::CONTROL } else { Attributes::default() };
                let mut builder = BatchBuilder::new(attributes, ProducerStamp::NONE);
                let base_offset = end + random.i64(0..3);
                end = base_offset + random.i64(1..4);
                for offset in base_offset..end {
                    let time = if is_ordered && !is_marker { offset / 2 } else { random.i64(0..200) };
                    builder.push(Timestamp(time), None, None);
                    records.push((offset, time, is_marker));
                }
                let mut batch = builder.finish();
                batch.header.base_offset = Offset(base_offset);
                batches.push(batch);
            }
            let (extent, time) = (Offset(random.i64(0..20))..Offset(end), random.i64(0..70));
            records.retain(|&(offset, ..)| offset >= extent.start.0);
            let later = records.iter().find(|record| record.1 > time).map_or(end, |record| record.0);
            let mut cursor = match is_ordered {
                true => Backwards::ordered(&extent, Timestamp(time), Offset(later)),
                false => Backwards::exact(&extent, Timestamp(time)),
            };
            while !cursor.unread.is_empty() {
                let unread = batches.iter().filter(|batch| batch.header.next_offset() > cursor.unread.start);
                cursor.read(unread.flat_map(Batch::to_vec).take(random.usize(..400)).collect()).unwrap();
            }
            let expected = records.iter().rfind(|&&(_, at, is_marker)| at <= time && !is_marker);
            assert_eq!(cursor.found.map(|found| found.offset.0), expected.map(|record| record.0), "seed {seed}");
        }
    }
}
