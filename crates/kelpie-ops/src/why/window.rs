//! The recent past of one group in a series of looks that has no end.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::TopicPartition;
use tokio::time::Instant;

use super::baseline::Baseline;
use super::observation::Observation;
use super::sample::Sample;
use super::{Cause, Diagnosis, Finding, Holder, Replication};
use crate::Application;
use crate::survey::Each;

/// How long something must last to be a cause. Most clients commit every 5 s.
const SHORTEST: Duration = Duration::from_secs(6);
/// How many looks are kept in the length of a window. More would find a stall a little sooner.
const STEPS: u32 = 3;

/// The looks that later ones will be held against.
#[derive(Debug, Default)]
pub(super) struct Window {
    /// The oldest first. Only that one may be older than the window is long.
    kept: VecDeque<Look>,
    previous: Option<Look>,
    unsettled_since: Option<Instant>,
}

#[derive(Debug, Clone)]
struct Look {
    at: Instant,
    baseline: Arc<Baseline>,
    /// How many rebalances had begun by then, since the window's first look.
    rebalances: u32,
}

/// What a window shows at one look.
#[derive(Debug)]
pub(super) struct Evidence {
    seen: Observation,
    application: Application,
    watched: Duration,
    /// Whether the group is unsettled, and has not been so for long.
    may_settle: bool,
}

impl Window {
    /// Takes in a look, and holds it against the latest one that is old enough, or else against the oldest.
    pub(super) fn push(&mut self, sample: Sample, application: Application, at: Instant) -> Evidence {
        if self.would_mislead(&sample) {
            *self = Self::default();
        }
        let group = &sample.lag.group;
        let rebalances = self
            .previous
            .as_ref()
            .map_or(0, |previous| previous.rebalances + u32::from(previous.baseline.has_rebalanced_by(group)));
        // Without members, there is no commit to wait for.
        let interval = application.commit_interval().filter(|_| !group.members.is_empty());
        let length = SHORTEST + interval.map_or(Duration::ZERO, |(interval, _)| interval);
        self.slide(Look { at, baseline: Baseline::of(&sample).into(), rebalances }, length);

        let first = &self.kept[0];
        let rebalances = rebalances - first.rebalances + u32::from(first.baseline.is_rebalancing());
        let seen = Observation { first: first.baseline.clone(), last: sample, rebalances };
        self.unsettled_since = seen.is_unsettled().then(|| self.unsettled_since.unwrap_or(at));
        let may_settle = self.unsettled_since.is_some_and(|since| at - since < SHORTEST);
        Evidence { seen, application, watched: at - first.at, may_settle }
    }

    fn would_mislead(&self, Sample { lag, .. }: &Sample) -> bool {
        let Some((first, previous)) = self.kept.front().zip(self.previous.as_ref()) else { return false };
        // The last commits of members that have left would be taken for those of a job that never joins. Members that
        // come and go without a commit change nothing, or a consumer that keeps crashing would never be found.
        let has_stopped = previous.baseline.is_deserted_by(&lag.group) && first.baseline.advance_to(lag) > 0;
        has_stopped || previous.baseline.is_undone_by(lag)
    }

    fn slide(&mut self, look: Look, length: Duration) {
        if self.kept.back().is_none_or(|newest| look.at - newest.at >= length / STEPS) {
            self.kept.push_back(look.clone());
        }
        while self.kept.get(1).is_some_and(|second| look.at - second.at >= length) {
            self.kept.pop_front();
        }
        self.previous = Some(look);
    }
}

impl Evidence {
    /// The partitions whose last stable offset a transaction has held for long enough to ask whose it is.
    pub(super) fn held_by_transactions(&self) -> BTreeSet<TopicPartition> {
        self.lasting(Observation::is_held_by_transaction)
    }

    /// The partitions whose high watermark has been held for long enough to ask by which replicas.
    pub(super) fn held_by_replicas(&self) -> BTreeSet<TopicPartition> {
        self.lasting(Observation::is_held_by_replica)
    }

    fn lasting(&self, holds: fn(&Observation, &TopicPartition) -> bool) -> BTreeSet<TopicPartition> {
        if self.watched < SHORTEST { BTreeSet::new() } else { self.seen.partitions_where(holds) }
    }

    /// `holders` and `replication` may also cover partitions that hold back only other groups.
    pub(super) fn diagnose(self, holders: &Each<Holder>, replication: &Each<Replication>) -> Diagnosis {
        let holders = only(holders, self.held_by_transactions());
        let replication = only(replication, self.held_by_replicas());
        let Self { seen, application, watched, may_settle } = self;
        let is_young = watched < SHORTEST;
        let is_premature = may_settle || (is_young && seen.is_in_doubt());
        let is_proven = |Finding { cause, partitions }: &Finding| match (cause, partitions.is_empty()) {
            // An idle group is no stall, however briefly it was watched.
            (Cause::NoMembers, true) => true,
            (_, true) => !is_young && !may_settle,
            (_, false) => !is_young || !cause.needs_time(),
        };
        let mut diagnosis = Diagnosis::of(seen, application, watched, &holders, &replication);
        diagnosis.findings.retain(is_proven);
        Diagnosis { is_premature, ..diagnosis }
    }
}

fn only<T: Clone>(all: &Each<T>, partitions: BTreeSet<TopicPartition>) -> Each<T> {
    partitions.into_iter().filter_map(|partition| all.get(&partition).map(|it| (partition, it.clone()))).collect()
}
