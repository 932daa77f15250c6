//! Checking a segment that is in use. Nothing else would notice decay in what nobody reads.

use kelpie_wire::Offset;

use super::{Span, View};
use crate::StorageError;
use crate::error::Doing;
use crate::segment::{Flaw, Verifier};

const STEP_BYTES: u64 = 1 << 20;

/// A check of one segment, in steps. What it finds bad is refused to readers from then on.
pub struct Scrub {
    span: Span,
    end: Offset,
    /// Where the good batches so far end.
    reached: Offset,
    position: u64,
    /// Whether the batch before that position was bad, so that only its own length says that one begins there.
    is_guessing: bool,
    verifier: Option<Verifier>,
    /// The starts of the steps that were not in the page cache, last first. They are dropped from it again.
    uncached: Vec<u64>,
}

impl View {
    /// Begins a check of the segment that holds `offset`, or of the first.
    pub fn scrub(&self, offset: Offset) -> Scrub {
        let number = self.span_of_offset(offset);
        let (span, end) = (self.span(number).clone(), self.end_of_span(number).offset);
        let reached = span.segment.base;
        Scrub { span, end, reached, position: 0, is_guessing: false, verifier: None, uncached: Vec::new() }
    }
}

impl Scrub {
    /// Where the segment's offsets end.
    pub fn end(&self) -> Offset {
        self.end
    }

    /// Whether there are no more steps to take. There may be some after an error.
    pub fn is_done(&self) -> bool {
        self.position >= self.span.size
    }

    /// Checks about a MiB, and says how many bytes that was. Blocks.
    pub fn step(&mut self) -> Result<u64, StorageError> {
        let (start, checked) = (self.position, self.check());
        if checked.as_ref().is_err_and(|error| !matches!(error, StorageError::Damaged { .. })) {
            self.position = self.span.size;
        }
        let passed = if self.is_done() { u64::MAX } else { self.position };
        while let Some(verifier) = &self.verifier
            && let Some(start) = self.uncached.pop_if(|start| *start + STEP_BYTES <= passed)
        {
            verifier.file().evict(start..start + STEP_BYTES);
        }
        // A truncation has changed the bytes, so they prove nothing.
        if self.span.segment.is_void() {
            self.position = self.span.size;
            return Err(StorageError::Closed);
        }
        checked.map(|()| self.position - start)
    }

    fn check(&mut self) -> Result<(), StorageError> {
        let (segment, size) = (&self.span.segment, self.span.size);
        let verifier = match &mut self.verifier {
            Some(verifier) => verifier,
            none => {
                let verifier = none.insert(segment.verifier()?.up_to(size, Some(self.end)));
                // All at once, because reading one step has the kernel bring in the next.
                let is_uncached = |&start: &u64| !verifier.file().is_cached(start..size.min(start + STEP_BYTES));
                self.uncached =
                    (0..size.div_ceil(STEP_BYTES)).rev().map(|n| n * STEP_BYTES).filter(is_uncached).collect();
                verifier
            }
        };
        let goal = size.min(self.position + STEP_BYTES);
        while self.position < goal {
            match verifier.next_batch(self.reached).doing("read", segment.path())? {
                Ok(None) => break,
                Ok(Some(header)) => (self.reached, self.is_guessing) = (header.next_offset(), false),
                Err(damage) => {
                    // The index knows where a later batch begins, whatever has become of this one's length.
                    let marked = segment.mark_after(damage.position).ok().flatten().map_or(size, |at| at.min(size));
                    let guess = if self.is_guessing { None } else { verifier.skip(&damage).ok() };
                    self.position = guess.map_or(marked, |guess| guess.min(marked));
                    self.is_guessing = self.position < marked;
                    segment.note_flaw(Flaw { offset: self.reached, bytes: damage.position..self.position });
                    verifier.resume_at(self.position).doing("read", segment.path())?;
                    return Err(segment.damaged(damage.position, damage.cause));
                }
            }
            self.position = verifier.position();
        }
        Ok(())
    }
}
