//! What a leader knows of its followers, and what follows: how far the log is committed, and who belongs in sync.
//!
//! It is a state machine with the time passed in. The controller has the last word on the in-sync set, and this learns
//! of it only from an image. Until then, a replica that was proposed counts as in sync, and so does one that was to go.

use std::time::{Duration, Instant};

use kelpie_metadata::{Image, Partition};
use kelpie_wire::messages::alter_partition::BrokerState;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};

#[derive(Debug)]
pub(crate) struct Leadership {
    node: NodeId,
    state: Partition,
    /// The first of the epochs for which this broker has led without following anyone in between.
    since: LeaderEpoch,
    /// Where the log ended when this epoch began. The last leader may have committed all of that.
    epoch_start: Offset,
    min_isr: usize,
    max_lag: Duration,
    /// The high watermark, which the log's own may trail by a moment.
    committed: Offset,
    followers: Vec<Follower>,
    /// Whether the controller has been asked for a change, and no image has shown the outcome.
    is_asking: bool,
    /// The replicas that such a change may add.
    joining: Vec<NodeId>,
}

#[derive(Debug)]
struct Follower {
    id: NodeId,
    /// As of its last fetch in this epoch.
    position: Option<Position>,
    /// When it last had all that the leader had.
    caught_up_at: Option<Instant>,
    /// When it last fetched, and where the leader's log ended then.
    last_fetch: Option<(Instant, Offset)>,
}

/// What a follower's fetch says of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) broker_epoch: i64,
    pub(crate) start: Offset,
    pub(crate) end: Offset,
}

/// Where a leader's log stands.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) high_watermark: Offset,
    pub(crate) end: Offset,
}

/// A change of the in-sync set to ask the controller for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Proposal {
    pub(crate) leader_epoch: LeaderEpoch,
    pub(crate) partition_epoch: i32,
    pub(crate) isr: Vec<BrokerState>,
}

impl Leadership {
    pub(crate) fn begin(
        node: NodeId,
        state: &Partition,
        min_isr: usize,
        max_lag: Duration,
        log: Extent,
        now: Instant,
    ) -> Self {
        let mut leadership = Self {
            node,
            state: state.clone(),
            since: state.leader_epoch,
            epoch_start: log.end,
            min_isr,
            max_lag,
            committed: log.high_watermark,
            followers: Vec::new(),
            is_asking: false,
            joining: Vec::new(),
        };
        leadership.update(state, min_isr, log, now);
        leadership
    }

    /// Takes in a later state, in which this broker still leads.
    pub(crate) fn update(&mut self, state: &Partition, min_isr: usize, log: Extent, now: Instant) {
        if state.leader_epoch != self.state.leader_epoch {
            self.epoch_start = log.end;
            self.followers.clear();
        }
        if state.partition_epoch != self.state.partition_epoch {
            self.is_asking = false;
            self.joining.clear();
        }
        self.followers.retain(|follower| state.replicas.contains(&follower.id));
        for &id in state.replicas.iter().filter(|&&id| id != self.node) {
            if self.follower(id).is_none() {
                // One that is in sync has the usual time to show it.
                let caught_up_at = state.isr.contains(&id).then_some(now);
                self.followers.push(Follower { id, position: None, caught_up_at, last_fetch: None });
            }
        }
        (self.state, self.min_isr, self.committed) = (state.clone(), min_isr, self.committed.max(log.high_watermark));
    }

    pub(crate) fn epoch(&self) -> LeaderEpoch {
        self.state.leader_epoch
    }

    /// Whether what this broker appended in `epoch` is sure to be in its log still.
    pub(crate) fn has_led_since(&self, epoch: LeaderEpoch) -> bool {
        self.since <= epoch
    }

    /// Notes that the log is growing past `old_end`. An idle follower says nothing, and was caught up until now.
    pub(crate) fn note_append(&mut self, old_end: Offset, now: Instant) {
        for follower in self.followers.iter_mut().filter(|follower| follower.reaches(old_end)) {
            follower.caught_up_at = Some(now);
        }
    }

    pub(crate) fn note_fetch(&mut self, id: NodeId, position: Position, log_end: Offset, now: Instant) {
        let Some(follower) = self.followers.iter_mut().find(|follower| follower.id == id) else { return };
        // Under a steady load it never reaches the end, and it is enough to reach where the end was last time.
        let reached =
            [Some((now, log_end)), follower.last_fetch].into_iter().flatten().find(|&(_, end)| position.end >= end);
        follower.caught_up_at = follower.caught_up_at.max(reached.map(|(time, _)| time));
        (follower.position, follower.last_fetch) = (Some(position), Some((now, log_end)));
    }

