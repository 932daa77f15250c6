//! Who leads the quorum and how far its members have got, as this node sees it.

use std::time::Duration;

use kelpie_settings::Address;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};
use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::{Instant, ServerState};

use super::Quorum;
use super::types::{Metrics, Types, Voter, epoch_of};
use crate::ControllerError;

/// A member counts as out of touch after this many election timeouts. By then the others would have elected a leader.
const SILENT_ELECTION_TIMEOUTS: u32 = 3;

/// Which controller is the active one, as far as this one knows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ActiveController {
    /// Its id, and where it is.
    pub leader: Option<(NodeId, Address)>,
    /// Rises with every election.
    pub epoch: LeaderEpoch,
    /// Whether it is this one, with all that was committed applied, and in touch with a majority.
    pub is_leading: bool,
}

/// One member of the quorum, as its leader sees it.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub(crate) voter: Voter,
    pub(crate) address: Address,
    pub(crate) has_vote: bool,
    /// How much of the metadata it has.
    pub(crate) end_offset: Option<Offset>,
    /// How long ago it last answered.
    pub(crate) silence: Option<Duration>,
}

impl Quorum {
    pub(crate) fn members(&self) -> Vec<Member> {
        let metrics = self.metrics();
        let members = metrics.membership_config.membership();
        let member = |(&voter, recorded): (&Voter, &Address)| {
            let matched = metrics.replication.as_ref().and_then(|matched| *matched.get(&voter)?);
            let in_snapshot = || self.snapshots.latest().map(|(end, _)| end).filter(|_| matched >= metrics.purged);
            Member {
                voter,
                address: self.address_of(voter, recorded),
                has_vote: members.voter_ids().any(|other| other == voter),
                end_offset: matched.and_then(|matched| self.log.end_offset_at(matched.index).or_else(in_snapshot)),
                silence: self.silence_of(&metrics, voter),
            }
        };
        members.nodes().map(member).collect()
    }

    pub(crate) fn count_voters(&self) -> (usize, usize) {
        let metrics = self.metrics();
        let voters = || metrics.membership_config.voter_ids();
        (voters().count(), voters().filter(|&voter| self.is_in_touch(&metrics, voter)).count())
    }

    /// Returns once this node may no longer decide in `term`.
    pub(crate) async fn deposed(&self, term: u64) {
        // It fails only if Raft has stopped.
        let _ = self.raft.wait(None).metrics(|metrics| self.leading_term(metrics) != Some(term), "stop leading").await;
    }

    /// Keeps the published [`ActiveController`] up to date, until Raft fails or stops.
    pub(super) async fn watch_leadership(&self) -> Result<(), ControllerError> {
        let mut changes = self.raft.metrics();
        loop {
            let metrics = changes.borrow_watched().clone();
            // A lone leader has nobody to watch or to reassure, so it needs no timers.
            let is_alone = metrics.membership_config.nodes().map(|(id, _)| id).eq([&self.voter]);
            self.raft.runtime_config().tick(!(is_alone && metrics.state == ServerState::Leader));
            self.network.note_members(&metrics.membership_config);
            self.publish_leadership(&metrics);
            match metrics.running_state {
                Ok(()) if changes.changed().await.is_ok() => {}
                Ok(()) => return Err(ControllerError::quorum(Fatal::<Types>::Panicked)),
                Err(Fatal::Stopped) => return Ok(()),
                Err(fatal) => return Err(ControllerError::quorum(fatal)),
            }
        }
    }

    pub(super) fn publish_leadership(&self, metrics: &Metrics) {
        let active_controller = ActiveController {
            leader: self.leader_in(metrics).map(|(voter, address)| (voter.node_id, address)),
            epoch: epoch_of(metrics.current_term),
            is_leading: self.leading_term(metrics).is_some(),
        };
        if *self.active_controller.borrow() != active_controller {
            if self.active_controller.borrow().leader != active_controller.leader
                && metrics.membership_config.voter_ids().nth(1).is_some()
            {
                let leader = active_controller.leader.as_ref().map(|(id, _)| id.0);
                tracing::info!(leader, epoch = active_controller.epoch.0, "the active controller has changed");
            }
            self.active_controller.send_replace(active_controller);
        }
    }

    /// The term in which this node may decide: it leads, has applied an entry of that term, and is not cut off.
    pub(super) fn leading_term(&self, metrics: &Metrics) -> Option<u64> {
        let term = metrics.last_applied?.leader_id.term;
        let is_sole_voter = metrics.membership_config.voter_ids().eq([self.voter]);
        let has_majority =
            is_sole_voter || metrics.last_quorum_acked.is_some_and(|acked| acked.elapsed() < self.timeout());
        let is_leader = metrics.running_state.is_ok() && metrics.state == ServerState::Leader;
        (is_leader && has_majority && term == metrics.current_term).then_some(term)
    }

    /// A leader that is cut off does not name itself, so that whoever asks looks elsewhere.
    pub(super) fn leader_in(&self, metrics: &Metrics) -> Option<(Voter, Address)> {
        let leader =
            metrics.current_leader.filter(|&leader| leader != self.voter || self.leading_term(metrics).is_some())?;
        Some((leader, self.address_of(leader, metrics.membership_config.get_node(&leader)?)))
    }

    pub(super) fn is_in_touch(&self, metrics: &Metrics, voter: Voter) -> bool {
        self.silence_of(metrics, voter).is_some_and(|silence| silence < self.timeout())
    }

    fn silence_of(&self, metrics: &Metrics, voter: Voter) -> Option<Duration> {
        if voter == self.voter {
            return Some(Duration::ZERO);
        }
        Some(metrics.heartbeat.as_ref()?.get(&voter)?.as_ref()?.elapsed())
    }

    fn address_of(&self, voter: Voter, recorded: &Address) -> Address {
        self.address.clone().filter(|_| voter == self.voter).unwrap_or_else(|| self.network.address_of(voter, recorded))
    }

    fn timeout(&self) -> Duration {
        SILENT_ELECTION_TIMEOUTS * self.settings.cluster.election_timeout
    }
}
