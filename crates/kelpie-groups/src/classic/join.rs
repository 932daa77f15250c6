//! JoinGroup: who may join, and whether that takes a rebalance.

use std::time::Duration;

use kelpie_coordinator::Ticket;
use kelpie_wire::messages::join_group::{self, JoinGroupResponse};
use kelpie_wire::{ErrorCode, Str};

use super::{ClassicGroup, Join, Member, Phase, Timer};
use crate::context::{Context, millis};
use crate::member_id;
use crate::owned::Text;

/// A newcomer cannot heartbeat while it waits. If it has given up, only this limit removes it.
const FIRST_JOIN_TIMEOUT: Duration = Duration::from_secs(300);
/// An invitation costs its sender one small request, and lasts a whole session timeout.
const MAX_INVITATIONS: usize = 10_000;

impl ClassicGroup {
    /// An error leaves the ticket for the caller to answer.
    pub(crate) fn join(&mut self, join: Join<'_>, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        let is_nameless = join.who.member_id.is_empty();
        let known = match is_nameless {
            true => self.members.holder_of(join.who.instance_id),
            false => self.members.get_key_value(join.who.member_id),
        };
        let known = known.map(|(id, _)| id.clone());
        let invitation = self.invited.get(join.who.member_id).cloned();

        if !self.has_room_for(known.as_ref(), cx) {
            if let Some(id) = known.or(invitation) {
                self.remove(&id, cx);
                self.end_round_if_all_joined(cx);
            }
            cx.refuse_join(join.ticket, Str::new(), ErrorCode::GROUP_MAX_SIZE_REACHED);
            return Ok(());
        }
        if !self.is_compatible(&join) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        match (known, invitation) {
            (Some(former), _) if is_nameless => self.replace(&former, join, cx),
            (None, _) if join.needs_invitation() => self.invite(&join, cx)?,
            (None, _) if is_nameless => self.add(new_member_id(&join.member, None, cx), join, cx),
            (None, Some(id)) if join.who.instance_id.is_none() => self.add(id, join, cx),
            _ => self.rejoin(join, cx)?,
        }
        Ok(())
    }

    fn has_room_for(&self, known: Option<&Text>, cx: &Context<'_>) -> bool {
        match self.phase {
            // Only those that have joined count, so that a group above a lowered limit shrinks to it (KIP-389).
            Phase::Gathering { .. } | Phase::Joining => {
                known.is_some_and(|id| self.joining.contains_key(id)) || self.joining.len() < cx.settings.max_size
            }
            Phase::Empty | Phase::Assigning | Phase::Stable => {
                known.is_some() || self.members.len() < cx.settings.max_size
            }
        }
    }

    fn is_compatible(&self, join: &Join<'_>) -> bool {
        let protocols = &join.member.protocols;
        // The search through all members is spared in the usual case, or a rebalance would take quadratic time.
        let is_unchanged = |member: &Member| member.protocols.iter().all(|protocol| join.member.offers(&protocol.name));
        self.is_empty()
            || join.protocol_type == self.protocol_type.as_str()
                && (self.members.get(join.who.member_id).is_some_and(is_unchanged)
                    || protocols.iter().any(|protocol| self.all_offer(&protocol.name)))
    }

