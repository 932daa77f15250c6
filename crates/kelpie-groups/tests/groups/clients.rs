//! A consumer of each protocol, which a test drives request by request or lets act for itself.

use std::collections::BTreeSet;

use kelpie_coordinator::Ticket;
use kelpie_groups::Response;
use kelpie_wire::messages::consumer_group_heartbeat::{self, ConsumerGroupHeartbeatRequest};
use kelpie_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartitions,
};
use kelpie_wire::messages::heartbeat::HeartbeatRequest;
use kelpie_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse, Protocol};
use kelpie_wire::messages::leave_group::LeaveGroupRequest;
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest};
use kelpie_wire::messages::sync_group::{Assignment, SyncGroupRequest};
use kelpie_wire::{Bytes, ErrorCode, Message, Reader, Str, Uuid, Writer};

use crate::host::{GROUP, Host, client};

pub(crate) type Owned = BTreeSet<(Uuid, i32)>;

pub(crate) fn embed(message: &impl Message) -> Bytes {
    let mut writer = Writer::default();
    writer.put(&1_i16);
    writer.message(message, 1);
    writer.finish().bytes.into()
}

/// Offers each protocol with a subscription to `t`.
pub(crate) fn protocols(names: &[&str]) -> Vec<Protocol> {
    let metadata = embed(&ConsumerProtocolSubscription { topics: vec!["t".into()], ..Default::default() });
    names.iter().map(|&name| Protocol { name: name.into(), metadata: metadata.clone() }).collect()
}

/// An eager consumer of `t`, with a session timeout of 10 seconds and a rebalance timeout of 30.
#[derive(Debug, Clone)]
pub(crate) struct Classic {
    pub(crate) request: JoinGroupRequest,
    pub(crate) version: i16,
    pub(crate) joined: JoinGroupResponse,
    pub(crate) owned: Owned,
    next: Next,
}

#[derive(Debug, Clone, Copy)]
enum Next {
    Join,
    Await(Ticket),
    Sync,
    Heartbeat,
}

impl Classic {
    pub(crate) fn new() -> Self {
        let request = JoinGroupRequest {
            group_id: GROUP.into(),
            session_timeout_ms: 10_000,
            rebalance_timeout_ms: 30_000,
            protocol_type: "consumer".into(),
            protocols: protocols(&["range"]),
            ..Default::default()
        };
        Self { request, version: 9, joined: Default::default(), owned: Owned::new(), next: Next::Join }
    }

    pub(crate) fn with_instance(instance_id: &str) -> Self {
        let mut member = Self::new();
        member.request.group_instance_id = Some(instance_id.into());
        member
    }

    /// It asks for these topics from its next join on.
    pub(crate) fn subscribing_to(mut self, topics: &[&str]) -> Self {
        let topics = topics.iter().map(|&topic| topic.into()).collect();
        self.request.protocols[0].metadata = embed(&ConsumerProtocolSubscription { topics, ..Default::default() });
        self
    }

    /// Commits an offset for the first partition of `t`.
    pub(crate) fn commit(&self, host: &mut Host) -> ErrorCode {
        let topic =
            offset_commit::Topic { name: "t".into(), partitions: vec![Default::default()], ..Default::default() };
        let request = OffsetCommitRequest {
            group_id: GROUP.into(),
            generation_id_or_member_epoch: self.joined.generation_id,
            member_id: self.id(),
            topics: vec![topic],
            ..Default::default()
        };
        host.commit(&request, 8)
    }

    pub(crate) fn id(&self) -> Str {
        self.request.member_id.clone()
    }

    /// Gets a member id first if it must. `None` means that it is kept waiting.
    pub(crate) fn join(&mut self, host: &mut Host) -> Option<ErrorCode> {
        match self.join_once(host) {
            Some(ErrorCode::MEMBER_ID_REQUIRED) => self.join_once(host),
            outcome => outcome,
        }
    }

    pub(crate) fn join_once(&mut self, host: &mut Host) -> Option<ErrorCode> {
        let ticket = host.ticket();
        self.owned.clear();
        self.next = Next::Await(ticket);
        host.step(|groups, step| groups.join(ticket, &self.request, client(self.version), step));
        self.poll(host)
    }

    /// If it leads, it deals out the partitions of `t`.
    pub(crate) fn sync(&mut self, host: &mut Host) -> Option<ErrorCode> {
        let (members, count) = (&self.joined.members, host.image.topic("t").unwrap().partitions.len() as i32);
        let assignments = members.iter().zip(0..).map(|(member, rank)| {
            let partitions = (rank..count).step_by(members.len()).collect();
            let assigned_partitions = vec![TopicPartitions { topic: "t".into(), partitions }];
            let assignment = embed(&ConsumerProtocolAssignment { assigned_partitions, user_data: None });
            Assignment { member_id: member.member_id.clone(), assignment }
        });
        self.sync_with(host, assignments.collect())
    }

    pub(crate) fn sync_with(&mut self, host: &mut Host, assignments: Vec<Assignment>) -> Option<ErrorCode> {
        let request = SyncGroupRequest {
            group_id: GROUP.into(),
            generation_id: self.joined.generation_id,
            member_id: self.id(),
            group_instance_id: self.request.group_instance_id.clone(),
            protocol_type: self.joined.protocol_type.clone(),
            protocol_name: self.joined.protocol_name.clone(),
            assignments,
        };
        let ticket = host.ticket();
        self.next = Next::Await(ticket);
        host.step(|groups, step| groups.sync(ticket, &request, step));
        self.poll(host)
    }

