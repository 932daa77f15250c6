//! Fetching for lanes, and telling a gap in the log from records that are slow to come.

use std::collections::BTreeSet;
use std::time::Duration;

use kelpie_client::{Answers, Client, FetchOptions, Fetched, Topic};
use kelpie_wire::{ErrorCode, IsolationLevel, Offset};
use tokio::time::Instant;

use super::lane::Stretch;
use super::{Error, Plan};
use crate::stall::{self, Stall};
use crate::survey::Each;
use crate::task::Task;

/// The limit for one round of fetches, which the leaders share.
const ROUND_BYTES: usize = 8 << 20;
/// A round ends only when its last leader answers, so an idle one must not wait long.
const IDLE_WAIT: Duration = Duration::from_millis(200);
/// How long an election may take.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Reader {
    client: Client,
    /// Its positions are where to fetch from, which is past the records that are at hand.
    pub(super) plan: Plan,
    broker_bytes: usize,
    closes_at: Option<Instant>,
    stall: Stall,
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
    pub(super) is_crowded_out: bool,
}

impl Reader {
    pub(super) fn new(client: &Client, topic: &Topic, plan: Plan, closes_at: Option<Instant>) -> Self {
        let leaders: BTreeSet<_> = topic.partitions.values().map(|partition| partition.leader).collect();
        let broker_bytes = ROUND_BYTES / leaders.len().max(1);
        Self { client: client.retrying_for(PATIENCE), plan, broker_bytes, closes_at, stall: Stall::default() }
    }

    /// Starts a round, which goes on whenever this thread waits for anything.
    pub(super) fn request(&self, lanes: Vec<usize>, partition_bytes: usize, may_wait: bool) -> Round {
        let positions = lanes.iter().map(|&lane| &self.plan.lanes[lane]);
        let positions = positions.map(|lane| (lane.partition.clone(), lane.position)).collect();
        let options = FetchOptions {
            isolation: IsolationLevel::ReadCommitted,
            max_wait: if may_wait { IDLE_WAIT } else { Duration::ZERO },
            partition_bytes: partition_bytes.min(ROUND_BYTES) as i32,
            broker_bytes: self.broker_bytes as i32,
        };
        let client = self.client.clone();
        let answers = Task::spawn(async move { client.fetch_with(positions, options).await });
        Round { lanes, started: Instant::now(), answers }
    }

    /// Waits for a round. The caller moves each lane's position, by as much of its stretch as it keeps.
    pub(super) async fn receive(&mut self, round: Round) -> Result<Vec<Share>, Error> {
        let mut answers = round.answers.await;
        let is_closing = self.closes_at.is_some_and(|closes_at| round.started >= closes_at);
        let too_late = (!self.plan.scan).then_some(self.plan.times.end);
        let (mut shares, mut gap_ends) = (Vec::new(), Vec::new());
        for index in round.lanes {
            let lane = &mut self.plan.lanes[index];
            let answer = answers.remove(&lane.partition).unwrap_or(Err(kelpie_client::Error::Unanswered));
            let fetched = answer.map_err(|error| match error.code() {
                Some(ErrorCode::OFFSET_OUT_OF_RANGE) => Error::Overtaken(lane.partition.clone(), lane.position),
                _ => Error::Partition(lane.partition.clone(), error.into()),
            })?;
            let (last_stable, high_watermark, is_empty) =
                (fetched.last_stable, fetched.high_watermark, fetched.records.is_empty());
            if is_closing {
                lane.end.get_or_insert(high_watermark);
            }
            let stretch = lane.sift(fetched, too_late).map_err(|error| Error::unreadable(&lane.partition, error))?;
            // A new leader's bounds may trail the old one's for a moment, so a fixed end counts as well.
            let has_more = lane.position < last_stable || !self.plan.follow;
            let is_crowded_out = stretch.offsets.is_empty() && has_more && !lane.is_finished();
            gap_ends.push(if is_empty { last_stable } else { lane.position });
            shares.push(Share { lane: index, stretch, is_crowded_out });
        }
        if shares.iter().all(|share| share.stretch.offsets.is_empty()) {
            self.cross_gaps(&mut shares, &gap_ends).await?;
        } else {
            self.stall = Stall::default();
        }
        Ok(shares)
    }

    /// Deals with a round that gave nothing at all, so that no lane can have been crowded out of it.
    async fn cross_gaps(&mut self, shares: &mut [Share], gap_ends: &[Offset]) -> Result<(), Error> {
        let stuck = shares.iter().filter(|share| share.is_crowded_out).map(|share| &self.plan.lanes[share.lane]);
        let positions: Each<_> = stuck.map(|lane| (lane.partition.clone(), lane.position)).collect();
        let Some((partition, &position)) = positions.first_key_value() else { return Ok(()) };
        let are_local = stall::are_local(&self.client, &positions).await;
        let mut has_crossed = false;
        for (share, &gap_end) in shares.iter_mut().zip(gap_ends) {
            if are_local && share.is_crowded_out && gap_end > share.stretch.offsets.end {
                (share.stretch.offsets.end, share.is_crowded_out, has_crossed) = (gap_end, false, true);
            }
        }
        if has_crossed || self.stall.sit_out().await {
            return Ok(());
        }
        Err(Error::Partition(partition.clone(), crate::Error::Stalled(position)))
    }
}