    fn invite(&mut self, join: &Join<'_>, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        if self.invited.len() >= MAX_INVITATIONS {
            // Every client backs off and tries again at this code.
            return Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
        }
        let id = new_member_id(&join.member, None, cx);
        self.deadlines.set(Timer::Session(id.clone()), cx.after(millis(join.member.session_timeout_ms)));
        cx.refuse_join(join.ticket, id.share(), ErrorCode::MEMBER_ID_REQUIRED);
        self.invited.insert(id);
        Ok(())
    }

    fn add(&mut self, id: Text, join: Join<'_>, cx: &mut Context<'_>) {
        if self.members.is_empty() {
            self.protocol_type = Text::copy(join.protocol_type);
        }
        if let Phase::Gathering { grew, .. } = &mut self.phase {
            *grew = true;
        }
        self.leader.get_or_insert_with(|| id.clone());
        self.invited.remove(&id);
        self.newcomers.insert(id.clone());
        if join.who.member_id.is_empty() {
            self.nameless.insert(id.clone());
        }
        self.deadlines.set(Timer::Session(id.clone()), cx.after(FIRST_JOIN_TIMEOUT));
        self.members.insert(id.clone(), join.member);
        self.await_round(id, join.ticket, "a member joined", cx);
    }

    fn rejoin(&mut self, join: Join<'_>, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        let (id, member) = self.members.identify(join.who)?;
        let (id, is_unchanged) = (id.clone(), member.protocols == join.member.protocols);
        // Such a member has merely missed its answer. But a leader joins again to assign anew, as when a topic grows.
        if is_unchanged && (self.phase == Phase::Assigning || self.phase == Phase::Stable && !self.is_leader(&id)) {
            cx.answer_join(join.ticket, self.joined(&id));
            return Ok(());
        }
        let (instance_id, assignment) = (member.instance_id.clone(), member.assignment.clone());
        self.members.insert(id.clone(), Member { instance_id, assignment, ..join.member });
        self.await_round(id, join.ticket, "a member joined again", cx);
        Ok(())
    }

    /// A static member has restarted. It takes over from its former self, without a rebalance if it can (KIP-345).
    fn replace(&mut self, former: &Text, join: Join<'_>, cx: &mut Context<'_>) {
        let (id, led) = (new_member_id(&join.member, Some(former), cx), self.is_leader(former));
        let has_other_topics = self.topics_of(&self.members[former]) != self.topics_of(&join.member);
        self.dismiss_former(former, &join.member, cx);
        let assignment = self.remove(former, cx).map(|member| member.assignment).unwrap_or_default();
        self.members.insert(id.clone(), Member { assignment, ..join.member });
        if led {
            self.leader = Some(id.clone());
        }
        self.renew_session(&id, cx);

        let can_resume = self.phase == Phase::Stable && !has_other_topics && self.elect_protocol() == self.protocol;
        if !can_resume || self.save(cx).is_err() {
            self.nameless.insert(id.clone());
            return self.await_round(id, join.ticket, "a static member restarted", cx);
        }
        let response = match (led, join.version) {
            (false, _) => self.joined(&id),
            // The leader needs the subscriptions, to watch their topics, but must not assign (KIP-814).
            (true, 9..) => JoinGroupResponse { skip_assignment: true, ..self.joined(&id) },
            // An older one can be kept from assigning only by not being told that it leads.
            (true, _) => JoinGroupResponse { leader: former.share(), members: Vec::new(), ..self.joined(&id) },
        };
        cx.answer_join(join.ticket, response);
    }

    /// Two first joins from one client may be one that it gave up and its repeat, in either order. So the one that is
    /// displaced is told to try again, at a code that makes it back off in case they do come from two processes.
    fn dismiss_former(&mut self, former: &Text, successor: &Member, cx: &mut Context<'_>) {
        let Member { client_id, client_host, .. } = &self.members[former];
        if self.nameless.contains(former)
            && (client_id, client_host) == (&successor.client_id, &successor.client_host)
            && let Some(ticket) = self.joining.remove(former)
        {
            cx.refuse_join(ticket, Str::new(), ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
        }
        self.refuse_waiting(former, ErrorCode::FENCED_INSTANCE_ID, cx);
    }

    fn await_round(&mut self, id: Text, ticket: Ticket, reason: &str, cx: &mut Context<'_>) {
        if let Some(abandoned) = self.joining.insert(id.clone(), ticket) {
            cx.refuse_join(abandoned, id.share(), ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.rebalance(reason, cx);
    }

    /// The answer to a member of the present generation.
    pub(super) fn joined(&self, id: &Text) -> JoinGroupResponse {
        let list = |(id, member): (&Text, &Member)| join_group::Member {
            member_id: id.share(),
            group_instance_id: member.instance_id.as_ref().map(Text::share),
            metadata: self.subscription_of(member).share(),
        };
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.share()),
            protocol_name: self.protocol.as_ref().map(Text::share),
            leader: self.leader.as_ref().map(Text::share).unwrap_or_default(),
            member_id: id.share(),
            members: if self.is_leader(id) { self.members.iter().map(list).collect() } else { Vec::new() },
            ..Default::default()
        }
    }
}

fn new_member_id(member: &Member, former: Option<&Text>, cx: &mut Context<'_>) -> Text {
    match &member.instance_id {
        Some(instance_id) => member_id::for_static(instance_id, former.map(Text::as_str), cx),
        None => member_id::for_dynamic(&member.client_id, cx),
    }
}
