//! JoinGroup, SyncGroup, Heartbeat, LeaveGroup and ConsumerGroupHeartbeat.

use kelpie_coordinator::{Step, Ticket};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kelpie_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kelpie_wire::messages::join_group::JoinGroupRequest;
use kelpie_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse, MemberResult};
use kelpie_wire::messages::sync_group::SyncGroupRequest;

use super::{code_of, require_id};
use crate::MayDescribe;
use crate::classic::Join;
use crate::consumer::{Refusal, check_heartbeat};
use crate::context::Context;
use crate::roster::Identity;
use crate::{Answer, Client, Groups};

impl Groups {
    /// JoinGroup. The ticket gets exactly one [`Answer`], in this step or a later one.
    pub fn join(
        &mut self,
        ticket: Ticket,
        request: &JoinGroupRequest,
        client: Client<'_>,
        step: &mut Step<'_, Answer>,
    ) {
        let id = &request.group_id;
        let outcome = require_id(id).and_then(|()| {
            self.visit_or_create(id, step, |group, cx| group.join(Join::new(ticket, request, client, cx)?, cx))
        });
        if let Err(code) = outcome {
            Context::new(id, &self.settings, step).refuse_join(ticket, request.member_id.clone(), code);
        }
    }

    /// SyncGroup. The ticket gets exactly one [`Answer`], in this step or a later one.
    pub fn sync(&mut self, ticket: Ticket, request: &SyncGroupRequest, step: &mut Step<'_, Answer>) {
        let id = &request.group_id;
        let outcome = require_id(id).and_then(|()| {
            self.visit(id, step, |group, cx| group.sync(ticket, request, cx)).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?
        });
        if let Err(code) = outcome {
            Context::new(id, &self.settings, step).refuse_sync(ticket, code);
        }
    }

    /// Heartbeat.
    pub fn heartbeat(&mut self, request: &HeartbeatRequest, step: &mut Step<'_, Answer>) -> HeartbeatResponse {
        let who = Identity { member_id: &request.member_id, instance_id: request.group_instance_id.as_deref() };
        let outcome = require_id(&request.group_id).and_then(|()| {
            self.visit(&request.group_id, step, |group, cx| group.heartbeat(who, request.generation_id, cx))
                .ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?
        });
        HeartbeatResponse { error_code: code_of(outcome), ..Default::default() }
    }

    /// LeaveGroup.
    pub fn leave(
        &mut self,
        request: &LeaveGroupRequest,
        client: Client<'_>,
        step: &mut Step<'_, Answer>,
    ) -> LeaveGroupResponse {
        if let Err(error_code) = require_id(&request.group_id) {
            return LeaveGroupResponse { error_code, ..Default::default() };
        }
        let mut leave = |leavers: &[Identity<'_>]| {
            let codes = self.visit(&request.group_id, step, |group, cx| group.leave(leavers, cx));
            codes.unwrap_or_else(|| vec![ErrorCode::UNKNOWN_MEMBER_ID; leavers.len()])
        };
        // Before KIP-345, a request is for one member.
        if client.version < 3 {
            let error_code = leave(&[Identity { member_id: &request.member_id, instance_id: None }])[0];
            return LeaveGroupResponse { error_code, ..Default::default() };
        }
        let members = request.members.iter();
        let leavers = members
            .clone()
            .map(|member| Identity { member_id: &member.member_id, instance_id: member.group_instance_id.as_deref() });
        let results = members.zip(leave(&leavers.collect::<Vec<_>>())).map(|(member, error_code)| MemberResult {
            member_id: member.member_id.clone(),
            group_instance_id: member.group_instance_id.clone(),
            error_code,
        });
        LeaveGroupResponse { members: results.collect(), ..Default::default() }
    }

    /// ConsumerGroupHeartbeat.
    pub fn consumer_heartbeat(
        &mut self,
        request: &ConsumerGroupHeartbeatRequest,
        client: Client<'_>,
        may_describe: MayDescribe<'_>,
        step: &mut Step<'_, Answer>,
    ) -> ConsumerGroupHeartbeatResponse {
        let outcome = check_heartbeat(request, client.version, &self.settings).and_then(|()| {
            self.visit_or_create(&request.group_id, step, |group, cx| {
                group.consumer_heartbeat(request, client, may_describe, cx)
            })
        });
        outcome.unwrap_or_else(|Refusal { code, reason }| ConsumerGroupHeartbeatResponse {
            error_code: code,
            error_message: reason,
            ..Default::default()
        })
    }
}
