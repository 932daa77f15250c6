//! One pass of compaction: mapping as many keys as fit, and then rewriting the segments up to there.

use std::collections::HashSet;
use std::ops::Range;

use kelpie_wire::batch::{Batch, Header};
use kelpie_wire::{Offset, Timestamp};

use super::Compaction;
use super::draft::Draft;
use super::key_map::KeyMap;
use super::sieve::Sieve;
use crate::producers::Producers;
use crate::view::Span;
use crate::{AbortedTransaction, Io, Log, LogConfig, ReadError, StorageError, View};

/// A segment that is replaced keeps its files open for its last readers, so a swap must not take too many.
const MAX_GROUP_SEGMENTS: usize = 64;

/// Why a pass did not finish.
pub(super) enum Halt {
    /// It was cancelled, or segments that it was rewriting were deleted.
    Abandoned,
    Failed(StorageError),
}

impl From<StorageError> for Halt {
    fn from(error: StorageError) -> Self {
        Self::Failed(error)
    }
}

/// What the passes of one compaction share.
pub(super) struct Compactor<'a> {
    pub(super) log: &'a Log,
    pub(super) settings: &'a Compaction,
    pub(super) config: &'a LogConfig,
    pub(super) producers: &'a Producers,
    pub(super) now: Timestamp,
    pub(super) is_cancelled: &'a dyn Fn() -> bool,
    pub(super) pace: &'a dyn Fn(usize) -> bool,
}

/// A batch as it is found, and the aborted transaction that it belongs to or ends.
struct Found {
    position: u64,
    batch: Batch,
    abort: Option<AbortedTransaction>,
}

