//! What a leader knows of its followers, and what follows: how far the log is committed, and who belongs in sync.
//!
//! It is a state machine with the time passed in. The controller has the last word on the ISR, and this learns
//! of it only from an image. Until then, a replica that was proposed counts as in sync, and so does one that was to go.

use std::time::{Duration, Instant};

use kelpie_fetch::FollowerPosition;
use kelpie_metadata::{Image, Partition};
use kelpie_wire::messages::alter_partition::{BrokerState, PartitionData};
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
    position: Option<FollowerPosition>,
    /// When it last had all that the leader had.
    caught_up_at: Option<Instant>,
    /// When it last fetched, and where the leader's log ended then.
    last_fetch: Option<(Instant, Offset)>,
}

/// Where a leader's log stands.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) high_watermark: Offset,
    pub(crate) end: Offset,
}

/// A change of the ISR to ask the controller for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Proposal {
    pub(crate) leader_epoch: LeaderEpoch,
    pub(crate) partition_epoch: i32,
    pub(crate) isr: Vec<BrokerState>,
    /// Whether this broker leaves the ISR with all its log.
    pub(crate) keeps_log: bool,
}

impl Proposal {
    pub(crate) fn to_request(&self, partition_index: i32) -> PartitionData {
        PartitionData {
            partition_index,
            leader_epoch: self.leader_epoch,
            new_isr_with_epochs: self.isr.clone(),
            leader_recovery_state: 0,
            partition_epoch: self.partition_epoch,
            keeps_log: self.keeps_log,
        }
    }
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

    /// Takes in that the log has been replaced by one that is committed up to `end`.
    pub(crate) fn begin_again_at(&mut self, end: Offset) {
        (self.epoch_start, self.committed) = (end, end);
        self.followers.iter_mut().for_each(|follower| (follower.position, follower.last_fetch) = (None, None));
    }

    pub(crate) fn epoch(&self) -> LeaderEpoch {
        self.state.leader_epoch
    }

    pub(crate) fn has_successor(&self) -> bool {
        self.state.isr.len() > 1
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

    pub(crate) fn note_fetch(&mut self, id: NodeId, position: FollowerPosition, log_end: Offset, now: Instant) {
        let Some(follower) = self.followers.iter_mut().find(|follower| follower.id == id) else { return };
        // Under a steady load it never reaches the end, and it is enough to reach where the end was last time.
        let reached =
            [Some((now, log_end)), follower.last_fetch].into_iter().flatten().find(|&(_, end)| position.end >= end);
        follower.caught_up_at = follower.caught_up_at.max(reached.map(|(time, _)| time));
        (follower.position, follower.last_fetch) = (Some(position), Some((now, log_end)));
    }

    /// Whether a follower's log is known to agree with this one, or could be elected on the strength of where it ends.
    pub(crate) fn relies_on(&self, id: NodeId, broker_epoch: i64) -> bool {
        let position = self.follower(id).and_then(|follower| follower.position);
        self.is_in_sync(id)
            || self.state.elr.contains(&id)
            || position.is_some_and(|it| it.broker_epoch == broker_epoch)
    }

    /// Moves the high watermark as far as it may go, and gives it.
    pub(crate) fn commit(&mut self, image: &Image, log_end: Offset, now: Instant) -> Offset {
        // One that is about to join is waited for too, or it could never reach the high watermark under load.
        let counts = |follower: &&Follower| {
            self.is_in_sync(follower.id) || follower.is_current(image) && self.keeps_up(follower, log_end, now)
        };
        let ends = self.followers.iter().filter(counts).map(|follower| follower.position.map(|position| position.end));
        let reached = ends.fold(Some(log_end), Option::min).filter(|_| has_min_isr(&self.state, self.min_isr));
        self.committed = self.committed.max(reached.unwrap_or_default());
        self.committed
    }

    /// Whether [`Self::propose`] would add a replica.
    pub(crate) fn has_newcomer(&self, image: &Image, log_end: Offset, now: Instant) -> bool {
        !self.is_asking && self.followers.iter().any(|follower| self.may_join(follower, image, log_end, now))
    }

    /// Whether a follower in sync has said that its disk is full.
    pub(crate) fn has_full_follower(&self) -> bool {
        !self.is_asking && self.followers.iter().any(|it| it.is_full() && self.state.isr.contains(&it.id))
    }

    /// Whether [`Self::hand_over`] would, and has yet to be asked.
    pub(crate) fn can_hand_over(&self, log_end: Offset) -> bool {
        !self.is_asking && self.successors(log_end).is_some()
    }

    /// For a leader whose disk is full: the ISR without it, in which the controller elects another.
    pub(crate) fn hand_over(&mut self, log_end: Offset) -> Option<Proposal> {
        let member = |broker_id| BrokerState { broker_id, broker_epoch: -1 };
        let isr = self.successors(log_end)?.into_iter().map(member).collect();
        self.is_asking = true;
        Some(Proposal { leader_epoch: self.epoch(), partition_epoch: self.state.partition_epoch, isr, keeps_log: true })
    }

    /// The followers in sync that have room, once each has the whole log, so that no write with `acks=1` is lost.
    fn successors(&self, log_end: Offset) -> Option<Vec<NodeId>> {
        let healthy = || self.followers.iter().filter(|it| self.state.isr.contains(&it.id) && !it.is_full());
        let are_ready = healthy().next().is_some() && healthy().all(|follower| follower.reaches(log_end));
        are_ready.then(|| healthy().map(|follower| follower.id).collect())
    }

    /// The change that is due, if one is. After a call that came to nothing, there always is one: only a new partition
    /// epoch proves that the earlier request will not take effect after all.
    pub(crate) fn propose(&mut self, image: &Image, log_end: Offset, now: Instant) -> Option<Proposal> {
        let belongs = |follower: &&Follower| match self.state.isr.contains(&follower.id) {
            true => self.keeps_up(follower, log_end, now),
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
            keeps_log: false,
        })
    }