    /// Takes in the answer that it waits for, if that has come.
    pub(crate) fn poll(&mut self, host: &mut Host) -> Option<ErrorCode> {
        let Next::Await(ticket) = self.next else { return None };
        Some(match host.answer(ticket)? {
            Response::Joined(joined) => {
                self.request.member_id = joined.member_id.clone();
                self.joined = joined;
                self.proceed(self.joined.error_code, Next::Sync)
            }
            Response::Synced(synced) => {
                let mut reader = Reader::new(&synced.assignment);
                let assignment = reader.get().and_then(|version| reader.message(version));
                let assignment: ConsumerProtocolAssignment = assignment.unwrap_or_default();
                for TopicPartitions { topic, partitions } in assignment.assigned_partitions {
                    self.owned.extend(partitions.iter().map(|&index| (host.image.topic(&topic).unwrap().id, index)));
                }
                self.proceed(synced.error_code, Next::Heartbeat)
            }
        })
    }

    pub(crate) fn heartbeat(&mut self, host: &mut Host) -> ErrorCode {
        let request = HeartbeatRequest {
            group_id: GROUP.into(),
            generation_id: self.joined.generation_id,
            member_id: self.id(),
            group_instance_id: self.request.group_instance_id.clone(),
        };
        host.step(|groups, step| groups.heartbeat(&request, step)).error_code
    }

    pub(crate) fn leave(&mut self, host: &mut Host) -> ErrorCode {
        let request = LeaveGroupRequest { group_id: GROUP.into(), member_id: self.id(), members: Vec::new() };
        host.step(|groups, step| groups.leave(&request, client(2), step)).error_code
    }

    fn proceed(&mut self, code: ErrorCode, next: Next) -> ErrorCode {
        self.next = if code == ErrorCode::NONE { next } else { Next::Join };
        if code == ErrorCode::UNKNOWN_MEMBER_ID {
            self.request.member_id = Str::new();
            self.owned.clear();
        }
        code
    }
}

/// A consumer that speaks KIP-848, with a rebalance timeout of 30 seconds. It sends every field every time.
#[derive(Debug, Clone)]
pub(crate) struct Modern {
    pub(crate) request: ConsumerGroupHeartbeatRequest,
    /// As the coordinator last said.
    pub(crate) assigned: Owned,
    /// As it reports.
    pub(crate) owned: Owned,
}

impl Modern {
    pub(crate) fn new(member_id: &str) -> Self {
        let request = ConsumerGroupHeartbeatRequest {
            group_id: GROUP.into(),
            member_id: member_id.into(),
            rebalance_timeout_ms: 30_000,
            subscribed_topic_names: Some(vec!["t".into()]),
            ..Default::default()
        };
        Self { request, assigned: Owned::new(), owned: Owned::new() }
    }

    pub(crate) fn with_instance(member_id: &str, instance_id: &str) -> Self {
        let mut member = Self::new(member_id);
        member.request.instance_id = Some(instance_id.into());
        member
    }

    /// Notes the answer without acting on it.
    pub(crate) fn heartbeat(&mut self, host: &mut Host) -> ErrorCode {
        let list = |&(topic_id, index)| consumer_group_heartbeat::TopicPartitions { topic_id, partitions: vec![index] };
        self.request.topic_partitions = Some(self.owned.iter().map(list).collect());
        let response = host.step(|groups, step| groups.consumer_heartbeat(&self.request, client(1), &|_| true, step));
        if let Some(assignment) = response.assignment {
            let topics = assignment.topic_partitions.iter();
            self.assigned = topics.flat_map(|topic| topic.partitions.iter().map(|&at| (topic.topic_id, at))).collect();
            self.request.member_epoch = response.member_epoch;
        }
        response.error_code
    }

    /// For good with epoch -1, or for a while with -2.
    pub(crate) fn leave(&mut self, host: &mut Host, epoch: i32) -> ErrorCode {
        self.request.member_epoch = epoch;
        self.heartbeat(host)
    }
}

/// Does the next thing that a real client would.
pub(crate) trait Act {
    fn act(&mut self, host: &mut Host);
}

impl Act for Classic {
    fn act(&mut self, host: &mut Host) {
        match self.next {
            Next::Await(ticket) if host.tickets.contains_key(&ticket) => self.poll(host),
            Next::Await(_) | Next::Join => self.join_once(host),
            Next::Sync => self.sync(host),
            Next::Heartbeat => Some(self.heartbeat(host)).map(|code| self.proceed(code, Next::Heartbeat)),
        };
    }
}

impl Act for Modern {
    fn act(&mut self, host: &mut Host) {
        self.owned = self.assigned.clone();
        if self.heartbeat(host) != ErrorCode::NONE {
            (self.request.member_epoch, self.assigned, self.owned) = Default::default();
        }
    }
}

/// Lets the clients act in turn for long enough to finish any rebalance among them.
pub(crate) fn settle(host: &mut Host, clients: &mut [&mut dyn Act]) {
    for _ in 0..20 {
        clients.iter_mut().for_each(|client| client.act(host));
    }
}
