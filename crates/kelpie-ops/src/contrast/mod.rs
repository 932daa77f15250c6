//! Comparing a search's matches with the rest of their topic, by a sample of each.
//!
//! The range is read in windows that are spread over it, until they have given enough matches. The rest is what lies
//! just before the range, or after it if that is too little, and whatever did not match in the first windows.

mod spans;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::Client;
use kelpie_records::fields::{Contrast, Differences, Filter, Side};
use kelpie_records::{Entry, Trouble};
use kelpie_wire::{Offset, Timestamp};
use tokio::time::{Instant, timeout_at};

use self::spans::Spans;
use crate::replay::{Error, Options, PartitionReader, Plan, Query, Replay, Replayed, Searched, Skipped};
use crate::search::Request;
use crate::{Target, TopicIdentity};

/// About how many records each side gets.
const SAMPLE_RECORDS: u64 = 20_000;
/// No further window of the range begins after this,
const RANGE_TIME: Duration = Duration::from_secs(3);
/// once each quarter of it has had one. A slow cluster would otherwise be judged by the start of the range.
const MIN_WINDOWS: usize = 4;
/// A window that takes longer is cut short, as one of very large records would be.
const WINDOW_TIME: Duration = Duration::from_secs(10);

/// Who hears how a comparison is getting on.
pub trait Observer: Send {
    /// So many matches have been found in so much.
    fn advance(&mut self, matches: u64, searched: Searched);
    /// The filter had trouble with a record.
    fn skip(&mut self, skipped: Skipped);
}

/// Compares the matches of a request with the rest of its first target's topic. It has no use for a quota or a rendering.
pub fn compare<'a>(
    client: &'a Client,
    request: &'a Request,
    observer: &'a mut dyn Observer,
) -> BoxFuture<'a, Result<Differences, Error>> {
    Box::pin(async move {
        let query = &request.queries[0];
        let (topic, _) = TopicIdentity::find(client, query.target.topic()).await.map_err(crate::Error::from)?;
        let target = Target::from(topic.name.clone());
        let (selected, _) =
            Plan::make(client, &Query { target: target.clone(), follow: false, ..query.clone() }).await?;
        let (whole, _) = Plan::make(client, &Query { ends: query.ends.clone(), ..Query::of(target) }).await?;
        let offsets = selected.readers.iter().map(|it| (it.partition.partition, it.backlog())).collect();
        let mut sampler = Sampler {
            client,
            request,
            observer,
            topic,
            times: selected.times.clone(),
            offsets,
            contrast: Contrast::default(),
            searched: Searched::default(),
            is_sample: false,
            was_cut_short: false,
        };
        sampler.sample(divide(&whole, &selected)).await?;
        Ok(sampler.conclude())
    })
}

/// The offsets before the range, those that it is likely to lie in, and those after it.
fn divide(whole: &Plan, selected: &Plan) -> [Spans; 3] {
    let selected: BTreeMap<_, _> = selected.readers.iter().map(|reader| (&reader.partition, reader)).collect();
    let bounds = |log: &PartitionReader| {
        let range = selected.get(&log.partition)?;
        let end = log.backlog().end;
        let start = range.position.max(log.position).min(end);
        Some([log.position, start, range.likely_end.clamp(start, end), end])
    };
    [0, 1, 2].map(|part| {
        let span = |log: &PartitionReader| bounds(log).map(|it| (log.partition.clone(), it[part]..it[part + 1]));
        Spans::new(whole.readers.iter().filter_map(span))
    })
}

struct Sampler<'a> {
    client: &'a Client,
    request: &'a Request,
    observer: &'a mut dyn Observer,
    topic: TopicIdentity,
    times: Range<Timestamp>,
    /// What a search would read of each partition.
    offsets: BTreeMap<i32, Range<Offset>>,
    contrast: Contrast,
    searched: Searched,
    is_sample: bool,
    was_cut_short: bool,
}

