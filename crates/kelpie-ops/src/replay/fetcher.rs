//! Fetching for readers, a round at a time.
//!
//! A reader that has left the range behind rests until all have, so that the range's records come before the long
//! search for late ones.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use kelpie_client::{Answers, Client, FetchOptions, Fetched};
use kelpie_wire::messages::find_candidates::Sought;
use kelpie_wire::{IsolationLevel, Offset, Timestamp};
use tokio::time::Instant;

use super::reader::FetchedRecords;
use super::{Error, Notice, Options, PartitionReader, Plan};
use crate::TopicIdentity;
use crate::cutoff::{Cutoff, Outlook};
use crate::guide::{self, Guide};
use crate::stall::Stall;
use crate::survey::{Each, Survey};
use crate::task::Task;

/// The limit for one round of fetches, which the leaders share.
const ROUND_BYTES: usize = 8 << 20;
const PARTITION_BYTES: i32 = 4 << 20;
/// A round ends only when its last leader answers, so an idle one must not wait long.
const MAX_WAIT: Duration = Duration::from_millis(200);
/// How long an election may take.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Fetcher {
    pub(super) client: Client,
    pub(super) topic: TopicIdentity,
    /// Its positions are where to fetch from, which is past the records that are at hand.
    pub(super) plan: Plan,
    pub(super) options: Options,
    /// One for each of the plan's readers.
    pub(super) states: Vec<ReaderState>,
    pub(super) notices: Vec<Notice>,
    pub(super) stall: Stall,
    /// When the topic was last looked at for new partitions.
    pub(super) watched_at: Option<Instant>,
    /// What the brokers' indexes are asked for, unless the user has said how much to read.
    sought: Option<Sought>,
    round_trip: Duration,
    broker_bytes: usize,
    /// Whether the readers that rested have been taken up again.
    has_turned: bool,
}

/// What is known of a reader while it is read, and need not outlast that.
#[derive(Debug)]
pub(super) struct ReaderState {
    pub(super) cutoff: Cutoff,
    guide: Guide,
    /// It has left the range behind.
    is_trailing: bool,
    /// The last stable offset in the latest answer.
    last_stable: Offset,
    /// The open transaction that it waits for.
    pub(super) open_transaction: Option<OpenTransaction>,
    /// It has had all that there was, at some time since this was last cleared.
    pub(super) has_caught_up: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct OpenTransaction {
    pub(super) offset: Offset,
    pub(super) since: Instant,
    /// Whether it is known to hide a record that is wanted.
    pub(super) is_relevant: bool,
    pub(super) is_announced: bool,
}

impl ReaderState {
    pub(super) fn new(cutoff: Cutoff) -> Self {
        Self {
            cutoff,
            guide: Guide::default(),
            is_trailing: false,
            last_stable: Offset(0),
            open_transaction: None,
            has_caught_up: false,
        }
    }
}

/// Fetches that are under way.
#[derive(Debug)]
pub(super) struct Round {
    readers: Vec<usize>,
    started: Instant,
    answers: Task<Answers<Fetched>>,
}

impl Round {
    pub(super) fn has_arrived(&self) -> bool {
        self.answers.is_finished()
    }
}

/// What a round gave one reader.
#[derive(Debug)]
pub(super) struct PartitionData {
    pub(super) reader: usize,
    pub(super) records: FetchedRecords,
    /// It got nothing although its log has more, most likely because other readers used up the response.
    pub(super) is_starved: bool,
    fetched_bytes: usize,
}

impl Fetcher {
    pub(super) async fn open(
        client: &Client,
        topic: TopicIdentity,
        plan: Plan,
        options: Options,
    ) -> Result<Self, Error> {
        let client = client.retrying_for(TIMEOUT);
        let started = Instant::now();
        let leaders: BTreeSet<_> = topic.confirm(&client).await?.partitions.values().map(|it| it.leader).collect();
        let round_trip = started.elapsed();
        let sought = guide::sought(&plan.times, options.sifting.as_ref().map(|it| &it.selection));
        let may_cut =
            |reader: &&PartitionReader| !plan.scan && plan.times.end < Timestamp(i64::MAX) && !reader.is_finished();
        let mut survey =
            Survey::new(&client, plan.readers.iter().filter(may_cut).map(|it| it.partition.clone()).collect());
        // Without its last batch, a reader is only read further, and that tells what is wrong with it.
        let extents: Each<_> = survey.extents().await;
        let last_batches = survey.last_appended(&extents).await;
        let cutoff = |reader: &PartitionReader| {
            Cutoff::new(plan.times.end, options.lateness, last_batches.get(&reader.partition))
        };
        let mut fetcher = Self {
            sought: sought.filter(|_| !plan.scan && options.lateness.is_none()),
            round_trip,
            states: plan.readers.iter().map(cutoff).map(ReaderState::new).collect(),
            broker_bytes: ROUND_BYTES / leaders.len().max(1),
            // A reader without an end is never read through, and a scan is asked to read all.
            has_turned: plan.scan || plan.readers.iter().any(|reader| reader.end.is_none()),
            client,
            topic,
            plan,
            options,
            notices: Vec::new(),
            stall: Stall::default(),
            watched_at: None,
        };
        fetcher.consult_indexes().await;
        (0..fetcher.states.len()).for_each(|reader| fetcher.move_to(reader, fetcher.plan.readers[reader].position, 0));
        Ok(fetcher)
    }

