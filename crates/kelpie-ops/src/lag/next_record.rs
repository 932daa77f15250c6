//! Reading the first record that a consumer would get from an offset, for thousands of offsets at once.
//!
//! One record of each is wanted, so fetches are wide and shallow. A broker sends no part of a batch that exceeds a
//! partition's limit, so those that a limit did not satisfy are asked again with a larger one.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use kelpie_client::{Client, FetchOptions, Fetched, TopicPartition};
use kelpie_wire::batch::{self, Batch, BatchError, MAX_DECOMPRESSED_BYTES, Moment};
use kelpie_wire::{ErrorCode, IsolationLevel, Offset};

use super::Bounds;
use crate::Error;
use crate::committed::Committed;

/// The second suits the batches of Java's producer, and the last those of librdkafka.
const PARTITION_BYTES: [i32; 4] = [2 << 10, 16 << 10, 128 << 10, 1 << 20];
/// A fetch names no more partitions than fit into this, so that none is crowded out.
const RESPONSE_BYTES: i32 = 8 << 20;
const CONCURRENT_FETCHES: usize = 4;

/// A place to read from. Groups that stand at the same one share its answer.
pub(super) type Cursor = (TopicPartition, Offset);

/// The next record from each cursor. One that has none is left out.
pub(super) type Findings = BTreeMap<Cursor, Result<Moment, Arc<Error>>>;

/// Finds each cursor's first record that is neither a marker nor aborted.
pub(super) async fn find(client: &Client, cursors: BTreeMap<Cursor, Bounds>) -> Findings {
    let mut findings = Findings::new();
    let stable = cursors.iter().map(|(cursor, bounds)| Search::new(cursor, cursor.1..bounds.last_stable));
    run(client, stable.collect(), IsolationLevel::ReadCommitted, &mut findings).await;
    // The records of an open transaction are still to come, and their age is that of the stall that they cause.
    let unanswered = cursors.iter().filter(|(cursor, _)| !findings.contains_key(cursor));
    let open = unanswered.map(|(cursor, bounds)| Search::new(cursor, cursor.1.max(bounds.last_stable)..bounds.end));
    run(client, open.collect(), IsolationLevel::ReadUncommitted, &mut findings).await;
    findings
}

#[derive(Debug)]
struct Search {
    cursor: Cursor,
    unread: Range<Offset>,
}

async fn run(client: &Client, mut searches: Vec<Search>, isolation: IsolationLevel, findings: &mut Findings) {
    searches.retain(|search| !search.unread.is_empty());
    let mut limits = PARTITION_BYTES.into_iter();
    while !searches.is_empty() {
        // Past the largest limit, only the first partition in a fetch is sure of a batch. So each gets its own fetch.
        let (partition_bytes, width) = match limits.next() {
            Some(bytes) => (bytes, (RESPONSE_BYTES / bytes) as usize),
            None => (FetchOptions::default().partition_bytes, 1),
        };
        let options = FetchOptions { isolation, partition_bytes, broker_bytes: RESPONSE_BYTES, ..Default::default() };
        let fetches = pack(std::mem::take(&mut searches), width).into_iter().map(|one| fetch(client, one, options));
        let outcomes = stream::iter(fetches).buffer_unordered(CONCURRENT_FETCHES).concat().await;
        for (search, outcome) in outcomes {
            match outcome.transpose() {
                Some(finding) => _ = findings.insert(search.cursor, finding.map_err(Arc::new)),
                None if search.unread.is_empty() => {}
                None => searches.push(search),
            }
        }
    }
}

/// Divides searches into fetches of up to `width`, none of which names a partition twice.
fn pack(mut searches: Vec<Search>, width: usize) -> Vec<Vec<Search>> {
    searches.sort_by(|a, b| a.cursor.cmp(&b.cursor));
    let deepest = searches.chunk_by(|a, b| a.cursor.0 == b.cursor.0).map(<[_]>::len).max().unwrap_or(0);
    let count = searches.len().div_ceil(width).max(deepest);
    // Dealt like cards, a partition's searches, which are neighbours, all land in different fetches.
    let mut fetches: Vec<_> = (0..count).map(|_| vec![]).collect();
    for (index, search) in searches.into_iter().enumerate() {
        fetches[index % count].push(search);
    }
    fetches
}