impl Sampler<'_> {
    async fn sample(&mut self, [before, range, after]: [Spans; 3]) -> Result<(), Error> {
        let deadline = Instant::now() + RANGE_TIME;
        let room_for_others = SAMPLE_RECORDS - before.total.saturating_add(after.total).min(SAMPLE_RECORDS / 2);
        for (number, window) in spans::spread(range.total, SAMPLE_RECORDS / 8).into_iter().enumerate() {
            let is_late = number >= MIN_WINDOWS && Instant::now() >= deadline;
            if self.contrast.records(Side::Inside) >= SAMPLE_RECORDS || is_late {
                self.is_sample = true;
                break;
            }
            self.read(range.readers(window), self.contrast.records(Side::Outside) < room_for_others).await?;
        }
        let room = SAMPLE_RECORDS - self.contrast.records(Side::Outside).min(room_for_others);
        let from_before = room.min(before.total);
        let from_after = (room - from_before).min(after.total);
        self.is_sample |= from_before < before.total || from_after < after.total;
        self.read(before.readers(before.total - from_before..before.total), true).await?;
        self.read(after.readers(0..from_after), true).await?;
        if self.contrast.records(Side::Inside) < SAMPLE_RECORDS {
            // Records that came late are a part of the range, and may be what is odd about it.
            self.read_within(self.times.clone(), after.readers(from_after..after.total), false).await?;
        }
        Ok(())
    }

    /// Each record's side follows from its own time, wherever in the log it is.
    async fn read(&mut self, readers: Vec<PartitionReader>, takes_others: bool) -> Result<(), Error> {
        self.read_within(Timestamp(i64::MIN)..Timestamp(i64::MAX), readers, takes_others).await
    }

    async fn read_within(
        &mut self,
        times: Range<Timestamp>,
        readers: Vec<PartitionReader>,
        takes_others: bool,
    ) -> Result<(), Error> {
        if readers.is_empty() {
            return Ok(());
        }
        let plan = Plan { times, scan: false, follow: false, readers, last_given: None };
        // A transaction that stays open is then an error, and not a window that was merely slow.
        let options = Options::plain(self.request.transaction_wait.min(WINDOW_TIME / 4));
        let mut replay = Replay::start(self.client, self.topic.clone(), plan, options).await?;
        let deadline = Instant::now() + WINDOW_TIME;
        while Instant::now() < deadline
            && let Ok(has_more) = timeout_at(deadline, replay.fill()).await
        {
            if !has_more? {
                return Ok(());
            }
            while let Some(replayed) = replay.peek()? {
                self.take(replayed, takes_others);
                replay.advance();
            }
            self.observer.advance(self.contrast.records(Side::Inside), self.searched);
        }
        self.was_cut_short = true;
        Ok(())
    }

    fn take(&mut self, Replayed { source, record, .. }: Replayed<'_>, takes_others: bool) {
        let Request { queries, selection, .. } = self.request;
        let mut session = selection.decoder.session();
        let entry = Entry { topic: &source.topic, partition: source.partition, record };
        self.searched += Searched::of(record);
        let is_in_range = self.times.contains(&record.timestamp)
            && self.offsets.get(&source.partition).is_some_and(|offsets| offsets.contains(&record.offset))
            && queries.iter().any(|query| query.target.covers(source));
        let outcome = if is_in_range { selection.filter.test(&mut session, entry) } else { Ok(false) };
        match outcome {
            Ok(true) => self.contrast.add(Side::Inside, &mut session, entry),
            Err(Trouble::Undecodable(_)) => {}
            _ if takes_others => self.contrast.add(Side::Outside, &mut session, entry),
            _ => self.is_sample = true,
        }
        if let Err(trouble) = outcome {
            self.observer.skip(Skipped { source: source.clone(), moment: record.moment(), trouble });
        }
    }

    fn conclude(self) -> Differences {
        let mut ranked = self.contrast.ranked();
        // A window that was cut short has favoured the partitions that answered first.
        ranked.retain(|it| !(self.was_cut_short && matches!(it.field.filter, Some(Filter::Partition(_)))));
        let [inside, outside] = [Side::Inside, Side::Outside].map(|side| self.contrast.records(side));
        Differences { inside, outside, is_sample: self.is_sample || self.was_cut_short, ranked }
    }
}