    /// Asks where to read, for the readers that will soon need to know. None moves, since it may be in a round.
    pub(super) async fn consult_indexes(&mut self) {
        let Some(sought) = &self.sought else { return };
        let is_due = |(reader, state): &(&PartitionReader, &mut ReaderState)| {
            !reader.is_finished() && state.guide.is_running_out()
        };
        let due: Vec<_> = self.plan.readers.iter().zip(&mut self.states).filter(is_due).collect();
        let ranges = due.iter().map(|(reader, state)| {
            (reader.partition.clone(), state.guide.unknown(reader.position..reader.end.unwrap_or(Offset(i64::MAX))))
        });
        let mut pages = guide::ask(&self.client, ranges.collect(), sought, self.round_trip).await;
        for (reader, state) in due {
            let page = pages.remove(&reader.partition).filter(|page| Some(page.topic_id) == self.topic.id);
            state.guide.extend(reader.position, page);
        }
    }

    /// Moves a reader to an offset, and on past any that are ruled out.
    fn move_to(&mut self, index: usize, reached: Offset, fetched_bytes: usize) {
        let reader = &mut self.plan.readers[index];
        let next = self.states[index].guide.next(reached, fetched_bytes);
        reader.position = reached.max(reader.limit().map_or(next, |limit| limit.min(next)));
    }

    /// Whether a reader should be in a round.
    pub(super) fn is_due(&self, reader: usize) -> bool {
        let state = &self.states[reader];
        !self.plan.readers[reader].is_at_limit()
            && (self.has_turned || !state.is_trailing && state.open_transaction.is_none())
    }

    /// Takes up the readers that rested, once no other is due. Says whether there were any.
    pub(super) fn turn_to_the_rest(&mut self) -> bool {
        if mem::replace(&mut self.has_turned, true) {
            return false;
        }
        let trailing = self.open_readers().filter(|(_, state)| state.is_trailing && !state.cutoff.may_end_early());
        let offsets = offsets_up_to(trailing.map(|(reader, _)| (reader, reader.limit())));
        self.notices.extend((offsets > 0).then_some(Notice::Trailing(offsets)));
        self.open_readers().next().is_some()
    }

    pub(super) fn unfetched_offsets(&self) -> u64 {
        let goal = |reader: &PartitionReader| reader.limit().filter(|_| self.has_turned).or(Some(reader.likely_end));
        offsets_up_to(self.open_readers().map(|(reader, _)| (reader, goal(reader))))
    }

    pub(super) fn checks_for_late_records(&self) -> bool {
        let has_rest = |reader: &PartitionReader| reader.end.is_some_and(|end| reader.likely_end < end);
        self.open_readers()
            .any(|(reader, state)| has_rest(reader) && !state.cutoff.may_end_early() && !state.guide.has_ruled_out())
    }

