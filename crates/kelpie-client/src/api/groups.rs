//! Groups and their members, in one shape for the classic, consumer, share and streams protocols.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::consumer_group_describe::{self as consumer, ConsumerGroupDescribeRequest};
use kelpie_wire::messages::consumer_protocol::ConsumerProtocolAssignment;
use kelpie_wire::messages::delete_groups::DeleteGroupsRequest;
use kelpie_wire::messages::describe_groups::{self as classic, DescribeGroupsRequest};
use kelpie_wire::messages::list_groups::ListGroupsRequest;
use kelpie_wire::messages::share_group_describe::{self as share, ShareGroupDescribeRequest};
use kelpie_wire::messages::streams_group_describe::{self as streams, StreamsGroupDescribeRequest};
use kelpie_wire::{Bytes, ErrorCode, Message, Str};

use crate::metadata_cache::CoordinatorType;
use crate::pool::Lease;
use crate::{ByName, Client, Error, Listing, TopicPartition};

const CONSUMER: &str = "consumer";
const SHARE: &str = "share";
const STREAMS: &str = "streams";

/// A group in the list of all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedGroup {
    /// As in [`Group::protocol_type`].
    pub protocol_type: Str,
    /// As in [`Group::state`].
    pub state: Str,
}

/// A group as its coordinator sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    /// `consumer`, `share`, `streams`, another such as `connect`, or empty for a group that has only ever committed offsets.
    pub protocol_type: Str,
    /// Kafka's word: `Empty`, `Stable`, `PreparingRebalance`, `CompletingRebalance`, `Assigning` or `Reconciling`,
    /// or `NotReady` while a streams group lacks a topic.
    pub state: Str,
    /// Rises with every rebalance. The classic protocol does not tell it.
    pub epoch: Option<i32>,
    /// Its members, in the order of their ids.
    pub members: Vec<Member>,
}

impl Group {
    /// Whether its members acknowledge single records (KIP-932), and so commit no offsets.
    pub fn is_share_group(&self) -> bool {
        self.protocol_type == SHARE
    }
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
    /// What it is to read once the group has settled. Classic and share groups do not tell it.
    pub target: Option<BTreeSet<TopicPartition>>,
    /// Set in a streams group.
    pub thread: Option<StreamThread>,
}

/// What a member of a streams group has besides partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StreamThread {
    /// The instance of the application that it runs in.
    pub process_id: Str,
    /// The tasks that it processes, named as Kafka Streams names them: `1_0` is subtopology 1 on partition 0.
    pub active_tasks: Vec<String>,
    /// The tasks of whose state it keeps a copy.
    pub standby_tasks: Vec<String>,
}

impl Client {
    /// Lists every group that this user may see.
    pub fn list_groups(&self) -> BoxFuture<'_, Result<Listing<ListedGroup>, Error>> {
        Box::pin(async move { self.ask_every_broker(list).await })
    }

    /// Describes groups. One that does not exist gets `GROUP_ID_NOT_FOUND`, whatever the broker's age.
    pub fn describe_groups<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<Group>> {
        Box::pin(async move {
            let mut groups = self.ask_coordinators(CoordinatorType::Group, groups, describe).await;
            for group in groups.values_mut().flatten().filter(|group| group.protocol_type == STREAMS) {
                self.drop_missing_partitions(&mut group.members).await;
            }
            groups
        })
    }

    /// Deletes groups and their commits. A coordinator refuses one that has members.
    pub fn delete_groups<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<()>> {
        Box::pin(async move { self.ask_coordinators(CoordinatorType::Group, groups, delete).await })
    }

    /// A task reads the partition with its number in each of its topics, but some of those may have fewer.
    async fn drop_missing_partitions(&self, members: &mut [Member]) {
        let topics = members.iter().flat_map(|member| member.assignment.iter().chain(member.target.iter().flatten()));
        let topics = topics.map(|it| it.topic.clone()).collect();
        let Ok(metadata) = self.metadata(&topics).await else { return };
        let may_exist = |it: &TopicPartition| match &metadata.topics[&it.topic] {
            Ok(topic) => topic.partitions.contains_key(&it.partition),
            Err(_) => true,
        };
        for member in members {
            member.assignment.retain(may_exist);
            member.target.iter_mut().for_each(|target| target.retain(may_exist));
        }
    }
}

