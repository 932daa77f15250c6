//! SyncGroup: the leader hands in the assignment, and each member collects its part.

use std::mem::take;

use kelpie_coordinator::Ticket;
use kelpie_wire::messages::sync_group::{Assignment, SyncGroupRequest, SyncGroupResponse};
use kelpie_wire::{ErrorCode, Str};

use super::{ClassicGroup, Phase, Timer};
use crate::context::Context;
use crate::owned::{Blob, Text};
use crate::roster::Identity;

impl ClassicGroup {
    /// An error leaves the ticket for the caller to answer.
    pub(crate) fn sync(
        &mut self,
        ticket: Ticket,
        who: Identity<'_>,
        request: &SyncGroupRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), ErrorCode> {
        let id = self.identify(who, request.generation_id)?;
        // From v5 a member says what it believes that the group speaks (KIP-559).
        let differs = |said: &Option<Str>, ours: &Text| said.as_deref().is_some_and(|said| said != ours.as_str());
        if differs(&request.protocol_type, &self.protocol_type)
            || self.protocol.as_ref().is_some_and(|protocol| differs(&request.protocol_name, protocol))
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        if !matches!(self.phase, Phase::Assigning | Phase::Stable) {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }

        self.unsynced.remove(&id);
        if self.unsynced.is_empty() {
            self.deadlines.cancel(&Timer::Round);
        }
        if let Some(abandoned) = self.syncing.insert(id.clone(), ticket) {
            cx.refuse_sync(abandoned, ErrorCode::REBALANCE_IN_PROGRESS);
        }
        if self.phase == Phase::Assigning && self.is_leader(&id) {
            self.assign(&request.assignments, cx);
        }
        if self.phase == Phase::Stable {
            self.hand_out(cx);
        }
        Ok(())
    }

    /// A member that the leader leaves out gets an empty assignment.
    fn assign(&mut self, assignments: &[Assignment], cx: &mut Context<'_>) {
        for member in self.members.values_mut() {
            member.assignment = Blob::default();
        }
        for Assignment { member_id, assignment } in assignments {
            if let Some(member) = self.members.get_mut(member_id) {
                member.assignment = Blob::copy(assignment);
            }
        }
        self.phase_since = Some(cx.now.wall);
        match self.save(cx) {
            Ok(()) => self.phase = Phase::Stable,
            Err(too_large) => {
                self.void_assignment(too_large.into(), cx);
                self.rebalance("the assignment was too large to log", cx);
            }
        }
    }

    fn hand_out(&mut self, cx: &mut Context<'_>) {
        for (id, ticket) in take(&mut self.syncing) {
            let response = SyncGroupResponse {
                protocol_type: Some(self.protocol_type.share()),
                protocol_name: self.protocol.as_ref().map(Text::share),
                assignment: self.members.get(&id).map(|member| member.assignment.share()).unwrap_or_default(),
                ..Default::default()
            };
            cx.answer_sync(ticket, response);
            self.renew_session(&id, cx);
        }
    }
}