    /// The readers that are not at their limits.
    pub(super) fn open_readers(&self) -> impl Iterator<Item = (&PartitionReader, &ReaderState)> {
        self.plan.readers.iter().zip(&self.states).filter(|(reader, _)| !reader.is_at_limit())
    }

    /// Starts a round, which goes on whenever this thread waits for anything.
    pub(super) fn request(&self, readers: Vec<usize>, is_idle: bool) -> Round {
        // A leader that has records holds a fetch only until it has them at hand, as from tiered storage.
        let are_behind =
            readers.iter().all(|&reader| self.plan.readers[reader].position < self.states[reader].last_stable);
        let position = |&reader: &usize| {
            let PartitionReader { partition, position, .. } = &self.plan.readers[reader];
            (partition.clone(), (*position, self.states[reader].guide.fetch_bytes()))
        };
        let positions = readers.iter().map(position).collect();
        let options = FetchOptions {
            isolation: IsolationLevel::ReadCommitted,
            max_wait: if is_idle || are_behind { MAX_WAIT } else { Duration::ZERO },
            partition_bytes: PARTITION_BYTES,
            broker_bytes: self.broker_bytes as i32,
        };
        let client = self.client.clone();
        let answers = Task::spawn(async move { client.fetch_limited(positions, options).await });
        Round { readers, started: Instant::now(), answers }
    }

    /// Waits for a round, and moves each reader past what it got. No reader moves if this fails or is cancelled.
    pub(super) async fn receive(&mut self, round: Round) -> Result<Vec<PartitionData>, Error> {
        let answers = self.check(&round.readers, round.answers.await).await?;
        let is_closing = self.options.closes_at.is_some_and(|closes_at| round.started >= closes_at);
        let received = round
            .readers
            .into_iter()
            .zip(answers)
            .map(|(reader, fetched)| self.take_answer(reader, fetched, is_closing));
        let mut received = received.collect::<Result<Vec<_>, _>>()?;
        if received.iter().all(|data| data.records.offsets.is_empty()) {
            self.overcome(&mut received).await?;
        } else {
            self.stall = Stall::default();
        }
        received.iter().for_each(|data| self.move_to(data.reader, data.records.offsets.end, data.fetched_bytes));
        Ok(received)
    }

    fn take_answer(&mut self, index: usize, fetched: Fetched, is_closing: bool) -> Result<PartitionData, Error> {
        let reader = &mut self.plan.readers[index];
        let state = &mut self.states[index];
        let last_stable = fetched.last_stable;
        let high_watermark = fetched.high_watermark;
        let fetched_bytes = fetched.records.len();
        if is_closing {
            reader.end.get_or_insert(high_watermark);
        }
        let (records, outlook) =
            reader.sift(fetched, &mut state.cutoff).map_err(|error| Error::of(&reader.partition, error))?;
        let reached = records.offsets.end;
        let is_held = (last_stable..high_watermark).contains(&reached);
        let open_transaction =
            OpenTransaction { offset: last_stable, since: Instant::now(), is_relevant: false, is_announced: false };
        state.open_transaction = is_held
            .then(|| state.open_transaction.filter(|held| held.offset == last_stable).unwrap_or(open_transaction));
        state.last_stable = last_stable;
        state.is_trailing |= outlook == Outlook::Trailing && !state.guide.has_ruled_out();
        state.has_caught_up |= reached >= last_stable;
        // A new leader's bounds may trail the old one's for a moment, so a limit counts as well.
        let has_more = reader.limit().map_or(reached < last_stable, |limit| reached < limit && !is_held);
        Ok(PartitionData { reader: index, is_starved: records.offsets.is_empty() && has_more, records, fetched_bytes })
    }
}

fn offsets_up_to<'a>(goals: impl Iterator<Item = (&'a PartitionReader, Option<Offset>)>) -> u64 {
    goals.filter_map(|(reader, goal)| u64::try_from(goal? - reader.position).ok()).fold(0, u64::saturating_add)
}
