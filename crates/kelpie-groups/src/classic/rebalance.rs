//! The round of joins that leads from one generation to the next.

use std::cmp::Reverse;
use std::mem::take;
use std::time::Duration;

use kelpie_wire::ErrorCode;

use super::{ClassicGroup, Member, Phase, Timer};
use crate::context::{Context, millis};
use crate::owned::{Blob, Text};

/// The least that a round is extended by, lest a rebalance timeout of zero make it spin.
const MIN_EXTENSION: Duration = Duration::from_secs(1);

impl ClassicGroup {
    /// Starts a round unless one is under way, and ends it if nobody is missing.
    pub(super) fn rebalance(&mut self, reason: &str, cx: &mut Context<'_>) {
        let (delay, timeout) = match self.phase {
            Phase::Gathering { .. } | Phase::Joining => return self.end_round_if_all_joined(cx),
            _ => (cx.settings.initial_rebalance_delay, self.rebalance_timeout()),
        };
        tracing::info!(group = &**cx.group_id, generation = self.generation, reason, "rebalancing");
        if self.phase == Phase::Assigning {
            self.void_assignment(ErrorCode::REBALANCE_IN_PROGRESS, cx);
        }
        self.unsynced.clear();
        if !self.is_empty() {
            self.enter(Phase::Joining, Some(timeout), cx);
            self.end_round_if_all_joined(cx);
        } else if delay.is_zero() {
            self.end_round(cx);
        } else {
            self.enter(Phase::Gathering { timeout: timeout.saturating_sub(delay), grew: false }, Some(delay), cx);
        }
    }

    pub(super) fn end_round_if_all_joined(&mut self, cx: &mut Context<'_>) {
        if self.phase == Phase::Joining && self.joining.len() == self.members.len() && self.invited.is_empty() {
            self.end_round(cx);
        }
    }

    pub(super) fn round_timed_out(&mut self, cx: &mut Context<'_>) {
        match self.phase {
            Phase::Gathering { timeout, grew: true } if !timeout.is_zero() => {
                let delay = cx.settings.initial_rebalance_delay.min(timeout);
                self.enter(Phase::Gathering { timeout: timeout - delay, grew: false }, Some(delay), cx);
            }
            Phase::Gathering { .. } | Phase::Joining => self.end_round(cx),
            Phase::Empty | Phase::Assigning | Phase::Stable => {
                for id in take(&mut self.unsynced) {
                    self.remove(&id, cx);
                }
                self.rebalance("a member did not sync in time", cx);
            }
        }
    }

    fn end_round(&mut self, cx: &mut Context<'_>) {
        // A static member that is absent stays in the group until its session ends.
        let absent =
            self.members.iter().filter(|&(id, member)| member.instance_id.is_none() && !self.joining.contains_key(id));
        for id in absent.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.remove(&id, cx);
        }
        if self.joining.is_empty() && !self.members.is_empty() {
            // Nobody is here to lead.
            return self.enter(Phase::Joining, Some(self.rebalance_timeout().max(MIN_EXTENSION)), cx);
        }
        if !self.leader.as_ref().is_some_and(|leader| self.joining.contains_key(leader)) {
            self.leader = self.joining.keys().next().cloned();
        }
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.epochs_at_downgrade = None;
        self.protocol = self.elect_protocol();
        if self.members.is_empty() {
            self.enter(Phase::Empty, None, cx);
            // If even this is too large, the members of the last record time out after the next load.
            self.save(cx).ok();
            return;
        }

        self.enter(Phase::Assigning, Some(self.rebalance_timeout()), cx);
        for (id, ticket) in take(&mut self.joining) {
            cx.answer_join(ticket, self.joined(&id));
        }
        self.newcomers.clear();
        self.nameless.clear();
        self.unsynced = self.members.keys().cloned().collect();
        self.renew_all_sessions(cx);
    }

    fn enter(&mut self, phase: Phase, timeout: Option<Duration>, cx: &Context<'_>) {
        (self.phase, self.phase_since) = (phase, Some(cx.now.wall));
        match timeout {
            Some(timeout) => self.deadlines.set(Timer::Round, cx.after(timeout)),
            None => self.deadlines.cancel(&Timer::Round),
        }
    }

    /// Gives up on the generation that the leader was to assign for.
    pub(super) fn void_assignment(&mut self, error_code: ErrorCode, cx: &mut Context<'_>) {
        for member in self.members.values_mut() {
            member.assignment = Blob::default();
        }
        for (id, ticket) in take(&mut self.syncing) {
            cx.refuse_sync(ticket, error_code);
            self.renew_session(&id, cx);
        }
    }

    fn rebalance_timeout(&self) -> Duration {
        millis(self.members.values().map(|member| member.rebalance_timeout_ms).max().unwrap_or(0))
    }

    pub(super) fn is_leader(&self, id: &Text) -> bool {
        self.leader.as_ref() == Some(id)
    }

    pub(super) fn all_offer(&self, protocol: &Text) -> bool {
        self.members.values().all(|member| member.offers(protocol))
    }

    /// Each member votes for its favourite among the protocols that all offer. The leader breaks a tie.
    pub(super) fn elect_protocol(&self) -> Option<Text> {
        fn names(member: &Member) -> impl Iterator<Item = &Text> {
            member.protocols.iter().map(|protocol| &protocol.name)
        }
        let leader = self.members.get(self.leader.as_ref()?)?;
        let candidates: Vec<_> = names(leader).filter(|name| self.all_offer(name)).collect();
        let favourite = |member| names(member).find(|name| candidates.contains(name));
        let votes: Vec<_> = self.members.values().filter_map(favourite).collect();
        let tally = |candidate: &&Text| Reverse(votes.iter().filter(|vote| *vote == candidate).count());
        candidates.iter().copied().min_by_key(tally).cloned()
    }
}
