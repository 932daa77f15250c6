//! One group: its offsets, and its members under whichever protocol they follow.

use std::time::Instant;

use kelpie_coordinator::Ticket;
use kelpie_wire::messages::consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kelpie_wire::messages::create_topics::NewTopic;
use kelpie_wire::messages::streams_group_heartbeat::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
use kelpie_wire::messages::sync_group::SyncGroupRequest;
use kelpie_wire::{ErrorCode, ProducerId};

use crate::MayDescribe;
use crate::classic::{ClassicGroup, Join};
use crate::consumer::{ConsumerGroup, Refusal};
use crate::context::Context;
use crate::offsets::{Offsets, Retention};
use crate::owned::Text;
use crate::progress::JOINING;
use crate::records::{GroupMetadataKey, Key, Record};
use crate::roster::Identity;
use crate::share::ShareGroup;
use crate::streams::{NOT_A_STREAMS_GROUP, StreamsGroup};
use crate::{Client, migration};

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) id: Text,
    pub(crate) offsets: Offsets,
    pub(crate) protocol: Protocol,
}

#[derive(Debug)]
pub(crate) enum Protocol {
    /// Also for a group that only has offsets.
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
    /// It has no offsets, and never becomes another kind of group.
    Share(ShareGroup),
    Streams(Box<StreamsGroup>),
}

impl Default for Protocol {
    fn default() -> Self {
        Self::Classic(ClassicGroup::default())
    }
}

impl Group {
    pub(crate) fn new(id: Text) -> Self {
        Self { id, offsets: Offsets::default(), protocol: Protocol::default() }
    }

    /// Whether nothing would be lost with it, in memory or in the log.
    pub(crate) fn is_blank(&self) -> bool {
        self.offsets.is_empty() && matches!(&self.protocol, Protocol::Classic(group) if group.is_blank())
    }

    pub(crate) fn is_empty(&self) -> bool {
        match &self.protocol {
            Protocol::Classic(group) => group.is_empty(),
            Protocol::Consumer(group) => group.is_empty(),
            Protocol::Share(group) => group.is_empty(),
            Protocol::Streams(group) => group.is_empty(),
        }
    }

    /// As ListGroups names them.
    pub(crate) fn type_and_state(&self) -> (&'static str, &'static str) {
        match &self.protocol {
            Protocol::Classic(group) => ("classic", group.state_name()),
            Protocol::Consumer(group) => ("consumer", group.state().name()),
            Protocol::Share(group) => ("share", group.state_name()),
            Protocol::Streams(group) => ("streams", group.state_name()),
        }
    }

    /// Compaction may have removed any earlier record, so none relies on another having come first.
    pub(crate) fn replay(&mut self, record: Record, transaction: Option<ProducerId>) {
        match (record, &mut self.protocol) {
            (Record::Offset(key, Some(commit)), _) => self.offsets.put(&key.topic, key.partition, commit, transaction),
            (Record::Offset(key, None), _) => self.offsets.remove(&key.topic, key.partition),
            (Record::ClassicGroup(_, Some(value)), protocol) => *protocol = Protocol::Classic(value.into()),
            (Record::ClassicGroup(_, None), Protocol::Classic(_))
            | (Record::GroupEpoch(_, None), Protocol::Consumer(_))
            | (Record::ShareEpoch(_, None), Protocol::Share(_))
            | (Record::StreamsEpoch(_, None), Protocol::Streams(_)) => {
                self.protocol = Protocol::default();
            }
            (record, Protocol::Share(group)) if record.is_of_share_group() => group.replay(record),
            (record, protocol) if record.is_of_share_group() && !record.is_tombstone() => {
                let mut group = ShareGroup::default();
                group.replay(record);
                *protocol = Protocol::Share(group);
            }
            (record, Protocol::Streams(group)) if record.is_of_streams_group() => group.replay(record),
            (record, protocol) if record.is_of_streams_group() && !record.is_tombstone() => {
                let mut group = Box::<StreamsGroup>::default();
                group.replay(record);
                *protocol = Protocol::Streams(group);
            }
            (record, Protocol::Consumer(group)) => group.replay(record),
            (record, _) if record.is_tombstone() => {}
            (record, protocol) => {
                let mut group = ConsumerGroup::default();
                group.replay(record);
                *protocol = Protocol::Consumer(group);
            }
        }
    }