async fn list(mut lease: Lease) -> Result<Vec<(Str, ListedGroup)>, Error> {
    let response = lease.call(&ListGroupsRequest::default(), ..).await?;
    response.error_code.into_result().map_err(Error::Cluster)?;
    let groups = response.groups.into_iter();
    Ok(groups.map(|g| (g.group_id, ListedGroup { protocol_type: g.protocol_type, state: g.group_state })).collect())
}

async fn delete(mut lease: Lease, groups_names: Vec<Str>) -> Result<ByName<()>, Error> {
    let results = lease.call(&DeleteGroupsRequest { groups_names }, ..).await?.results.into_iter();
    let outcome = |group: &Str, code: ErrorCode| code.into_result().map_err(|code| Error::group(group, code));
    Ok(results.map(|it| (it.group_id.clone(), outcome(&it.group_id, it.error_code))).collect())
}

/// Each protocol has its own request, which denies the others' groups. So they are tried in turn.
async fn describe(mut lease: Lease, mut ids: Vec<Str>) -> Result<ByName<Group>, Error> {
    let mut groups = ByName::new();
    if lease.serves::<ConsumerGroupDescribeRequest>(..) {
        let request = ConsumerGroupDescribeRequest { group_ids: ids.clone(), ..Default::default() };
        for group in lease.call(&request, ..).await?.groups {
            if !is_denial(group.error_code) {
                groups.insert(group.group_id.clone(), consumer_group(group));
            }
        }
        ids.retain(|id| !groups.contains_key(id));
    }
    if !ids.is_empty() {
        let response = lease.call(&DescribeGroupsRequest { groups: ids.clone(), ..Default::default() }, ..).await?;
        groups.extend(response.groups.into_iter().map(|group| (group.group_id.clone(), classic_group(group))));
        ids.retain(|id| groups.get(id).and_then(|group| group.as_ref().err()?.code()).is_some_and(is_denial));
    }
    if !ids.is_empty() && lease.serves::<ShareGroupDescribeRequest>(..) {
        let request = ShareGroupDescribeRequest { group_ids: ids.clone(), ..Default::default() };
        for group in lease.call(&request, ..).await?.groups.into_iter().filter(|group| !is_denial(group.error_code)) {
            ids.retain(|id| *id != group.group_id);
            groups.insert(group.group_id.clone(), share_group(group));
        }
    }
    if !ids.is_empty() && lease.serves::<StreamsGroupDescribeRequest>(..) {
        let request = StreamsGroupDescribeRequest { group_ids: ids, ..Default::default() };
        let found = lease.call(&request, ..).await?.groups.into_iter().filter(|group| !is_denial(group.error_code));
        groups.extend(found.map(|group| (group.group_id.clone(), streams_group(group))));
    }
    Ok(groups)
}

/// Whether a coordinator has no such group in the protocol that it was asked about.
fn is_denial(code: ErrorCode) -> bool {
    matches!(code, ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION)
}

fn streams_group(group: streams::DescribedGroup) -> Result<Group, Error> {
    group.error_code.into_result().map_err(|code| Error::group(&group.group_id, code))?;
    let subtopologies = group.topology.and_then(|topology| topology.subtopologies).unwrap_or_default();
    let members = group.members.into_iter().map(|member| Member {
        id: member.member_id,
        instance_id: member.instance_id,
        client_id: member.client_id,
        host: host(&member.client_host),
        assignment: inputs(&member.assignment, &subtopologies),
        target: Some(inputs(&member.target_assignment, &subtopologies)),
        thread: Some(StreamThread {
            process_id: member.process_id,
            active_tasks: task_names(&member.assignment.active_tasks),
            standby_tasks: task_names(&[member.assignment.standby_tasks, member.assignment.warmup_tasks].concat()),
        }),
    });
    let state = group.group_state;
    let epoch = Some(group.group_epoch);
    Ok(Group { protocol_type: STREAMS.into(), state, epoch, members: sorted(members) })
}

