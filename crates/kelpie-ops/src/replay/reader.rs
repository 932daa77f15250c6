//! Fetching for lanes, a round at a time.
//!
//! A lane that has left the range behind rests until all have, so that the range's records come before the long search
//! for late ones.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use kelpie_client::{Answers, Client, FetchOptions, Fetched};
use kelpie_wire::{IsolationLevel, Offset, Timestamp};
use tokio::time::Instant;

use super::lane::Stretch;
use super::{Error, Lane, Notice, Options, Plan};
use crate::TopicIdentity;
use crate::cutoff::{Cutoff, Outlook};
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
pub(super) struct Reader {
    pub(super) client: Client,
    pub(super) topic: TopicIdentity,
    /// Its positions are where to fetch from, which is past the records that are at hand.
    pub(super) plan: Plan,
    pub(super) options: Options,
    /// One for each of the plan's lanes.
    pub(super) states: Vec<LaneState>,
    pub(super) notices: Vec<Notice>,
    pub(super) stall: Stall,
    /// When the topic was last looked at for new partitions.
    pub(super) watched_at: Option<Instant>,
    broker_bytes: usize,
    /// Whether the lanes that rested have been taken up again.
    has_turned: bool,
}

/// What is known of a lane while it is read, and need not outlast that.
#[derive(Debug)]
pub(super) struct LaneState {
    pub(super) cutoff: Cutoff,
    /// It has left the range behind.
    is_trailing: bool,
    /// The last stable offset in the latest answer.
    last_stable: Offset,
    /// The open transaction that it waits for.
    pub(super) hold: Option<Hold>,
    /// It has had all that there was, at some time since this was last cleared.
    pub(super) has_caught_up: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Hold {
    pub(super) offset: Offset,
    pub(super) since: Instant,
    /// Whether it is known to hide a record that is wanted.
    pub(super) is_relevant: bool,
    pub(super) is_announced: bool,
}

impl LaneState {
    pub(super) fn new(cutoff: Cutoff) -> Self {
        Self { cutoff, is_trailing: false, last_stable: Offset(0), hold: None, has_caught_up: false }
    }
}

/// Fetches that are under way.
#[derive(Debug)]
pub(super) struct Round {
    lanes: Vec<usize>,
    started: Instant,
    answers: Task<Answers<Fetched>>,
}

/// What a round gave one lane.
#[derive(Debug)]
pub(super) struct Share {
    pub(super) lane: usize,
    pub(super) stretch: Stretch,
    /// It got nothing although its log has more, most likely because other lanes used up the response.
    pub(super) is_starved: bool,
}

impl Reader {
    pub(super) async fn open(
        client: &Client,
        topic: TopicIdentity,
        plan: Plan,
        options: Options,
    ) -> Result<Self, Error> {
        let client = client.retrying_for(TIMEOUT);
        let leaders: BTreeSet<_> = topic.confirm(&client).await?.partitions.values().map(|it| it.leader).collect();
        let may_cut = |lane: &&Lane| !plan.scan && plan.times.end < Timestamp(i64::MAX) && !lane.is_finished();
        let mut survey =
            Survey::new(&client, plan.lanes.iter().filter(may_cut).map(|it| it.partition.clone()).collect());
        // Without its last batch, a lane is only read further, and that tells what is wrong with it.
        let extents: Each<_> = survey.extents().await;
        let last_batches = survey.last_appended(&extents).await;
        let cutoff = |lane: &Lane| Cutoff::new(plan.times.end, options.lateness, last_batches.get(&lane.partition));
        Ok(Self {
            states: plan.lanes.iter().map(cutoff).map(LaneState::new).collect(),
            broker_bytes: ROUND_BYTES / leaders.len().max(1),
            // A lane without an end is never read through, and a scan is asked to read all.
            has_turned: plan.scan || plan.lanes.iter().any(|lane| lane.end.is_none()),
            client,
            topic,
            plan,
            options,
            notices: Vec::new(),
            stall: Stall::default(),
            watched_at: None,
        })
    }

    /// Whether a lane should be in a round.
    pub(super) fn is_due(&self, lane: usize) -> bool {
        let state = &self.states[lane];
        !self.plan.lanes[lane].is_at_limit() && (self.has_turned || !state.is_trailing && state.hold.is_none())
    }

    /// Takes up the lanes that rested, once no other is due. Says whether there were any.
    pub(super) fn turn_to_the_rest(&mut self) -> bool {
        if mem::replace(&mut self.has_turned, true) {
            return false;
        }
        let trailing = self.open_lanes().filter(|(_, state)| state.is_trailing && !state.cutoff.may_end_early());
        let offsets = offsets_up_to(trailing.map(|(lane, _)| (lane, lane.limit())));
        self.notices.extend((offsets > 0).then_some(Notice::Trailing(offsets)));
        self.open_lanes().next().is_some()
    }