    pub(crate) fn begin(&mut self, cx: &mut Context<'_>) {
        match &mut self.protocol {
            Protocol::Classic(group) => group.begin(cx),
            Protocol::Consumer(group) => group.begin(cx),
            Protocol::Share(group) => group.begin(cx),
            Protocol::Streams(group) => group.begin(cx),
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        match &self.protocol {
            Protocol::Classic(group) => group.next_deadline(),
            Protocol::Consumer(group) => group.next_deadline(),
            Protocol::Share(group) => group.next_deadline(),
            Protocol::Streams(group) => group.next_deadline(),
        }
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<'_>) {
        match &mut self.protocol {
            Protocol::Classic(group) => group.tick(cx),
            Protocol::Consumer(group) => group.tick(cx),
            Protocol::Share(group) => group.tick(cx),
            Protocol::Streams(group) => group.tick(cx),
        }
        self.downgrade_if_due(cx);
    }

    /// An error leaves the ticket for the caller to answer.
    pub(crate) fn join(&mut self, join: Join<'_>, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        if matches!(self.protocol, Protocol::Consumer(_) | Protocol::Streams(_)) && self.is_empty() {
            if !join.who.member_id.is_empty() {
                return Err(ErrorCode::UNKNOWN_MEMBER_ID);
            }
            self.delete_membership(cx);
        }
        match &mut self.protocol {
            Protocol::Classic(group) => group.join(join, cx)?,
            Protocol::Consumer(group) => group.classic_join(join, cx)?,
            Protocol::Share(_) | Protocol::Streams(_) => return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
        }
        self.downgrade_if_due(cx);
        Ok(())
    }

