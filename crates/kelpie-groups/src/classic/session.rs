//! How members stay, and how they go.

use std::collections::BTreeMap;
use std::time::Instant;

use kelpie_wire::ErrorCode;

use super::{ClassicGroup, Member, Phase, Timer};
use crate::context::{Context, millis};
use crate::owned::Text;
use crate::roster::Identity;

impl ClassicGroup {
    /// Gives every member a whole session in which to find its new coordinator.
    pub(crate) fn begin(&mut self, cx: &mut Context<'_>) {
        self.renew_all_sessions(cx);
        let is_leaderless = self.leader.is_none() && !self.is_empty();
        if is_leaderless {
            self.epochs_at_downgrade.get_or_insert_default();
        }
        if self.members.len() > cx.settings.max_size {
            self.rebalance("the group is larger than group.max.size", cx);
        } else if is_leaderless {
            self.rebalance("the group has no leader", cx);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.next()
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<'_>) {
        while let Some(timer) = self.deadlines.pop_due(cx.now.instant) {
            match timer {
                Timer::Round => self.round_timed_out(cx),
                // It cannot heartbeat while we keep it waiting. Its session starts again with our answer.
                Timer::Session(id) if self.is_waiting(&id) && !self.newcomers.contains(&id) => {}
                Timer::Session(id) => match self.remove(&id, cx) {
                    Some(_) => self.rebalance("a member's session timed out", cx),
                    None => self.end_round_if_all_joined(cx),
                },
            }
        }
    }

    pub(crate) fn heartbeat(&mut self, who: Identity<'_>, generation: i32, cx: &Context<'_>) -> Result<(), ErrorCode> {
        let id = self.identify(who, generation)?;
        self.renew_session(&id, cx);
        match self.phase {
            Phase::Gathering { .. } | Phase::Joining => Err(ErrorCode::REBALANCE_IN_PROGRESS),
            Phase::Empty | Phase::Assigning | Phase::Stable => Ok(()),
        }
    }

    /// Whether `who` may commit offsets. A member's own commit counts as a heartbeat.
    pub(crate) fn accept_commit(
        &mut self,
        who: Identity<'_>,
        generation: i32,
        is_transactional: bool,
        cx: &Context<'_>,
    ) -> Result<(), ErrorCode> {
        // Anyone may commit for an empty group. A producer from before KIP-447 cannot say whom it commits for.
        let is_anonymous = generation < 0 && who.member_id.is_empty() && who.instance_id.is_none();
        if generation < 0 && self.is_empty() || is_anonymous && is_transactional {
            return Ok(());
        }
        let id = self.identify(who, generation)?;
        match self.phase {
            _ if is_transactional => {}
            // It has the new generation, but cannot know yet which partitions are its own.
            Phase::Assigning => return Err(ErrorCode::REBALANCE_IN_PROGRESS),
            _ => self.renew_session(&id, cx),
        }
        Ok(())
    }

    pub(crate) fn leave(&mut self, leavers: &[Identity<'_>], cx: &mut Context<'_>) -> Vec<ErrorCode> {
        let size = self.members.len();
        let leave = |who: &Identity<'_>| {
            let invitation = self.invited.get(who.member_id).cloned();
            let id = invitation.map_or_else(|| self.members.identify_leaver(*who), Ok);
            id.map(|id| self.remove(&id, cx)).err().unwrap_or(ErrorCode::NONE)
        };
        let codes = leavers.iter().map(leave).collect();
        match self.members.len() < size {
            true => self.rebalance("a member left", cx),
            false => self.end_round_if_all_joined(cx),
        }
        codes
    }

    /// Tells everyone who waits to join again, because the group is about to change its protocol.
    pub(crate) fn dismiss_waiting(&mut self, cx: &mut Context<'_>) {
        for id in self.members.keys().cloned().collect::<Vec<_>>() {
            self.refuse_waiting(&id, ErrorCode::REBALANCE_IN_PROGRESS, cx);
        }
    }

    /// The sender of a request, which must be in the present generation.
    pub(super) fn identify(&self, who: Identity<'_>, generation: i32) -> Result<Text, ErrorCode> {
        let (id, _) = self.members.identify(who)?;
        let is_own_epoch = |epochs: &BTreeMap<Text, i32>| match epochs.get(id) {
            Some(&epoch) => generation == epoch,
            None => (0..self.generation).contains(&generation),
        };
        let is_present = generation == self.generation || self.epochs_at_downgrade.as_ref().is_some_and(is_own_epoch);
        if is_present { Ok(id.clone()) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    pub(super) fn renew_session(&mut self, id: &Text, cx: &Context<'_>) {
        if let Some(member) = self.members.get(id).filter(|_| !self.newcomers.contains(id)) {
            self.deadlines.set(Timer::Session(id.clone()), cx.after(millis(member.session_timeout_ms)));
        }
    }

    pub(super) fn renew_all_sessions(&mut self, cx: &Context<'_>) {
        for (id, member) in self.members.iter() {
            self.deadlines.set(Timer::Session(id.clone()), cx.after(millis(member.session_timeout_ms)));
        }
    }

    fn is_waiting(&self, id: &Text) -> bool {
        self.joining.contains_key(id) || self.syncing.contains_key(id)
    }

    pub(super) fn refuse_waiting(&mut self, id: &Text, error_code: ErrorCode, cx: &mut Context<'_>) {
        if let Some(ticket) = self.joining.remove(id) {
            let is_forgotten = error_code == ErrorCode::UNKNOWN_MEMBER_ID;
            cx.refuse_join(ticket, if is_forgotten { Default::default() } else { id.share() }, error_code);
        }
        if let Some(ticket) = self.syncing.remove(id) {
            cx.refuse_sync(ticket, error_code);
        }
    }

    /// Forgets a member or an invitation. The caller sees to the rebalance.
    pub(super) fn remove(&mut self, id: &Text, cx: &mut Context<'_>) -> Option<Member> {
        self.refuse_waiting(id, ErrorCode::UNKNOWN_MEMBER_ID, cx);
        self.deadlines.cancel(&Timer::Session(id.clone()));
        for set in [&mut self.invited, &mut self.newcomers, &mut self.nameless, &mut self.unsynced] {
            set.remove(id);
        }
        if self.unsynced.is_empty() && self.phase == Phase::Stable {
            self.deadlines.cancel(&Timer::Round);
        }
        let member = self.members.remove(id);
        if self.is_leader(id) {
            self.leader = self.members.keys().next().cloned();
        }
        member
    }
}
