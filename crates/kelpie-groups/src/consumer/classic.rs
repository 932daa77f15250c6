//! Classic members inside a consumer group.
//!
//! Their requests are mapped onto reconciliation. A JoinGroup reports what the member has and takes it one step on,
//! a SyncGroup collects the result, and a Heartbeat says when another step is due. The generation is the member's
//! epoch. None of them is ever the leader, so none assigns.

use std::collections::BTreeSet;

use kelpie_coordinator::Ticket;
use kelpie_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use kelpie_wire::messages::join_group::JoinGroupResponse;
use kelpie_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use kelpie_wire::{ErrorCode, Str};

use super::heartbeat::Admitted;
use super::record::MemberKeys;
use super::{ConsumerGroup, Profile, Timer};
use crate::classic::Join;
use crate::context::{Context, millis};
use crate::embedded::{self, CONSUMER};
use crate::owned::Text;
use crate::records::ClassicProtocol;
use crate::roster::Identity;

impl ConsumerGroup {
    /// An error leaves the ticket for the caller to answer.
    pub(crate) fn classic_join(&mut self, join: Join<'_>, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        let may_mix = cx.settings.may_upgrade || cx.settings.may_downgrade;
        let is_shared = |protocol: &ClassicProtocol| self.all_classic_members_offer(&protocol.name);
        if !may_mix || join.protocol_type != CONSUMER || !join.member.protocols.iter().any(is_shared) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let (id, predecessor) = match join.who.instance_id.is_some() && !join.who.member_id.is_empty() {
            true => (self.members.identify(join.who)?.0.clone(), None),
            false => self.seat(join.who, cx).map_err(|refusal| refusal.code)?,
        };
        if join.needs_invitation() {
            cx.refuse_join(join.ticket, id.share(), ErrorCode::MEMBER_ID_REQUIRED);
            return Ok(());
        }

        let favourite = join.member.protocols[0].clone();
        let subscription: ConsumerProtocolSubscription =
            embedded::decode(&favourite.metadata).ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;
        let profile = Profile::of_classic(join.member, &subscription);
        cx.check_size(MemberKeys::new(cx.group_id, &id).profile(&profile).size())?;
        let sync_due = cx.after(millis(profile.rebalance_timeout_ms));
        let reported = Some(embedded::resolve(&subscription.owned_partitions, cx.image));
        self.serve(Admitted { id: id.clone(), predecessor, profile: Some(profile), reported }, None, cx)?;

        let response = JoinGroupResponse {
            generation_id: self.members[&id].progress.epoch,
            protocol_type: Some(Str::from_static(CONSUMER)),
            protocol_name: Some(favourite.name.share()),
            member_id: id.share(),
            ..Default::default()
        };
        self.deadlines.set(Timer::Rebalance(id), sync_due);
        cx.answer_join(join.ticket, response);
        Ok(())
    }

    /// An error leaves the ticket for the caller to answer.
    pub(crate) fn classic_sync(
        &mut self,
        ticket: Ticket,
        who: Identity<'_>,
        request: &SyncGroupRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), ErrorCode> {
        let id = self.identify_classic(who, request.generation_id)?;
        let member = &self.members[&id];
        let favourite = member.profile.classic_protocols().and_then(<[_]>::first).map(|protocol| &*protocol.name);
        if request.protocol_type.as_ref().is_some_and(|said| said != CONSUMER)
            || request.protocol_name.as_ref().is_some_and(|said| Some(said) != favourite)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        // One that is revoking stays in its old epoch, and learns only here what it may keep.
        if member.progress.epoch != self.target_epoch && !member.progress.is_revoking() {
            return Err(self.call_to_rejoin(&id, cx));
        }
        let response = SyncGroupResponse {
            protocol_type: request.protocol_type.clone(),
            protocol_name: request.protocol_name.clone(),
            assignment: member.classic_assignment(cx.image).unwrap_or_default().share(),
            ..Default::default()
        };
        cx.answer_sync(ticket, response);
        self.renew_session(&id, cx);
        self.deadlines.cancel(&Timer::Rebalance(id));
        Ok(())
    }

    pub(crate) fn classic_heartbeat(
        &mut self,
        who: Identity<'_>,
        generation: i32,
        cx: &mut Context<'_>,
    ) -> Result<(), ErrorCode> {
        let id = self.identify_classic(who, generation)?;
        self.renew_session(&id, cx);
        self.update_targets(None, cx)?;
        let progress = &self.members[&id].progress;
        let can_advance = progress.epoch != self.target_epoch || progress.can_settle(self.target_of(&id), &self.owned);
        if can_advance { Err(self.call_to_rejoin(&id, cx)) } else { Ok(()) }
    }

    /// An operator may also remove members of the consumer protocol in this way.
    pub(crate) fn classic_leave(&mut self, leavers: &[Identity<'_>], cx: &mut Context<'_>) -> Vec<ErrorCode> {
        let mut ids = BTreeSet::new();
        let leave = |who: &Identity<'_>| self.members.identify_leaver(*who).map(|id| ids.insert(id));
        let codes = leavers.iter().map(leave).map(|left| left.err().unwrap_or(ErrorCode::NONE)).collect();
        if !ids.is_empty() {
            self.remove(&ids, "it left", cx);
        }
        codes
    }

    /// They must have one in common, in case the group becomes classic again.
    fn all_classic_members_offer(&self, name: &Text) -> bool {
        let mut offers = self.members.values().filter_map(|member| member.profile.classic_protocols());
        offers.all(|protocols| protocols.iter().any(|protocol| protocol.name == *name))
    }

    fn identify_classic(&self, who: Identity<'_>, generation: i32) -> Result<Text, ErrorCode> {
        match self.members.identify(who)? {
            (_, member) if !member.profile.is_classic() => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            (_, member) if member.progress.epoch != generation => Err(ErrorCode::ILLEGAL_GENERATION),
            (id, _) => Ok(id.clone()),
        }
    }

    /// The time to obey runs from the first call.
    fn call_to_rejoin(&mut self, id: &Text, cx: &Context<'_>) -> ErrorCode {
        let due = cx.after(millis(self.members[id].profile.rebalance_timeout_ms));
        self.deadlines.set_at_latest(&Timer::Rebalance(id.clone()), due);
        ErrorCode::REBALANCE_IN_PROGRESS
    }
}