    pub(super) fn unfetched_offsets(&self) -> u64 {
        let goal = |lane: &Lane| lane.limit().filter(|_| self.has_turned).or(Some(lane.likely_end));
        offsets_up_to(self.open_lanes().map(|(lane, _)| (lane, goal(lane))))
    }

    pub(super) fn checks_for_late_records(&self) -> bool {
        let has_rest = |lane: &Lane| lane.end.is_some_and(|end| lane.likely_end < end);
        self.open_lanes().any(|(lane, state)| has_rest(lane) && !state.cutoff.may_end_early())
    }

    /// The lanes that are not at their limits.
    pub(super) fn open_lanes(&self) -> impl Iterator<Item = (&Lane, &LaneState)> {
        self.plan.lanes.iter().zip(&self.states).filter(|(lane, _)| !lane.is_at_limit())
    }

    /// Starts a round, which goes on whenever this thread waits for anything.
    pub(super) fn request(&self, lanes: Vec<usize>, is_idle: bool) -> Round {
        // A leader that has records holds a fetch only until it has them at hand, as from tiered storage.
        let are_behind = lanes.iter().all(|&lane| self.plan.lanes[lane].position < self.states[lane].last_stable);
        let positions = lanes.iter().map(|&lane| &self.plan.lanes[lane]);
        let positions = positions.map(|lane| (lane.partition.clone(), lane.position)).collect();
        let options = FetchOptions {
            isolation: IsolationLevel::ReadCommitted,
            max_wait: if is_idle || are_behind { MAX_WAIT } else { Duration::ZERO },
            partition_bytes: PARTITION_BYTES,
            broker_bytes: self.broker_bytes as i32,
        };
        let client = self.client.clone();
        let answers = Task::spawn(async move { client.fetch_with(positions, options).await });
        Round { lanes, started: Instant::now(), answers }
    }

    /// Waits for a round, and moves each lane past its share. No lane moves if this fails or is cancelled.
    pub(super) async fn receive(&mut self, round: Round) -> Result<Vec<Share>, Error> {
        let answers = self.check(&round.lanes, round.answers.await).await?;
        let is_closing = self.options.closes_at.is_some_and(|closes_at| round.started >= closes_at);
        let shares = round.lanes.into_iter().zip(answers).map(|(lane, fetched)| self.share(lane, fetched, is_closing));
        let mut shares = shares.collect::<Result<Vec<_>, _>>()?;
        if shares.iter().all(|share| share.stretch.offsets.is_empty()) {
            self.overcome(&mut shares).await?;
        } else {
            self.stall = Stall::default();
        }
        for Share { lane, stretch, .. } in &shares {
            self.plan.lanes[*lane].position = stretch.offsets.end;
        }
        Ok(shares)
    }

    fn share(&mut self, index: usize, fetched: Fetched, is_closing: bool) -> Result<Share, Error> {
        let (lane, state) = (&mut self.plan.lanes[index], &mut self.states[index]);
        let (last_stable, high_watermark) = (fetched.last_stable, fetched.high_watermark);
        if is_closing {
            lane.end.get_or_insert(high_watermark);
        }
        let (stretch, outlook) =
            lane.sift(fetched, &mut state.cutoff).map_err(|error| Error::of(&lane.partition, error))?;
        let reached = stretch.offsets.end;
        let is_held = (last_stable..high_watermark).contains(&reached);
        let hold = Hold { offset: last_stable, since: Instant::now(), is_relevant: false, is_announced: false };
        state.hold = is_held.then(|| state.hold.filter(|held| held.offset == last_stable).unwrap_or(hold));
        state.last_stable = last_stable;
        state.is_trailing |= outlook == Outlook::Trailing;
        state.has_caught_up |= reached >= last_stable;
        // A new leader's bounds may trail the old one's for a moment, so a limit counts as well.
        let has_more = lane.limit().map_or(reached < last_stable, |limit| reached < limit && !is_held);
        Ok(Share { lane: index, is_starved: stretch.offsets.is_empty() && has_more, stretch })
    }
}

fn offsets_up_to<'a>(goals: impl Iterator<Item = (&'a Lane, Option<Offset>)>) -> u64 {
    goals.filter_map(|(lane, goal)| u64::try_from(goal? - lane.position).ok()).fold(0, u64::saturating_add)
}
