//! Passing over the offsets that a broker's block index has ruled out.
//!
//! Only Kelpie's brokers have one. Whatever a broker does not answer, or fails to, is read as usual.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use kelpie_client::{Candidates, Client};
use kelpie_wire::messages::find_candidates::{Candidate, Sought};
use kelpie_wire::{Offset, Timestamp};

use crate::Selection;
use crate::survey::Each;

/// What a fetch is taken to bring in the time of one round trip. A smaller gap is cheaper to read than to skip.
const BYTES_PER_SECOND: f64 = 64e6;
const MAX_GAP_BYTES: f64 = 4e6;
/// Sizes are rough, so the end of a candidate is asked for with at least this.
const MIN_FETCH_BYTES: i64 = 64 << 10;

/// What is known of where one partition has the records that are sought.
#[derive(Debug, Default)]
pub(crate) struct Guide {
    candidates: VecDeque<Candidate>,
    /// There are no others before this.
    end: Offset,
    /// Whether the broker has nothing more to tell.
    is_exhausted: bool,
    has_ruled_out: bool,
}

impl Guide {
    /// Whether the next page should be asked for, so that it is there when it is needed.
    pub(crate) fn is_running_out(&self) -> bool {
        !self.is_exhausted && self.candidates.len() <= 1
    }

    /// Whether it saves any reading.
    pub(crate) fn has_ruled_out(&self) -> bool {
        self.has_ruled_out
    }

    /// What to ask about, for a reader of these offsets.
    pub(crate) fn unknown(&self, offsets: Range<Offset>) -> Range<Offset> {
        offsets.start.max(self.end)..offsets.end
    }

    /// Takes the answer for a reader at this position, or `None` if there was none.
    pub(crate) fn extend(&mut self, position: Offset, page: Option<Candidates>) {
        self.is_exhausted = page.as_ref().is_none_or(|page| !page.has_more);
        if let Some(page) = page {
            let admitted: i64 = page.candidates.iter().map(|it| it.end_offset - it.start_offset).sum();
            self.has_ruled_out |= admitted < page.end - position.max(self.end);
            self.candidates.extend(page.candidates);
            self.end = self.end.max(page.end);
        }
    }

    /// The first offset from this one on that has to be read. `fetched_bytes` have been read since the last call.
    pub(crate) fn next(&mut self, position: Offset, fetched_bytes: usize) -> Offset {
        self.candidates.front_mut().into_iter().for_each(|it| it.bytes = it.bytes.saturating_sub(fetched_bytes as i64));
        while self.candidates.pop_front_if(|candidate| candidate.end_offset <= position).is_some() {}
        position.max(self.candidates.front().map_or(self.end, |candidate| candidate.start_offset))
    }

    /// How much is worth fetching from there.
    pub(crate) fn fetch_bytes(&self) -> i32 {
        self.candidates.front().and_then(|it| it.bytes.max(MIN_FETCH_BYTES).try_into().ok()).unwrap_or(i32::MAX)
    }
}

/// What an index can look for, of a range of time and a selection. `None` if that is every record.
pub(crate) fn sought(times: &Range<Timestamp>, selection: Option<&Selection>) -> Option<Sought> {
    let (keys, doubtful_traits) = selection.and_then(|it| it.filter.key_spellings(&it.decoder)).unwrap_or_default();
    let is_everything = keys.is_empty() && *times == (Timestamp(i64::MIN)..Timestamp(i64::MAX));
    (!is_everything).then_some(Sought { from: times.start, until: times.end, keys, doubtful_traits })
}

/// Gives a page for each partition whose leader has one now.
pub(crate) async fn ask(
    client: &Client,
    ranges: Each<Range<Offset>>,
    sought: &Sought,
    round_trip: Duration,
) -> Each<Candidates> {
    let min_gap_bytes = (round_trip.as_secs_f64() * BYTES_PER_SECOND).min(MAX_GAP_BYTES) as i32;
    let answers = client.retrying_for(Duration::ZERO).find_candidates(ranges, sought, min_gap_bytes).await;
    answers.into_iter().filter_map(|(partition, answer)| Some((partition, answer.ok()?))).collect()
}

/// Ends each extent with its last candidate.
pub(crate) async fn trim_ends(client: &Client, extents: &mut Each<Range<Offset>>, sought: &Sought) {
    let mut unknown = extents.clone();
    let mut ends: Each<_> = extents.iter().map(|(partition, extent)| (partition.clone(), extent.start)).collect();
    while !unknown.is_empty() {
        let mut pages = ask(client, unknown.clone(), sought, Duration::ZERO).await;
        let has_moved = pages.iter().any(|(partition, page)| page.end > unknown[partition].start);
        unknown.retain(|partition, rest| {
            let Some(page) = pages.remove(partition).filter(|_| has_moved) else { return false };
            let end = ends.entry(partition.clone()).or_default();
            *end = page.candidates.last().map_or(*end, |last| last.end_offset);
            rest.start = page.end;
            if page.end >= rest.end {
                extents.entry(partition.clone()).and_modify(|extent| extent.end = extent.end.min(*end));
            }
            page.has_more
        });
    }
}