fn task_names(tasks: &[streams::TaskIds]) -> Vec<String> {
    let tasks = tasks.iter().flat_map(|ids| ids.partitions.iter().map(|partition| (&ids.subtopology_id, partition)));
    // Subtopologies are numbered, and a shorter number is a lower one.
    let ordered = BTreeSet::from_iter(tasks.map(|(id, partition)| (id.len(), id, partition)));
    ordered.into_iter().map(|(_, id, partition)| format!("{id}_{partition}")).collect()
}

/// What a member's active tasks read. The others only copy state, and commit nothing.
fn inputs(assignment: &streams::Assignment, subtopologies: &[streams::Subtopology]) -> BTreeSet<TopicPartition> {
    flatten(assignment.active_tasks.iter().flat_map(|tasks| {
        let own = subtopologies.iter().filter(|it| it.subtopology_id == tasks.subtopology_id);
        let topics = own
            .flat_map(|it| it.source_topics.iter().chain(it.repartition_source_topics.iter().map(|topic| &topic.name)));
        topics.map(|topic| (topic.clone(), tasks.partitions.clone()))
    }))
}

fn consumer_group(group: consumer::DescribedGroup) -> Result<Group, Error> {
    group.error_code.into_result().map_err(|code| Error::group(&group.group_id, code))?;
    let members = group.members.into_iter().map(|member| Member {
        id: member.member_id,
        instance_id: member.instance_id,
        client_id: member.client_id,
        host: host(&member.client_host),
        assignment: partitions(member.assignment),
        target: Some(partitions(member.target_assignment)),
        thread: None,
    });
    Ok(Group {
        protocol_type: CONSUMER.into(),
        state: group.group_state,
        epoch: Some(group.group_epoch),
        members: sorted(members),
    })
}

fn share_group(group: share::DescribedGroup) -> Result<Group, Error> {
    group.error_code.into_result().map_err(|code| Error::group(&group.group_id, code))?;
    let members = group.members.into_iter().map(|member| Member {
        id: member.member_id,
        instance_id: None,
        client_id: member.client_id,
        host: host(&member.client_host),
        assignment: partitions(member.assignment),
        target: None,
        thread: None,
    });
    let (state, epoch) = (group.group_state, Some(group.group_epoch));
    Ok(Group { protocol_type: SHARE.into(), state, epoch, members: sorted(members) })
}

fn partitions(assignment: consumer::Assignment) -> BTreeSet<TopicPartition> {
    flatten(assignment.topic_partitions.into_iter().map(|topic| (topic.topic_name, topic.partitions)))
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
        thread: None,
    });
    let members = sorted(members);
    let protocol_type = group.protocol_type;
    let state = group.group_state;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streams_member_reads_the_inputs_of_its_active_tasks() {
        let tasks = |id: &str, number| vec![streams::TaskIds { subtopology_id: id.into(), partitions: vec![number] }];
        let shuffled = streams::TopicInfo { name: "app-counts-repartition".into(), ..Default::default() };
        let subtopologies = [
            streams::Subtopology {
                subtopology_id: "0".into(),
                source_topics: vec!["words".into()],
                ..Default::default()
            },
            streams::Subtopology {
                subtopology_id: "1".into(),
                repartition_source_topics: vec![shuffled],
                ..Default::default()
            },
        ];
        let active_tasks = [tasks("0", 2), tasks("1", 0)].concat();
        let assignment = streams::Assignment { active_tasks, standby_tasks: tasks("0", 1), warmup_tasks: vec![] };
        let read: Vec<_> = inputs(&assignment, &subtopologies).iter().map(ToString::to_string).collect();
        assert_eq!(read, ["app-counts-repartition:0", "words:2"]);
        assert_eq!(task_names(&[tasks("10", 0), tasks("2", 11), tasks("2", 3)].concat()), ["2_3", "2_11", "10_0"]);
    }
}
