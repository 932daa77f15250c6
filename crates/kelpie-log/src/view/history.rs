//! Working out which transactions a segment aborts, when its index does not say.
//!
//! A marker does not name its transaction's first offset, which may be many segments back. So the log is followed from
//! the nearest snapshot, or else from its start. Every batch is checked, since one wrong header changes a result.

use std::sync::Arc;

use kelpie_wire::Offset;

use super::Span;
use crate::producers::{Producers, Transition};
use crate::segment::{Scanner, Segment, SegmentEnd, Summary};
use crate::{AbortedTransaction, ReadError};

/// The producers as they were at some offset. Ask about segments in order, and each is followed only once.
#[derive(Debug, Default)]
pub(crate) struct History {
    offset: Offset,
    producers: Producers,
}

impl History {
    /// The aborts in `segment` after the part that `known` covers, up to the position `end`.
    ///
    /// `earlier` are all the segments before it.
    pub(crate) fn aborts_in(
        &mut self,
        earlier: &[Span],
        segment: &Arc<Segment>,
        known: &Summary,
        end: u64,
    ) -> Result<Vec<AbortedTransaction>, ReadError> {
        self.skip_to_snapshot(earlier, segment, known.next_offset);
        let next_bases = earlier.iter().skip(1).map(|span| span.segment.base).chain([segment.base]);
        for (span, next_base) in earlier.iter().zip(next_bases) {
            if span.segment.base >= self.offset {
                let end = SegmentEnd { size: span.size, offset: Some(next_base) };
                self.follow(span.segment.checked_batches(0, span.segment.base, end), drop)?;
            }
        }
        if self.offset < known.next_offset {
            let end = SegmentEnd { size: known.size.into(), offset: Some(known.next_offset) };
            self.follow(segment.checked_batches(0, segment.base, end), drop)?;
        }
        let mut aborts = Vec::new();
        let rest =
            segment.checked_batches(known.size.into(), known.next_offset, SegmentEnd { size: end, offset: None });
        self.follow(rest, |abort| aborts.push(abort))?;
        Ok(aborts)
    }

    /// The producers at the base of `segment`. `earlier` are all the segments before it.
    pub(crate) fn producers_before(earlier: &[Span], segment: &Arc<Segment>) -> Result<Producers, ReadError> {
        let mut history = Self::default();
        history.aborts_in(earlier, segment, &Summary::empty(segment.base), 0)?;
        Ok(history.producers)
    }

    /// Snapshots are at segments' bases, and at the end of what the last checkpoint covered.
    fn skip_to_snapshot(&mut self, earlier: &[Span], segment: &Segment, checkpoint: Offset) {
        let bases = earlier.iter().rev().map(|span| span.segment.base);
        let offsets = [checkpoint, segment.base].into_iter().chain(bases).take_while(|&offset| offset > self.offset);
        let read = |offset| Producers::from_snapshot(&segment.read_snapshot(offset)?.into());
        if let Some(nearer) = { offsets }.find_map(|offset| Some(Self { offset, producers: read(offset)? })) {
            *self = nearer;
        }
    }

    fn follow(&mut self, mut scanner: Scanner<'_>, mut found: impl FnMut(AbortedTransaction)) -> Result<(), ReadError> {
        while let Some((position, header)) = scanner.next_batch()? {
            let marker = scanner.marker(position, &header)?;
            if let Some(Transition::Aborted(abort)) = self.producers.observe(&header, marker) {
                found(abort);
            }
            self.offset = header.next_offset();
        }
        Ok(())
    }
}
