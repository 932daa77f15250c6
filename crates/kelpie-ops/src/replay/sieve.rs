//! Decompressing, decoding and filtering on every core, in jobs whose results are taken in the order that they began.

use std::collections::VecDeque;
use std::ops::{AddAssign, Range};
use std::sync::Arc;
use std::{mem, thread};

use kelpie_client::TopicPartition;
use kelpie_records::{Entry, Trouble};
use kelpie_wire::batch::{BatchError, Codec, Moment, Record};
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::fetcher::PartitionData;
use super::reader::FetchedRecords;
use super::{AtHand, Error, Plan};
use crate::task::Task;
use crate::{Render, Selection};

/// A job takes this much of what was fetched, or one batch if that is larger.
const JOB_BYTES: usize = 256 << 10;
/// A job hands in what it has once that keeps this much memory in use. The rest becomes another job.
const RESULT_BYTES: usize = 1 << 20;
/// With the sizes above, this bounds the memory on a machine of any size.
const MAX_JOBS: usize = 24;

/// What to do with the records that are fetched.
#[derive(Debug, Clone)]
pub struct Sifting {
    /// Which of them to give.
    pub selection: Selection,
    /// With this, a record is given as its rendering, and without its key, value and headers.
    pub render: Option<Arc<dyn Render>>,
    /// Whether a record that cannot be decoded ends the replay, so that no saved position is ever past one.
    pub stops_at_undecodable: bool,
}

/// A record that was neither shown nor ruled out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "their types say what they are")]
pub struct Skipped {
    pub source: TopicPartition,
    pub moment: Moment,
    pub trouble: Trouble,
}

/// How much has been looked at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Searched {
    /// The records in the range.
    pub records: u64,
    /// The size of their keys and values, uncompressed.
    pub bytes: u64,
}

impl Searched {
    /// One record.
    pub fn of(record: &Record) -> Self {
        let bytes = [&record.key, &record.value].into_iter().flatten().map(Bytes::len).sum::<usize>();
        Self { records: 1, bytes: bytes as u64 }
    }
}

impl AddAssign for Searched {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
    }
}

#[derive(Debug)]
pub(super) struct Sieve {
    sifting: Sifting,
    max_jobs: usize,
    jobs: VecDeque<Job>,
    ready: Results,
    pub(super) skipped: Vec<Skipped>,
    pub(super) searched: Searched,
}

#[derive(Debug)]
struct Job {
    reader: usize,
    position: Offset,
    task: Task<(Results, FetchedRecords)>,
}

#[derive(Debug, Default)]
struct Results {
    reader: usize,
    outcomes: VecDeque<Outcome>,
    renderings: Bytes,
    searched: Searched,
}

#[derive(Debug)]
enum Outcome {
    Match(Record, Codec, Range<usize>),
    Skipped(Moment, Trouble),
    /// Nothing can be read from this offset on.
    Damaged(Offset, BatchError),
}

impl Sieve {
    pub(super) fn new(sifting: Sifting) -> Self {
        // Results are taken in order, so a core that is done needs more to go on with.
        let max_jobs = thread::available_parallelism().map_or(1, usize::from).saturating_mul(2).min(MAX_JOBS);
        let (jobs, ready, skipped, searched) = Default::default();
        Self { sifting, max_jobs, jobs, ready, skipped, searched }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Begins as many jobs as there is room for.
    pub(super) fn feed(&mut self, fetched: &mut VecDeque<PartitionData>, plan: &Plan) {
        while self.jobs.len() < self.max_jobs
            && let Some(data) = fetched.front_mut()
        {
            match data.records.split_front(JOB_BYTES) {
                Some(records) => self.jobs.push_back(self.begin(data.reader, records, plan)),
                None => _ = fetched.pop_front(),
            }
        }
    }

    /// Waits for the oldest job, once the results of the one before have been taken.
    pub(super) async fn wait(&mut self, plan: &Plan) {
        let Some(job) = self.jobs.front_mut().filter(|_| self.ready.outcomes.is_empty()) else { return };
        let (results, rest) = (&mut job.task).await;
        self.jobs.pop_front();
        if !rest.is_exhausted() && !matches!(results.outcomes.back(), Some(Outcome::Damaged(..))) {
            self.jobs.push_front(self.begin(results.reader, rest, plan));
        }
        self.searched += results.searched;
        self.ready = results;
    }

    pub(super) fn peek(&mut self, plan: &Plan) -> Result<Option<AtHand<'_>>, Error> {
        let Results { reader, outcomes, .. } = &mut self.ready;
        let source = || plan.readers[*reader].partition.clone();
        while let Some(Outcome::Skipped(moment, trouble)) = outcomes.front() {
            if let Trouble::Undecodable(why) = trouble
                && self.sifting.stops_at_undecodable
            {
                return Err(Error::Undecodable(source(), moment.offset, why.clone()));
            }
            self.skipped.push(Skipped { source: source(), moment: *moment, trouble: trouble.clone() });
            outcomes.pop_front();
        }
        match outcomes.front() {
            Some(Outcome::Match(record, codec, _)) => Ok(Some((*reader, record, *codec))),
            Some(Outcome::Damaged(_, error)) => Err(Error::of(&source(), error.clone())),
            _ => Ok(None),
        }
    }