    /// Takes in that the controller has accepted a proposal and kept the partition epoch, so that no image will show it.
    /// Kafka's does that when the set is the one that it has.
    pub(crate) fn note_unchanged(&mut self, partition_epoch: i32) {
        if partition_epoch == self.state.partition_epoch {
            self.is_asking = false;
            self.joining.clear();
        }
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

    /// Makes all that has happened so much longer ago, for tests that cannot pass the time in.
    #[cfg(test)]
    pub(crate) fn age(&mut self, by: Duration) {
        for Follower { caught_up_at, last_fetch, .. } in &mut self.followers {
            caught_up_at.iter_mut().chain(last_fetch.iter_mut().map(|(time, _)| time)).for_each(|time| *time -= by);
        }
    }

    fn follower(&self, id: NodeId) -> Option<&Follower> {
        self.followers.iter().find(|follower| follower.id == id)
    }

    fn is_in_sync(&self, id: NodeId) -> bool {
        self.state.isr.contains(&id) || self.joining.contains(&id)
    }

    fn keeps_up(&self, follower: &Follower, log_end: Offset, now: Instant) -> bool {
        let was_caught_up = |time| now.saturating_duration_since(time) <= self.max_lag;
        !follower.is_full() && (follower.reaches(log_end) || follower.caught_up_at.is_some_and(was_caught_up))
    }

    fn may_join(&self, follower: &Follower, image: &Image, log_end: Offset, now: Instant) -> bool {
        !self.state.isr.contains(&follower.id)
            && follower.is_current(image)
            && follower.reaches(self.committed.max(self.epoch_start))
            // Such a log could take no writes if it were elected.
            && follower.position.is_some_and(|position| !self.state.is_before_recovery(position.end))
            && self.keeps_up(follower, log_end, now)
    }
}

impl Follower {
    fn is_full(&self) -> bool {
        self.position.is_some_and(|position| position.is_full)
    }

    fn reaches(&self, offset: Offset) -> bool {
        self.position.is_some_and(|position| position.end >= offset)
    }