    /// Moves the high watermark as far as it may go, and gives it.
    pub(crate) fn commit(&mut self, image: &Image, log_end: Offset, now: Instant) -> Offset {
        // One that is about to join is waited for too, or it could never reach the high watermark under load.
        let counts = |follower: &&Follower| {
            self.is_in_sync(follower.id) || follower.is_current(image) && !self.is_lagging(follower, log_end, now)
        };
        let ends = self.followers.iter().filter(counts).map(|follower| follower.position.map(|position| position.end));
        let reached = ends.fold(Some(log_end), Option::min).filter(|_| has_enough_in_sync(&self.state, self.min_isr));
        self.committed = self.committed.max(reached.unwrap_or_default());
        self.committed
    }

    /// Whether [`Self::propose`] would add a replica.
    pub(crate) fn has_newcomer(&self, image: &Image, log_end: Offset, now: Instant) -> bool {
        !self.is_asking && self.followers.iter().any(|follower| self.may_join(follower, image, log_end, now))
    }

    /// The change that is due, if one is. After a call that came to nothing, there always is one: only a new partition
    /// epoch proves that the earlier request will not take effect after all.
    pub(crate) fn propose(&mut self, image: &Image, log_end: Offset, now: Instant) -> Option<Proposal> {
        let belongs = |follower: &&Follower| match self.state.isr.contains(&follower.id) {
            true => !self.is_lagging(follower, log_end, now),
            false => self.may_join(follower, image, log_end, now),
        };
        let epoch_of = |id| image.broker(id).map_or(-1, |broker| broker.epoch);
        let member = |id| BrokerState { broker_id: id, broker_epoch: epoch_of(id) };
        let ids: Vec<_> =
            [self.node].into_iter().chain(self.followers.iter().filter(belongs).map(|it| it.id)).collect();
        let newcomers: Vec<_> = ids.iter().copied().filter(|id| !self.state.isr.contains(id)).collect();
        if !self.is_asking && newcomers.is_empty() && ids.len() == self.state.isr.len() {
            return None;
        }
        self.joining.retain(|id| !newcomers.contains(id));
        self.joining.extend(newcomers);
        self.is_asking = true;
        Some(Proposal {
            leader_epoch: self.epoch(),
            partition_epoch: self.state.partition_epoch,
            isr: ids.into_iter().map(member).collect(),
        })
    }

    /// The lowest log start among the live followers, or `None` if one has yet to say.
    pub(crate) fn low_watermark(&self, image: &Image, own_start: Offset) -> Option<Offset> {
        let live = self.followers.iter().filter(|follower| image.live_broker(follower.id).is_some());
        live.map(|follower| follower.position.map(|position| position.start)).fold(Some(own_start), Option::min)
    }

    /// The in-sync follower in a rack that has `offset`, and has got furthest (KIP-392).
    pub(crate) fn nearest(&self, image: &Image, rack: &str, offset: Offset) -> Option<NodeId> {
        let is_there = |id| {
            self.state.isr.contains(&id) && image.live_broker(id).is_some_and(|it| it.rack.as_deref() == Some(rack))
        };
        let positions = self.followers.iter().filter(|it| is_there(it.id)).filter_map(|it| Some((it.position?, it.id)));
        let able = positions.filter(|(position, _)| (position.start..=position.end).contains(&offset));
        able.max_by_key(|(position, _)| position.end).map(|(_, id)| id)
    }

    fn follower(&self, id: NodeId) -> Option<&Follower> {
        self.followers.iter().find(|follower| follower.id == id)
    }

    fn is_in_sync(&self, id: NodeId) -> bool {
        self.state.isr.contains(&id) || self.joining.contains(&id)
    }

    fn is_lagging(&self, follower: &Follower, log_end: Offset, now: Instant) -> bool {
        !follower.reaches(log_end)
            && follower.caught_up_at.is_none_or(|time| now.saturating_duration_since(time) > self.max_lag)
    }

    fn may_join(&self, follower: &Follower, image: &Image, log_end: Offset, now: Instant) -> bool {
        !self.state.isr.contains(&follower.id)
            && follower.is_current(image)
            && follower.reaches(self.committed.max(self.epoch_start))
            && !self.is_lagging(follower, log_end, now)
    }
}

impl Follower {
    fn reaches(&self, offset: Offset) -> bool {
        self.position.is_some_and(|position| position.end >= offset)
    }

    /// Whether its broker is alive, in the same life in which it fetched (KIP-903).
    fn is_current(&self, image: &Image) -> bool {
        self.position
            .zip(image.live_broker(self.id))
            .is_some_and(|(position, broker)| position.broker_epoch == broker.epoch)
    }
}

/// Whether anything may be committed. While the controller counts on eligible leader replicas, nothing may, whatever
/// this broker takes `min.insync.replicas` to be.
pub(crate) fn has_enough_in_sync(state: &Partition, min_insync_replicas: usize) -> bool {
    state.isr.len() >= state.min_isr(min_insync_replicas) && state.elr.is_empty()
}