    /// An error leaves the ticket for the caller to answer.
    pub(crate) fn sync(
        &mut self,
        ticket: Ticket,
        request: &SyncGroupRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), ErrorCode> {
        let who = Identity { member_id: &request.member_id, instance_id: request.group_instance_id.as_deref() };
        match &mut self.protocol {
            Protocol::Classic(group) => group.sync(ticket, who, request, cx),
            Protocol::Consumer(group) => group.classic_sync(ticket, who, request, cx),
            Protocol::Share(_) | Protocol::Streams(_) => Err(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    pub(crate) fn heartbeat(
        &mut self,
        who: Identity<'_>,
        generation: i32,
        cx: &mut Context<'_>,
    ) -> Result<(), ErrorCode> {
        match &mut self.protocol {
            Protocol::Classic(group) => group.heartbeat(who, generation, cx),
            Protocol::Consumer(group) => group.classic_heartbeat(who, generation, cx),
            Protocol::Share(_) | Protocol::Streams(_) => Err(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    /// Removes the members in one rebalance, and gives a code for each.
    pub(crate) fn leave(&mut self, leavers: &[Identity<'_>], cx: &mut Context<'_>) -> Vec<ErrorCode> {
        let codes = match &mut self.protocol {
            Protocol::Classic(group) => group.leave(leavers, cx),
            Protocol::Consumer(group) => group.classic_leave(leavers, cx),
            Protocol::Share(_) | Protocol::Streams(_) => vec![ErrorCode::UNKNOWN_MEMBER_ID; leavers.len()],
        };
        self.downgrade_if_due(cx);
        codes
    }

    pub(crate) fn consumer_heartbeat(
        &mut self,
        request: &ConsumerGroupHeartbeatRequest,
        client: Client<'_>,
        may_describe: MayDescribe<'_>,
        cx: &mut Context<'_>,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        match &mut self.protocol {
            Protocol::Consumer(group) if request.member_epoch < 0 => {
                let response = group.leave(request, cx)?;
                self.downgrade_if_due(cx);
                Ok(response)
            }
            Protocol::Consumer(group) => group.heartbeat(group.admit(request, client, cx)?, request, may_describe, cx),
            Protocol::Classic(classic) if request.member_epoch == 0 => {
                let mut group = migration::upgraded(classic, cx)?;
                // A member that would be refused must not disturb the classic group.
                let admitted = group.admit(request, client, cx)?;
                migration::upgrade(classic, &mut group, cx)?;
                let response = group.heartbeat(admitted, request, may_describe, cx);
                self.protocol = Protocol::Consumer(group);
                response
            }
            Protocol::Classic(_) | Protocol::Share(_) | Protocol::Streams(_) => Err(Refusal::NOT_A_CONSUMER_GROUP),
        }
    }

    /// A classic group without members becomes a streams group, and keeps its offsets.
    pub(crate) fn streams_heartbeat(
        &mut self,
        request: &StreamsGroupHeartbeatRequest,
        client: Client<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(StreamsGroupHeartbeatResponse, Vec<NewTopic>), Refusal> {
        match &mut self.protocol {
            Protocol::Streams(group) if request.member_epoch < 0 => Ok((group.leave(request, cx)?, Vec::new())),
            Protocol::Streams(group) => group.heartbeat(group.admit(request, client, cx)?, request, client.version, cx),
            Protocol::Classic(classic) if request.member_epoch == JOINING && classic.is_empty() => {
                let mut group = Box::<StreamsGroup>::default();
                let admitted = group.admit(request, client, cx)?;
                if !self.is_blank() {
                    self.delete_membership(cx);
                }
                let response = group.heartbeat(admitted, request, client.version, cx);
                self.protocol = Protocol::Streams(group);
                response
            }
            Protocol::Classic(_) | Protocol::Consumer(_) | Protocol::Share(_) => Err(NOT_A_STREAMS_GROUP),
        }
    }

    fn downgrade_if_due(&mut self, cx: &mut Context<'_>) {
        if let Protocol::Consumer(group) = &self.protocol
            && let Some(classic) = migration::downgrade(group, cx)
        {
            self.protocol = Protocol::Classic(classic);
        }
    }

    /// Deletes expired offsets, and then the group if nothing is left of it.
    pub(crate) fn expire(&mut self, cx: &mut Context<'_>) {
        let (retention, is_idle) = match &self.protocol {
            Protocol::Classic(group) => (group.retention(), group.is_idle()),
            Protocol::Consumer(group) => {
                (Some(Retention { subscribed: group.subscribed_topics(), since: None }), group.is_empty())
            }
            Protocol::Streams(group) => {
                (Some(Retention { subscribed: group.subscribed_topics(), since: None }), group.is_empty())
            }
            // As in Kafka, a share group stays until it is deleted.
            Protocol::Share(_) => return,
        };
        if let Some(retention) = retention {
            self.offsets.delete_expired(&retention, cx);
        }
        if is_idle && self.offsets.is_empty() {
            self.delete_membership(cx);
        }
    }

    pub(crate) fn delete(&mut self, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        // A member may have come and gone since a share group's state was deleted.
        if !self.is_empty() || matches!(&self.protocol, Protocol::Share(group) if group.has_state()) {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        self.offsets.delete_all(cx);
        self.delete_membership(cx);
        Ok(())
    }

    fn delete_membership(&mut self, cx: &mut Context<'_>) {
        match std::mem::take(&mut self.protocol) {
            Protocol::Classic(_) => cx.log(GroupMetadataKey { group: cx.group_id.clone() }.tombstone()),
            Protocol::Consumer(group) => group.tombstones(cx.group_id).for_each(|entry| cx.log(entry)),
            Protocol::Share(group) => group.tombstones(cx.group_id).for_each(|entry| cx.log(entry)),
            Protocol::Streams(group) => group.tombstones(cx.group_id).for_each(|entry| cx.log(entry)),
        }
    }
}
