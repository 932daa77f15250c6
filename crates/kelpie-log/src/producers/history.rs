//! Working out which transactions a segment aborts, when its index does not say.
//!
//! A marker does not name its transaction's first offset, which may be many segments back. So the log is followed from
//! the nearest snapshot, or else from its start.

use std::sync::Arc;

use kelpie_wire::Offset;

use super::{Producers, Transition};
use crate::segment::{Scanner, Segment, Summary};
use crate::view::Span;
use crate::{AbortedTransaction, Io, ReadError};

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
        for span in earlier {
            if span.segment.base >= self.offset {
                self.follow(Scanner::new(&span.segment, 0..span.size, Io::Blocking), drop)?;
            }
        }
        if self.offset < known.next_offset {
            self.follow(Scanner::new(segment, 0..known.size.into(), Io::Blocking), drop)?;
        }
        let mut aborts = Vec::new();
        self.follow(Scanner::new(segment, known.size.into()..end, Io::Blocking), |abort| aborts.push(abort))?;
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