    /// Whether its broker is alive and staying, in the same life in which it fetched (KIP-903).
    fn is_current(&self, image: &Image) -> bool {
        self.position
            .zip(image.live_broker(self.id))
            .is_some_and(|(position, broker)| position.broker_epoch == broker.epoch && !broker.is_leaving)
    }
}

/// Whether anything may be committed. While the controller counts on eligible leader replicas, nothing may, whatever
/// this broker takes `min.insync.replicas` to be.
pub fn has_min_isr(state: &Partition, min_insync_replicas: usize) -> bool {
    state.isr.len() >= state.min_isr(min_insync_replicas) && state.elr.is_empty()
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::records::{BrokerRegistrationChangeRecord, LastRecovery, RegisterBrokerRecord};

    use super::*;

    const MAX_LAG: Duration = Duration::from_secs(30);
    const BROKER_EPOCH: i64 = 7;

    /// Broker 1 as the leader of 1, 2 and 3, with a minimum of two in sync. Its epoch began at 10, and 5 were committed.
    struct Leader {
        leadership: Leadership,
        image: Image,
        end: Offset,
        now: Instant,
    }

    fn state(isr: &[i32], partition_epoch: i32) -> Partition {
        let ids = |ids: &[i32]| ids.iter().copied().map(NodeId).collect();
        Partition { replicas: ids(&[1, 2, 3]), isr: ids(isr), partition_epoch, ..Partition::default() }
    }

    impl Leader {
        fn of(state: &Partition) -> Self {
            let (mut image, end, now) = (Image::default(), Offset(10), Instant::now());
            for &broker_id in &state.replicas {
                let broker =
                    RegisterBrokerRecord { broker_id, broker_epoch: BROKER_EPOCH, fenced: false, ..Default::default() };
                image.apply(broker.into()).unwrap();
            }
            let log = Extent { high_watermark: Offset(5), end };
            Self { leadership: Leadership::begin(NodeId(1), state, 2, MAX_LAG, log, now), image, end, now }
        }

        fn fetch(&mut self, id: i32, end: i64) {
            self.fetch_as(id, end, false);
        }

        fn fetch_as(&mut self, id: i32, end: i64, is_full: bool) {
            let position = FollowerPosition { broker_epoch: BROKER_EPOCH, start: Offset(0), end: Offset(end), is_full };
            self.leadership.note_fetch(NodeId(id), position, self.end, self.now);
        }

        fn append(&mut self) {
            self.leadership.note_append(self.end, self.now);
            self.end = self.end + 1;
        }

        fn see(&mut self, state: &Partition) {
            self.leadership.update(state, 2, Extent { high_watermark: Offset(5), end: self.end }, self.now);
        }

        fn commit(&mut self) -> i64 {
            self.leadership.commit(&self.image, self.end, self.now).0
        }

        fn propose(&mut self) -> Option<Vec<i32>> {
            let proposal = self.leadership.propose(&self.image, self.end, self.now)?;
            Some(proposal.isr.iter().map(|member| member.broker_id.0).collect())
        }
    }

    #[test]
    fn the_high_watermark_is_what_enough_replicas_in_sync_all_have() {
        let with_eligible = Partition { elr: vec![NodeId(3)], ..state(&[1, 2], 0) };
        for (why, state, fetches, expected) in [
            ("the slowest decides", state(&[1, 2, 3], 0), &[(2, 9), (3, 7)][..], 7),
            ("one has yet to fetch", state(&[1, 2, 3], 0), &[(2, 9)], 5),
            ("it never falls", state(&[1, 2, 3], 0), &[(2, 9), (3, 2)], 5),
            ("one that is out of sync is not waited for", state(&[1, 2], 0), &[(2, 9), (3, 7)], 9),
            ("too few are in sync", state(&[1], 0), &[(2, 10), (3, 10)], 5),
            ("the controller counts on an eligible replica", with_eligible, &[(2, 10)], 5),
        ] {
            let mut leader = Leader::of(&state);
            fetches.iter().for_each(|&(id, end)| leader.fetch(id, end));
            assert_eq!(leader.commit(), expected, "{why}");
        }
    }

    #[test]
    fn a_newcomer_that_was_refused_is_not_waited_for_once_the_controller_has_kept_the_set() {
        let mut leader = Leader::of(&state(&[1, 2], 0));
        leader.fetch(3, 10);
        assert_eq!(leader.propose(), Some(vec![1, 2, 3]));
        leader.append();
        leader.now += 2 * MAX_LAG;
        leader.fetch(2, 11);
        assert_eq!((leader.propose(), leader.commit()), (Some(vec![1, 2]), 10));
        leader.leadership.note_unchanged(0);
        assert_eq!((leader.propose(), leader.commit()), (None, 11));
    }

    #[test]
    fn a_broker_that_is_stopping_is_neither_proposed_nor_waited_for() {
        let mut leader = Leader::of(&state(&[1, 2], 0));
        let (broker_id, broker_epoch) = (NodeId(3), BROKER_EPOCH);
        let leaving =
            BrokerRegistrationChangeRecord { broker_id, broker_epoch, in_controlled_shutdown: 1, ..Default::default() };
        leader.image.apply(leaving.into()).unwrap();
        leader.fetch(3, 10);
        leader.append();
        leader.fetch(2, 11);
        assert_eq!((leader.propose(), leader.commit()), (None, 11));
    }

    #[test]
    fn a_follower_joins_only_with_the_offsets_that_a_recovery_skips() {
        let recovery = Some(LastRecovery { leader_epoch: LeaderEpoch(0), next_offset: Offset(1000) });
        let mut leader = Leader::of(&Partition { recovery, ..state(&[1], 0) });
        leader.fetch(2, 10);
        assert_eq!(leader.propose(), None);
        leader.end = Offset(1000);
        leader.fetch(2, 1000);
        assert_eq!(leader.propose(), Some(vec![1, 2]));
    }

    #[test]
    fn a_follower_joins_once_it_has_all_that_any_leader_may_have_committed() {
        for (why, broker_epoch, end, expected) in [
            ("it has caught up", BROKER_EPOCH, 10, Some(vec![1, 2, 3])),
            ("it is short of the epoch's start", BROKER_EPOCH, 9, None),
            ("it has restarted since", BROKER_EPOCH - 1, 10, None),
        ] {
            let mut leader = Leader::of(&state(&[1, 2], 0));
            let position = FollowerPosition { broker_epoch, start: Offset(0), end: Offset(end), is_full: false };
            leader.leadership.note_fetch(NodeId(3), position, leader.end, leader.now);
            assert_eq!(leader.propose(), expected, "{why}");
        }
    }

    #[test]
    fn a_follower_lags_from_when_it_last_had_everything() {
        let mut leader = Leader::of(&state(&[1, 2, 3], 0));
        [2, 3].into_iter().for_each(|id| leader.fetch(id, 10));
        leader.now += 9 * MAX_LAG;
        assert_eq!(leader.propose(), None, "nothing was written");

        for (end, expected) in [(10, None), (11, None), (12, Some(vec![1, 2]))] {
            leader.append();
            leader.fetch(2, end);
            assert_eq!(leader.propose(), expected, "2 is always one fetch behind, and 3 is silent");
            leader.now += MAX_LAG * 3 / 5;
        }
    }

    #[test]
    fn a_replica_that_was_proposed_counts_until_an_image_shows_the_outcome() {
        let mut leader = Leader::of(&state(&[1, 2], 0));
        leader.fetch(3, 10);
        assert_eq!(leader.propose(), Some(vec![1, 2, 3]));
        leader.append();
        leader.now += 2 * MAX_LAG;
        leader.fetch(2, 11);
        assert_eq!(leader.propose(), Some(vec![1, 2]), "only a new partition epoch voids the first request");
        assert_eq!(leader.commit(), 10);

        leader.see(&state(&[1, 2], 1));
        assert_eq!((leader.commit(), leader.propose()), (11, None));
    }

    #[test]
    fn a_full_leader_hands_over_once_those_in_sync_with_room_have_everything() {
        for (why, isr, fetches, expected) in [
            ("both are ready", &[1, 2, 3][..], &[(2, 10, false), (3, 10, false)][..], Some(vec![2, 3])),
            ("one lacks a record", &[1, 2, 3], &[(2, 10, false), (3, 9, false)], None),
            ("one has yet to say", &[1, 2, 3], &[(2, 10, false)], None),
            ("one is full too", &[1, 2, 3], &[(2, 9, true), (3, 10, false)], Some(vec![3])),
            ("all are full", &[1, 2, 3], &[(2, 10, true), (3, 10, true)], None),
            ("none is in sync", &[1], &[(2, 10, false)], None),
        ] {
            let mut leader = Leader::of(&state(isr, 0));
            fetches.iter().for_each(|&(id, end, is_full)| leader.fetch_as(id, end, is_full));
            let successors = leader.leadership.hand_over(leader.end).map(|proposal| proposal.isr);
            assert_eq!(successors.map(|isr| Vec::from_iter(isr.iter().map(|it| it.broker_id.0))), expected, "{why}");
        }
    }

    #[test]
    fn a_full_follower_leaves_at_once_and_stays_out_until_it_has_room() {
        let mut leader = Leader::of(&state(&[1, 2, 3], 0));
        leader.fetch(2, 10);
        leader.fetch_as(3, 10, true);
        assert!(leader.leadership.has_full_follower());
        assert_eq!(leader.propose(), Some(vec![1, 2]));
        leader.see(&state(&[1, 2], 1));
        assert_eq!(leader.propose(), None, "although it has everything");
        leader.append();
        leader.fetch(2, 11);
        assert_eq!(leader.commit(), 11, "it is not waited for");
        leader.fetch(3, 11);
        assert_eq!(leader.propose(), Some(vec![1, 2, 3]));
    }

    #[test]
    fn what_followers_said_in_an_earlier_epoch_is_forgotten() {
        let mut leader = Leader::of(&state(&[1, 2], 0));
        leader.fetch(2, 10);
        leader.see(&Partition { leader_epoch: LeaderEpoch(2), ..state(&[1, 2], 2) });
        assert_eq!(leader.commit(), 5);
    }
}