impl Compactor<'_> {
    /// Compacts the log up to some offset in `dirty`, or to its end, and gives that offset.
    pub(super) fn run(&self, dirty: Range<Offset>) -> Result<Offset, Halt> {
        let mut keys = KeyMap::new((dirty.end - dirty.start) as usize, self.settings.key_map_bytes);
        let view = self.log.view();
        let unmapped = self.map_keys(&view, &dirty, &mut keys)?;
        let Some(last) = spans_within(&view, Offset(0)..unmapped).last() else { return Ok(unmapped) };
        let retention_ms = i64::try_from(self.settings.delete_retention.as_millis()).unwrap_or(i64::MAX);
        let mut sieve = Sieve {
            keys: &keys,
            unmapped,
            end: last.segment.summary().next_offset,
            producers: self.producers,
            now: self.now,
            new_horizon: Timestamp(self.now.0.saturating_add(retention_ms)),
            purge_before: self.settings.purge_before,
            awaiting_marker: HashSet::new(),
        };
        drop(view);

        // Each group has a view of its own, so that the room which the one before took is freed at once.
        let mut from = Offset(0);
        while let Some(last_base) = self.compact_next_group(from..unmapped, &mut sieve)? {
            self.log.caches.release_deleted();
            from = last_base + 1;
        }
        Ok(unmapped)
    }

    /// Gives the offset of the first record whose key did not fit, or else the end of `dirty`.
    fn map_keys(&self, view: &View, dirty: &Range<Offset>, keys: &mut KeyMap) -> Result<Offset, Halt> {
        let (hasher, mut unmapped) = (*keys.hasher(), None);
        for span in spans_within(view, view.span(view.span_of_offset(dirty.start)).segment.base..dirty.end) {
            for found in self.batches(view, span, dirty.start)? {
                let Found { position, batch, abort } = found?;
                if abort.is_some() || batch.header.attributes.is_control() {
                    continue;
                }
                let skimmed = batch.skim_keys(&hasher, |record| {
                    if let Some(key) = record.key.filter(|_| unmapped.is_none() && record.offset >= dirty.start)
                        && !keys.insert(&key, record.offset)
                    {
                        unmapped = Some(record.offset);
                    }
                });
                skimmed.map_err(|cause| span.segment.damaged(position, cause))?;
                if let Some(offset) = unmapped {
                    return Ok(offset);
                }
            }
        }
        Ok(dirty.end)
    }

    /// Compacts the first group of the segments that begin in `bases`, and gives the base of its last.
    fn compact_next_group(&self, bases: Range<Offset>, sieve: &mut Sieve<'_>) -> Result<Option<Offset>, Halt> {
        let view = self.log.view();
        let group = first_group(spans_within(&view, bases), self.config);
        let Some(last) = group.last() else { return Ok(None) };
        let mut trial = sieve.clone();
        if group.len() == 1 && self.keeps_all(&view, last, &mut trial)? {
            *sieve = trial;
        } else {
            self.rewrite(&view, group, sieve)?;
        }
        Ok(Some(last.segment.base))
    }

    /// Most of a large log is clean, and is then only read.
    fn keeps_all(&self, view: &View, span: &Span, sieve: &mut Sieve<'_>) -> Result<bool, Halt> {
        for found in self.batches(view, span, span.segment.base)? {
            let Found { position, batch, abort } = found?;
            let before = batch.header;
            let after = sieve.sift(batch, abort.is_some()).map_err(|cause| span.segment.damaged(position, cause))?;
            if after.is_none_or(|after| after.header != before) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn rewrite(&self, view: &View, group: &[Span], sieve: &mut Sieve<'_>) -> Result<(), Halt> {
        let mut draft = Draft::create(self.log, group[0].segment.base)?;
        for span in group {
            for found in self.batches(view, span, span.segment.base)? {
                let Found { position, batch, abort } = found?;
                // Once its records are gone, nobody needs to hear that a transaction was aborted.
                let is_needed = |abort: &AbortedTransaction| {
                    abort.last_offset == batch.header.base_offset && sieve.awaits_marker(abort.producer)
                };
                abort.into_iter().filter(is_needed).for_each(|abort| draft.indexer.observe_abort(abort));
                let kept = sieve.sift(batch, abort.is_some()).map_err(|cause| span.segment.damaged(position, cause))?;
                if let Some(batch) = kept {
                    draft.push(&batch, self.config)?;
                    self.pay_for(batch.header.size)?;
                }
            }
        }
        draft.finish(group.iter().filter_map(Span::last_written).max())?;
        self.check_wanted()?;
        self.log.swap(group, &mut draft)
    }

    fn check_wanted(&self) -> Result<(), Halt> {
        if (self.is_cancelled)() { Err(Halt::Abandoned) } else { Ok(()) }
    }

    fn pay_for(&self, mut bytes: usize) -> Result<(), Halt> {
        while !(self.pace)(std::mem::take(&mut bytes)) {
            self.check_wanted()?;
        }
        Ok(())
    }

    fn batches(
        &self,
        view: &View,
        span: &Span,
        from: Offset,
    ) -> Result<impl Iterator<Item = Result<Found, Halt>>, Halt> {
        let aborts = view.aborted(from.max(span.segment.base), span.segment.summary().next_offset, Io::Blocking);
        let mut aborts = aborts.map_err(ReadError::into_storage)?;
        aborts.sort_unstable_by_key(|abort| (abort.producer, abort.last_offset));
        Ok(span.batches(from).map(move |read| {
            self.check_wanted()?;
            let (position, batch) = read?;
            self.pay_for(batch.header.size)?;
            Ok(Found { position, abort: abort_of(&batch.header, &aborts), batch })
        }))
    }
}

/// `aborts` are in the order of their producers, and then of their markers.
fn abort_of(header: &Header, aborts: &[AbortedTransaction]) -> Option<AbortedTransaction> {
    let (producer, offset) = (header.producer.id, header.base_offset);
    let next = aborts.get(aborts.partition_point(|abort| (abort.producer, abort.last_offset) < (producer, offset)))?;
    (header.attributes.is_transactional() && next.producer == producer && next.first_offset <= offset).then_some(*next)
}

/// The closed segments that begin in `bases`.
fn spans_within(view: &View, bases: Range<Offset>) -> &[Span] {
    let before_end = &view.closed[..view.closed.partition_point(|span| span.segment.base < bases.end)];
    &before_end[before_end.partition_point(|span| span.segment.base < bases.start)..]
}

/// The first segment, and as many after it as would fit in one with it even if nothing were removed.
fn first_group<'a>(spans: &'a [Span], config: &LogConfig) -> &'a [Span] {
    let (mut bytes, mut index_bytes) = (0, [0; 3]);
    let fits = |span: &&Span| {
        let summary = span.segment.summary();
        bytes += span.size;
        for (total, index) in
            index_bytes.iter_mut().zip([summary.offset_index, summary.time_index, summary.abort_index])
        {
            *total += u64::from(index.len);
        }
        bytes <= config.segment_bytes
            && index_bytes.iter().all(|&total| total <= config.index_bytes)
            && (span.size == 0 || summary.next_offset - spans[0].segment.base <= i32::MAX.into())
    };
    let count = spans.iter().take(MAX_GROUP_SEGMENTS).take_while(fits).count();
    &spans[..count.max(1).min(spans.len())]
}