    /// Passes the record that [`Self::peek`] gave, and gives its rendering.
    pub(super) fn advance(&mut self) -> Bytes {
        match self.ready.outcomes.pop_front_if(|outcome| matches!(outcome, Outcome::Match(..))) {
            Some(Outcome::Match(.., rendering)) => self.ready.renderings.slice(rendering),
            _ => Bytes::new(),
        }
    }

    /// Puts each reader back to the first record that is in a job, or has yet to be taken.
    pub(super) fn rewind(&self, plan: &mut Plan) {
        self.jobs.iter().rev().for_each(|job| plan.readers[job.reader].position = job.position);
        if let Some(outcome) = self.ready.outcomes.front() {
            let (Outcome::Match(Record { offset, .. }, ..)
            | Outcome::Skipped(Moment { offset, .. }, _)
            | Outcome::Damaged(offset, _)) = outcome;
            plan.readers[self.ready.reader].position = *offset;
        }
    }

    fn begin(&self, reader: usize, mut records: FetchedRecords, plan: &Plan) -> Job {
        let position = records.position();
        let (sifting, source, times) =
            (self.sifting.clone(), plan.readers[reader].partition.clone(), plan.times.clone());
        let task = Task::spawn_blocking(move || {
            (Results { reader, ..sift(&sifting, &source, &times, &mut records) }, records)
        });
        Job { reader, position, task }
    }
}

fn sift(sifting: &Sifting, source: &TopicPartition, times: &Range<Timestamp>, records: &mut FetchedRecords) -> Results {
    let Sifting { selection, render, .. } = sifting;
    let mut session = selection.decoder.session();
    let mut results = Results::default();
    let mut renderings = Vec::new();
    // A record that is kept keeps its whole batch, so all that is read from then on counts.
    let mut held_bytes = 0;
    while held_bytes + renderings.len() + results.outcomes.len() * size_of::<Outcome>() < RESULT_BYTES {
        let (mut record, codec) = match records.take(times) {
            Ok(Some(next)) => next,
            Ok(None) => break,
            Err(error) => {
                results.outcomes.push_back(Outcome::Damaged(records.position(), error));
                break;
            }
        };
        let searched = Searched::of(&record);
        results.searched += searched;
        let entry = Entry { topic: &source.topic, partition: source.partition, record: &record };
        let start = renderings.len();
        let moment = record.moment();
        let outcome = selection.filter.test(&mut session, entry).and_then(|is_match| match render {
            Some(render) if is_match => render.render(&mut session, entry, &mut renderings).map(|()| true),
            _ => Ok(is_match),
        });
        let is_match = outcome.unwrap_or_else(|trouble| {
            let is_match = matches!(trouble, Trouble::Unshown(_));
            renderings.truncate(start);
            results.outcomes.push_back(Outcome::Skipped(moment, trouble));
            is_match
        });
        if render.is_none() && (held_bytes > 0 || is_match) {
            held_bytes += 1 + searched.bytes as usize + mem::size_of_val(&record.headers[..]);
        }
        if is_match {
            if render.is_some() {
                record = Record { key: None, value: None, headers: Vec::new(), ..record };
            }
            results.outcomes.push_back(Outcome::Match(record, codec, start..renderings.len()));
        }
    }
    Results { renderings: renderings.into(), ..results }
}