async fn fetch(
    client: &Client,
    searches: Vec<Search>,
    options: FetchOptions,
) -> Vec<(Search, Result<Option<Moment>, Error>)> {
    let is_alone = searches.len() == 1;
    let positions = searches.iter().map(|search| (search.cursor.0.clone(), search.unread.start)).collect();
    let mut answers = client.fetch_with(positions, options).await;
    let step = |mut search: Search| {
        let answer = answers.remove(&search.cursor.0).unwrap_or(Err(kelpie_client::Error::Unanswered));
        let outcome = answer.map_err(Error::from).and_then(|fetched| search.advance(fetched, is_alone));
        (search, outcome)
    };
    searches.into_iter().map(step).collect()
}

impl Search {
    fn new(cursor: &Cursor, unread: Range<Offset>) -> Self {
        Self { cursor: cursor.clone(), unread }
    }

    /// Looks through what a fetch gave. A partition that was alone in its fetch got a batch if it has one.
    fn advance(&mut self, fetched: Fetched, was_alone: bool) -> Result<Option<Moment>, Error> {
        let mut batches = Committed::new(fetched.records, fetched.aborted, self.unread.start);
        while let Some(batch) = batches.next_batch().map_err(Error::Records)? {
            if let Some(record) = self.first_unread(&batch).map_err(Error::Records)? {
                return Ok(Some(record));
            }
        }
        if batches.position() > self.unread.start || !was_alone {
            self.unread.start = batches.position();
        } else if fetched.high_watermark < self.unread.end {
            return Err(kelpie_client::Error::Partition(ErrorCode::OFFSET_NOT_AVAILABLE).into());
        } else {
            // Compaction has removed the rest.
            self.unread.start = self.unread.end;
        }
        Ok(None)
    }

    fn first_unread(&self, Batch { header, body }: &Batch) -> Result<Option<Moment>, BatchError> {
        batch::skim(header, body, MAX_DECOMPRESSED_BYTES, |record| match self.unread.contains(&record.moment.offset) {
            true => ControlFlow::Break(record.moment),
            false => ControlFlow::Continue(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kelpie_wire::Timestamp;
    use kelpie_wire::batch::BatchBuilder;

    use super::*;

    fn search(partition: i32, unread: Range<i64>) -> Search {
        let cursor = (TopicPartition { topic: "orders".into(), partition }, Offset(unread.start));
        Search::new(&cursor, Offset(unread.start)..Offset(unread.end))
    }

    #[test]
    fn no_fetch_is_too_wide_or_names_a_partition_twice() {
        for (width, expected) in [(100, 3), (2, 4), (1, 7)] {
            let cursors = [(0, 1), (1, 1), (2, 5), (0, 2), (3, 1), (0, 3), (2, 6)];
            let fetches = pack(cursors.map(|(partition, start)| search(partition, start..9)).into(), width);
            assert_eq!(fetches.len(), expected);
            for fetch in fetches {
                let partitions: BTreeSet<_> = fetch.iter().map(|search| &search.cursor.0).collect();
                assert!(partitions.len() == fetch.len() && fetch.len() <= width, "{fetch:?}");
            }
        }
    }

    #[test]
    fn the_next_record_may_be_inside_a_batch_or_after_a_gap() {
        let mut builder = BatchBuilder::default();
        [100, 200, 300].into_iter().for_each(|time| builder.push(Timestamp(time), None, None));
        let mut batch = builder.finish();
        batch.header.base_offset = Offset(10);
        let fetched = Fetched { records: batch.to_vec().into(), ..Fetched::default() };
        for (start, time) in [(4, 100), (11, 200)] {
            let next = search(0, start..13).advance(fetched.clone(), false).unwrap();
            assert_eq!(next.unwrap().timestamp, Timestamp(time));
        }
    }

    #[test]
    fn an_empty_answer_ends_a_search_only_if_nothing_was_held_back() {
        let nothing_up_to = |end| Fetched { high_watermark: Offset(end), ..Fetched::default() };
        let mut search = search(0, 4..9);
        assert_eq!(search.advance(nothing_up_to(9), false).unwrap(), None);
        assert!(search.advance(nothing_up_to(4), true).is_err(), "a new leader is catching up");
        assert!(!search.unread.is_empty());
        assert_eq!(search.advance(nothing_up_to(9), true).unwrap(), None);
        assert!(search.unread.is_empty());
    }
}
