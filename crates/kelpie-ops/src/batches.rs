//! Finding times in the bytes that a fetch gives.

use std::ops::{ControlFlow, Range};

use kelpie_client::Found;
use kelpie_wire::batch::{self, Batch, BatchError, MAX_DECOMPRESSED_BYTES, Moment};
use kelpie_wire::{Bytes, Offset, Timestamp};

/// Takes the next batch off fetched bytes. Kafka cuts the last one short at the byte limit, which is no error.
pub(crate) fn next_batch(fetched: &mut Bytes) -> Result<Option<Batch>, BatchError> {
    match Batch::split_from(fetched) {
        Ok(batch) => batch.verify().map(|()| Some(batch)),
        Err(BatchError::Truncated) => Ok(None),
        Err(error) => Err(error),
    }
}

/// A search of one partition, which is given a fetch at a time.
pub(crate) trait Cursor {
    /// The offsets that it wants next. The search is over when there are none.
    fn unread(&self) -> Range<Offset>;

    /// Takes what a fetch from the start of those offsets gave.
    fn read(&mut self, fetched: Bytes) -> Result<(), BatchError>;

    /// Moves on from those offsets, which hold nothing more of interest.
    fn skip(&mut self);

    fn found(&self) -> Option<Found>;
}

/// A search for the first record at or after a time.
#[derive(Debug)]
pub(crate) struct Forwards {
    pub(crate) time: Timestamp,
    pub(crate) unread: Range<Offset>,
    pub(crate) found: Option<Found>,
}

impl Cursor for Forwards {
    fn unread(&self) -> Range<Offset> {
        self.unread.clone()
    }

    fn read(&mut self, fetched: Bytes) -> Result<(), BatchError> {
        self.found = search(fetched, &mut self.unread, self.time)?;
        if self.found.is_some() {
            self.skip();
        }
        Ok(())
    }

    fn skip(&mut self) {
        self.unread.start = self.unread.end;
    }

    fn found(&self) -> Option<Found> {
        self.found
    }
}

/// Looks for the first record in `unread` whose time is at or after `time`, and takes what it has passed off `unread`.
pub(crate) fn search(
    mut fetched: Bytes,
    unread: &mut Range<Offset>,
    time: Timestamp,
) -> Result<Option<Found>, BatchError> {
    while let Some(Batch { header, body }) = next_batch(&mut fetched)? {
        if header.max_timestamp >= time {
            let found = batch::skim(&header, &body, MAX_DECOMPRESSED_BYTES, |record| match record.moment {
                Moment { offset, timestamp } if unread.contains(&offset) && timestamp >= time => {
                    ControlFlow::Break(Found { offset, timestamp })
                }
                _ => ControlFlow::Continue(()),
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        unread.start = unread.start.max(header.next_offset());
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::{BatchBuilder, Codec};

    use super::*;

    /// Offsets 0 to 5, in two batches.
    fn log() -> Vec<u8> {
        let batch = |base_offset, times: [i64; 3]| {
            let mut builder = BatchBuilder::default();
            times.into_iter().for_each(|time| builder.push(Timestamp(time), None, None));
            let mut batch = builder.finish_compressed(Codec::Gzip.into());
            batch.header.base_offset = Offset(base_offset);
            batch.to_vec()
        };
        [batch(0, [900, 100, 200]), batch(3, [300, 500, 400])].concat()
    }

    #[test]
    fn a_search_finds_the_lowest_unread_offset() {
        for (why, unread, time, expected) in [
            ("the very first record", 0..6, 400, Some(0)),
            ("a deleted record does not count", 1..6, 400, Some(4)),
            ("an exact time", 1..6, 200, Some(2)),
            ("the match is past the end", 1..4, 400, None),
            ("no record is so late", 1..6, 501, None),
        ] {
            let found = search(log().into(), &mut (Offset(unread.start)..Offset(unread.end)), Timestamp(time)).unwrap();
            assert_eq!(found.map(|found| found.offset.0), expected, "{why}");
        }
    }

    #[test]
    fn a_batch_that_was_cut_short_stays_unread() {
        let (mut log, mut unread) = (log(), Offset(1)..Offset(6));
        log.pop();
        assert_eq!(search(log.into(), &mut unread, Timestamp(400)).unwrap(), None);
        assert_eq!(unread, Offset(3)..Offset(6));
    }

    #[test]
    fn a_damaged_batch_is_an_error_and_not_a_missing_match() {
        let mut log = log();
        log[40] ^= 1;
        assert!(search(log.into(), &mut (Offset(0)..Offset(6)), Timestamp(400)).is_err());
    }
}
