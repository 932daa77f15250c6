//! Finding a record in the store by its time.
//!
//! The manifest has each entry's largest timestamp, and an index each stretch's. So a lookup reads one index and one
//! stretch, and more only where the record that gave a maximum has been deleted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use kelpie_host::threads::joined;
use kelpie_log::Found;
use kelpie_wire::batch::{self, BatchError, HEADER_BYTES, MAX_DECOMPRESSED_BYTES, Moment, Outline};
use kelpie_wire::{Bytes, Offset, Timestamp};

use crate::archive::{key, retrying};
use crate::index::Index;
use crate::manifest::{Entry, RemoteManifest};
use crate::read::headers;
use crate::{Archive, TierError, trace};

/// The most that is read or decompressed on the caller's thread.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// What is sought in a stretch.
#[derive(Debug, Clone)]
struct Search {
    offsets: Range<Offset>,
    at_least: Timestamp,
    /// Whether the newest such record is wanted, or else the first.
    is_for_newest: bool,
}

impl Archive {
    /// The first record in `offsets` whose timestamp is at or after `time`.
    pub async fn find_time(&self, time: Timestamp, offsets: Range<Offset>) -> Result<Option<Found>, TierError> {
        let (manifest, offsets) = self.covering(offsets).await?;
        for entry in within(&manifest, &offsets).filter(|entry| entry.max_timestamp >= time) {
            let (index, offsets) = (retrying(|| self.index(entry)).await?, offsets.start..offsets.end.min(entry.end));
            let search = Search { offsets: offsets.clone(), at_least: time, is_for_newest: false };
            for number in stretches(&index, &offsets).filter(|&number| index.stretches[number].max_timestamp >= time) {
                if let Some(found) = self.search(entry, &index, number, search.clone()).await? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// The first of the records in `offsets` that have the largest timestamp, if that is at least `floor`.
    pub async fn find_max_timestamp(
        &self,
        floor: Timestamp,
        offsets: Range<Offset>,
    ) -> Result<Option<Found>, TierError> {
        let (manifest, offsets) = self.covering(offsets).await?;
        let entries: Vec<_> = within(&manifest, &offsets).collect();
        // Each candidate is an entry or one of its stretches, under the best that it could hold. Ties go to the earlier.
        let whole = entries.iter().enumerate().map(|(number, entry)| (entry.max_timestamp, Reverse((number, None))));
        let (mut candidates, mut best) = (BinaryHeap::from_iter(whole), None::<(_, Found)>);
        while let Some(candidate @ (time, Reverse(position @ (number, stretch)))) = candidates.pop()
            && time >= floor
            && best.is_none_or(|(rank, _)| candidate > rank)
        {
            let entry = entries[number];
            let (index, offsets) = (retrying(|| self.index(entry)).await?, offsets.start..offsets.end.min(entry.end));
            let Some(stretch) = stretch else {
                let rank = |at: usize| (index.stretches[at].max_timestamp, Reverse((number, Some(at))));
                candidates.extend(stretches(&index, &offsets).map(rank));
                continue;
            };
            let found =
                self.search(entry, &index, stretch, Search { offsets, at_least: floor, is_for_newest: true }).await?;
            let ranked = found.map(|found| ((found.timestamp, Reverse(position)), found));
            best = best.into_iter().chain(ranked).max_by_key(|&(rank, _)| rank);
        }
        Ok(best.map(|(_, found)| found))
    }

    async fn covering(&self, offsets: Range<Offset>) -> Result<(Arc<RemoteManifest>, Range<Offset>), TierError> {
        let manifest = retrying(|| self.manifest_if(|manifest| manifest.end() >= offsets.end)).await?;
        let start = offsets.start.max(manifest.start);
        Ok((manifest, start..offsets.end))
    }

    async fn search(
        &self,
        entry: &Entry,
        index: &Arc<Index>,
        stretch: usize,
        search: Search,
    ) -> Result<Option<Found>, TierError> {
        let (piece, known) = (key(entry, index, &(stretch..stretch + 1)), &index.stretches[stretch]);
        let base = stretch.checked_sub(1).map_or(entry.base, |before| index.stretches[before].end);
        let trace_key = trace::key(piece, known.end - base);
        let is_traceable = !search.is_for_newest && search.offsets.start <= base;
        let look = || {
            let trace = is_traceable.then(|| self.tier.batches.peek(trace_key)).flatten();
            match trace.and_then(|trace| trace::find(&trace, known, search.at_least, &search.offsets)) {
                Some(found) => Ok(ControlFlow::Break(found)),
                None => self.batches(entry, index, stretch..stretch + 1, false).map(ControlFlow::Continue),
            }
        };
        let batches = match retrying(look).await? {
            ControlFlow::Break(found) => return Ok(found),
            ControlFlow::Continue(batches) => batches,
        };
        let is_worth_tracing =
            is_traceable && batches.len() <= MAX_INLINE_BYTES && trace_key.2 - trace_key.1 <= batches.len();
        if is_worth_tracing && let Some(trace) = trace::of(known, &batches, MAX_INLINE_BYTES) {
            self.tier.batches.condense(piece, trace_key, trace);
        }
        let found = match (batches.len() <= MAX_INLINE_BYTES).then(|| search.run(&batches, MAX_INLINE_BYTES)) {
            None | Some(Err(BatchError::Expansion { .. })) => {
                joined(self.tier.spawner.spawn_blocking(move || search.run(&batches, MAX_DECOMPRESSED_BYTES))).await
            }
            Some(found) => found,
        };
        found.map_err(|cause| TierError::damaged(&self.catalogue.part(entry, known.part()), cause))
    }
}

impl Search {
    fn run(&self, batches: &Bytes, limit_bytes: usize) -> Result<Option<Found>, BatchError> {
        let (mut best, mut at_least, mut end) = (None, self.at_least, 0);
        for header in headers(batches).take_while(|header| header.base_offset < self.offsets.end) {
            end += header.size;
            if header.newest_record() < at_least || header.next_offset() <= self.offsets.start {
                continue;
            }
            let visit = |Outline { moment: Moment { offset, timestamp }, .. }| {
                if timestamp >= at_least && self.offsets.contains(&offset) {
                    best = Some(Found { offset, timestamp, leader_epoch: header.leader_epoch });
                    match timestamp.0.checked_add(1).filter(|_| self.is_for_newest) {
                        Some(later) => at_least = Timestamp(later),
                        None => return ControlFlow::Break(()),
                    }
                }
                ControlFlow::Continue(())
            };
            if batch::skim(&header, &batches[end - header.size + HEADER_BYTES..end], limit_bytes, visit)?.is_some() {
                break;
            }
        }
        Ok(best)
    }
}

fn within<'a>(manifest: &'a RemoteManifest, offsets: &Range<Offset>) -> impl Iterator<Item = &'a Entry> + use<'a> {
    let Range { start, end } = *offsets;
    manifest.entries_from(start).iter().take_while(move |entry| entry.base.max(start) < end)
}

/// The numbers of those that may have any of the offsets.
fn stretches(index: &Index, offsets: &Range<Offset>) -> Range<usize> {
    index.stretch_of(offsets.start)..index.stretches.len().min(index.stretch_of(offsets.end + -1) + 1)
}
