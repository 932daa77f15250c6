//! Consumer groups and their members, in one shape for both protocols.

use std::collections::BTreeSet;

use kelpie_wire::messages::consumer_group_describe::{self as consumer, ConsumerGroupDescribeRequest};
use kelpie_wire::messages::consumer_protocol::ConsumerProtocolAssignment;
use kelpie_wire::messages::describe_groups::{self as classic, DescribeGroupsRequest};
use kelpie_wire::messages::list_groups::ListGroupsRequest;
use kelpie_wire::{Bytes, ErrorCode, Message, Str};

use crate::pool::Lease;
use crate::routing::coordinators::Role;
use crate::{ByName, Client, Error, Listing, TopicPartition};

const CONSUMER: &str = "consumer";

/// A group in the list of all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedGroup {
    /// As in [`Group::protocol_type`].
    pub protocol_type: Str,
}

/// A group as its coordinator sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    /// `consumer`, another such as `connect`, or empty for a group that has only ever committed offsets.
    pub protocol_type: Str,
    /// Kafka's word: `Empty`, `Stable`, `PreparingRebalance`, `CompletingRebalance`, `Assigning` or `Reconciling`.
    pub state: Str,
    /// Rises with every rebalance. Only the consumer protocol tells it.
    pub epoch: Option<i32>,
    /// Its members, in the order of their ids.
    pub members: Vec<Member>,
}

/// One member of a group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    /// The id that it got or chose on joining.
    pub id: Str,
    /// Its `group.instance.id`, if it is a static member.
    pub instance_id: Option<Str>,
    /// Its `client.id`.
    pub client_id: Str,
    /// The address that it connected from.
    pub host: Str,
    /// What it reads. A classic group shows none while it rebalances.
    pub assignment: BTreeSet<TopicPartition>,
    /// What it is to read once the group has settled. Only the consumer protocol tells it.
    pub target: Option<BTreeSet<TopicPartition>>,
}

impl Client {
    /// Lists every group that this user may see.
    pub async fn list_groups(&self) -> Result<Listing<ListedGroup>, Error> {
        self.ask_every_broker(list).await
    }

    /// Describes groups. One that does not exist gets `GROUP_ID_NOT_FOUND`, whatever the broker's age.
    pub async fn describe_groups(&self, groups: &BTreeSet<Str>) -> ByName<Group> {
        self.ask_coordinators(Role::Group, groups, describe).await
    }
}

async fn list(mut lease: Lease) -> Result<Vec<(Str, ListedGroup)>, Error> {
    let response = lease.call(&ListGroupsRequest::default(), ..).await?;
    response.error_code.into_result().map_err(Error::Cluster)?;
    let groups = response.groups.into_iter();
    Ok(groups.map(|g| (g.group_id, ListedGroup { protocol_type: g.protocol_type })).collect())
}

/// Each protocol has its own request, which denies the other's groups. So the newer is tried first.
async fn describe(mut lease: Lease, mut ids: Vec<Str>) -> Result<ByName<Group>, Error> {
    let mut groups = ByName::new();
    if lease.serves::<ConsumerGroupDescribeRequest>(..) {
        let request = ConsumerGroupDescribeRequest { group_ids: ids.clone(), ..Default::default() };
        for group in lease.call(&request, ..).await?.groups {
            if !matches!(group.error_code, ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION) {
                groups.insert(group.group_id.clone(), consumer_group(group));
            }
        }
        ids.retain(|id| !groups.contains_key(id));
    }
    if !ids.is_empty() {
        let response = lease.call(&DescribeGroupsRequest { groups: ids, ..Default::default() }, ..).await?;
        groups.extend(response.groups.into_iter().map(|group| (group.group_id.clone(), classic_group(group))));
    }
    Ok(groups)
}

fn consumer_group(group: consumer::DescribedGroup) -> Result<Group, Error> {
    group.error_code.into_result().map_err(|code| Error::group(&group.group_id, code))?;
    let partitions = |assignment: consumer::Assignment| {
        flatten(assignment.topic_partitions.into_iter().map(|topic| (topic.topic_name, topic.partitions)))
    };
    let members = group.members.into_iter().map(|member| Member {
        id: member.member_id,
        instance_id: member.instance_id,
        client_id: member.client_id,
        host: host(&member.client_host),
        assignment: partitions(member.assignment),
        target: Some(partitions(member.target_assignment)),
    });
    Ok(Group {
        protocol_type: CONSUMER.into(),
        state: group.group_state,
        epoch: Some(group.group_epoch),
        members: sorted(members),
    })
}

fn classic_group(group: classic::DescribedGroup) -> Result<Group, Error> {
    group.error_code.into_result().map_err(|code| Error::group(&group.group_id, code))?;
    // Before v6 this is how a broker says that there is no such group.
    if group.group_state == "Dead" {
        return Err(Error::group(&group.group_id, ErrorCode::GROUP_ID_NOT_FOUND));
    }
    let consumes = group.protocol_type == CONSUMER;
    let members = group.members.into_iter().map(|member| Member {
        id: member.member_id,
        instance_id: member.group_instance_id,
        client_id: member.client_id,
        host: host(&member.client_host),
        assignment: classic_assignment(&member.member_assignment).filter(|_| consumes).unwrap_or_default(),
        target: None,
    });
    let members = sorted(members);
    let (protocol_type, state) = (group.protocol_type, group.group_state);
    Ok(Group { protocol_type, state, epoch: None, members })
}

/// The bytes come from the group's leader, unchecked. Every version begins as v0 does.
fn classic_assignment(bytes: &Bytes) -> Option<BTreeSet<TopicPartition>> {
    let after_version = bytes.slice_ref(bytes.get(size_of::<i16>()..)?);
    let topics = ConsumerProtocolAssignment::from_bytes(&after_version, 0).ok()?.assigned_partitions;
    Some(flatten(topics.into_iter().map(|topic| (topic.topic, topic.partitions))))
}

/// Spells out partitions that a message lists under their topics.
pub(super) fn flatten(topics: impl Iterator<Item = (Str, Vec<i32>)>) -> BTreeSet<TopicPartition> {
    topics.flat_map(|(topic, numbers)| numbers.into_iter().map(move |n| TopicPartition::of(&topic, n))).collect()
}

/// Kafka prints an address as Java does, after a slash.
fn host(printed: &str) -> Str {
    printed.trim_start_matches('/').into()
}

fn sorted(members: impl Iterator<Item = Member>) -> Vec<Member> {
    let mut members: Vec<_> = members.collect();
    members.sort_by(|a, b| a.id.cmp(&b.id));
    members
}
