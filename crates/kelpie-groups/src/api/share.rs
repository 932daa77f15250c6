//! The requests about share groups, and the steps of those that also need the share coordinators.

use std::collections::BTreeSet;

use kelpie_coordinator::Step;
use kelpie_metadata::Image;
use kelpie_wire::messages::share_group_describe::DescribedGroup;
use kelpie_wire::messages::share_group_heartbeat::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use kelpie_wire::{ErrorCode, Str, Uuid};

use super::require_id;
use crate::consumer::Refusal;
use crate::context::Context;
use crate::group::{Group, Protocol};
use crate::owned::Text;
use crate::share::{JOINING, NOT_A_SHARE_GROUP, ShareGroup, StateChange, check_heartbeat};
use crate::{Answer, Client, Groups};

impl Groups {
    /// ShareGroupHeartbeat. If it gives partitions to initialize, [`Self::finish_initializing`] is to follow.
    pub fn share_heartbeat(
        &mut self,
        request: &ShareGroupHeartbeatRequest,
        client: Client<'_>,
        step: &mut Step<'_, Answer>,
    ) -> (ShareGroupHeartbeatResponse, Option<StateChange>) {
        let outcome = check_heartbeat(request).and_then(|()| {
            let may_create = request.member_epoch == JOINING;
            self.visit_share(&request.group_id, may_create, step, |group, cx| group.heartbeat(request, client, cx))
        });
        outcome.unwrap_or_else(|Refusal { code, reason }| {
            (ShareGroupHeartbeatResponse { error_code: code, error_message: reason, ..Default::default() }, None)
        })
    }

    /// One group of a ShareGroupDescribe. The authorized operations are left unset.
    pub fn describe_share(&self, group_id: &str, image: &Image) -> DescribedGroup {
        if let Some(group) = self.share_group(group_id) {
            return group.describe(group_id.into(), image);
        }
        let Refusal { code, reason } = require_id(group_id).map_or_else(Refusal::from, |()| NOT_A_SHARE_GROUP);
        DescribedGroup { error_code: code, error_message: reason, group_id: group_id.into(), ..Default::default() }
    }

    /// The partitions that a share group has state for, in order. `None` if there is no such share group.
    pub fn share_partitions(&self, group_id: &str) -> Option<Vec<(Uuid, i32)>> {
        self.share_group(group_id).map(ShareGroup::initialized)
    }

    /// Every share group, with the partitions that it has state for.
    pub fn all_share_partitions(&self) -> Vec<(Str, Vec<(Uuid, i32)>)> {
        let ids = self.groups.keys().map(Text::as_str);
        ids.filter_map(|id| self.share_partitions(id).map(|partitions| (id.into(), partitions))).collect()
    }

    /// Begins AlterShareGroupOffsets, and makes the group if need be. [`Self::finish_initializing`] is to follow.
    pub fn begin_altering(
        &mut self,
        group_id: &Str,
        partitions: Vec<(Uuid, i32)>,
        step: &mut Step<'_, Answer>,
    ) -> Result<StateChange, ErrorCode> {
        self.change_share(group_id, true, step, |group, cx| group.begin_altering(partitions, cx))
    }

    /// These are the partitions that the share coordinators have initialized. Members may now be given them.
    pub fn finish_initializing(
        &mut self,
        group_id: &Str,
        done: &[(Uuid, i32)],
        step: &mut Step<'_, Answer>,
    ) -> Result<(), ErrorCode> {
        self.change_share(group_id, false, step, |group, cx| group.finish_initializing(done, cx))
    }

    /// Begins to delete a share group's state, for some topics or else for all. [`Self::finish_deleting`] is to follow.
    pub fn begin_deleting(
        &mut self,
        group_id: &Str,
        topics: Option<&BTreeSet<Uuid>>,
        step: &mut Step<'_, Answer>,
    ) -> Result<StateChange, ErrorCode> {
        self.change_share(group_id, false, step, |group, cx| group.begin_deleting(topics, cx))
    }

    /// These are the topics of which the share coordinators have nothing left.
    pub fn finish_deleting(
        &mut self,
        group_id: &Str,
        done: &BTreeSet<Uuid>,
        step: &mut Step<'_, Answer>,
    ) -> Result<(), ErrorCode> {
        self.change_share(group_id, false, step, |group, cx| group.finish_deleting(done, cx))
    }

    fn share_group(&self, id: &str) -> Option<&ShareGroup> {
        if let Protocol::Share(group) = &self.groups.get(id)?.protocol { Some(group) } else { None }
    }

    fn change_share<T>(
        &mut self,
        id: &Str,
        may_create: bool,
        step: &mut Step<'_, Answer>,
        act: impl FnOnce(&mut ShareGroup, &mut Context<'_>) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        require_id(id)?;
        self.visit_share(id, may_create, step, |group, cx| Ok(act(group, cx)?)).map_err(|refusal| refusal.code)
    }

    /// An id that any other kind of group has, if only for its offsets, is not free for a share group.
    fn visit_share<T>(
        &mut self,
        id: &Str,
        may_create: bool,
        step: &mut Step<'_, Answer>,
        act: impl FnOnce(&mut ShareGroup, &mut Context<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.visit_or_create(id, step, |group: &mut Group, cx| {
            if let Protocol::Share(group) = &mut group.protocol {
                return act(group, cx);
            } else if !(may_create && group.is_blank()) {
                return Err(NOT_A_SHARE_GROUP);
            }
            let mut new = ShareGroup::default();
            let outcome = act(&mut new, cx);
            if new.is_logged() {
                group.protocol = Protocol::Share(new);
            }
            outcome
        })
    }
}
