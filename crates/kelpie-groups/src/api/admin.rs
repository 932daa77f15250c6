//! The requests that list, describe and delete.

use std::collections::BTreeMap;
use std::ops::Range;

use kelpie_coordinator::Step;
use kelpie_wire::messages::delete_groups::GroupResult;
use kelpie_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use kelpie_wire::messages::offset_commit::PartitionResult;
use kelpie_wire::messages::offset_delete::{self, OffsetDeleteRequest, OffsetDeleteResponse, TopicResult};
use kelpie_wire::messages::{consumer_group_describe, describe_groups};
use kelpie_wire::{ErrorCode, Str};

use super::{code_of, require_id};
use crate::assignor::Partition;
use crate::consumer::Refusal;
use crate::context::Context;
use crate::embedded::CONSUMER;
use crate::group::{Group, Protocol};
use crate::{Answer, Groups};

/// Numbers of groups by their type and state, in the words of ListGroups.
pub type Census = BTreeMap<(&'static str, &'static str), usize>;

impl Groups {
    /// Counts this partition's groups.
    pub fn census(&self) -> Census {
        let mut census = Census::new();
        self.groups.values().for_each(|group| *census.entry(group.type_and_state()).or_default() += 1);
        census
    }

    /// This partition's part of a ListGroups.
    pub fn list(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let passes = |filter: &[Str], value: &str| {
            filter.is_empty() || filter.iter().any(|wanted| wanted.trim().eq_ignore_ascii_case(value))
        };
        let [share, streams] = ["share", "streams"].map(Str::from_static);
        let (mut ids, mut listed) = (String::new(), Vec::with_capacity(self.groups.len()));
        for (id, group) in &self.groups {
            let (kind, state) = group.type_and_state();
            let protocol_type = match &group.protocol {
                Protocol::Classic(group) => Some(group.protocol_type()),
                Protocol::Consumer(_) => None,
                Protocol::Share(_) => Some(&share),
                Protocol::Streams(_) => Some(&streams),
            };
            if passes(&request.states_filter, state) && passes(&request.types_filter, kind) {
                listed.push((ids.len()..ids.len() + id.len(), protocol_type, state, kind));
                ids.push_str(id);
            }
        }
        // To share each group's own strings would take two atomic writes to memory that is seldom in the CPU's cache.
        let ids = Str::from(ids);
        let describe = |(id, protocol_type, state, kind): (Range<usize>, Option<&Str>, _, _)| ListedGroup {
            group_id: ids.slice_ref(&ids[id]),
            protocol_type: protocol_type.filter(|&it| it != CONSUMER).map_or(Str::from_static(CONSUMER), Str::clone),
            group_state: Str::from_static(state),
            group_type: Str::from_static(kind),
        };
        listed.into_iter().map(describe).collect()
    }

    /// One group of a DescribeGroups, which knows only classic groups. The authorized operations are left unset.
    pub fn describe(&self, group_id: &str, version: i16) -> describe_groups::DescribedGroup {
        if let Some(Group { protocol: Protocol::Classic(group), .. }) = self.groups.get(group_id) {
            return group.describe(group_id.into());
        }
        describe_groups::DescribedGroup {
            // Before KIP-1043, the state alone says that there is no such group.
            error_code: if version >= 6 { ErrorCode::GROUP_ID_NOT_FOUND } else { ErrorCode::NONE },
            error_message: Some(format!("There is no classic group {group_id}.").into()),
            group_id: group_id.into(),
            group_state: Str::from_static("Dead"),
            ..Default::default()
        }
    }

    /// One group of a ConsumerGroupDescribe. The authorized operations are left unset.
    pub fn describe_consumer(
        &self,
        group_id: &str,
        step: &Step<'_, Answer>,
    ) -> consumer_group_describe::DescribedGroup {
        if let Some(Group { protocol: Protocol::Consumer(group), .. }) = self.groups.get(group_id) {
            return group.describe(group_id.into(), &self.settings, step.image);
        }
        let Refusal { code, reason } =
            require_id(group_id).map_or_else(Refusal::from, |()| Refusal::NOT_A_CONSUMER_GROUP);
        consumer_group_describe::DescribedGroup {
            error_code: code,
            error_message: reason,
            group_id: group_id.into(),
            ..Default::default()
        }
    }

    /// One group of a DeleteGroups. Its offsets go with it.
    pub fn delete(&mut self, group_id: &str, step: &mut Step<'_, Answer>) -> GroupResult {
        let group_id = Str::from(group_id);
        let outcome = self.visit(&group_id, step, Group::delete).unwrap_or(Err(ErrorCode::GROUP_ID_NOT_FOUND));
        self.forget_if_blank(&group_id);
        GroupResult { group_id, error_code: code_of(outcome), error_message: None }
    }

    /// OffsetDelete.
    pub fn delete_offsets(
        &mut self,
        request: &OffsetDeleteRequest,

        step: &mut Step<'_, Answer>,
    ) -> OffsetDeleteResponse {
        let outcome = require_id(&request.group_id).and_then(|()| {
            self.visit(&request.group_id, step, |group, cx| delete_offsets(group, &request.topics, cx))
                .ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?
        });
        match outcome {
            Ok(topics) => OffsetDeleteResponse { topics, ..Default::default() },
            Err(error_code) => OffsetDeleteResponse { error_code, ..Default::default() },
        }
    }
}

/// Spares the topics that members read, and all topics if there is no telling (KIP-496).
fn delete_offsets(
    group: &mut Group,
    topics: &[offset_delete::Topic],
    cx: &mut Context<'_>,
) -> Result<Vec<TopicResult>, ErrorCode> {
    let subscribed = match &group.protocol {
        Protocol::Classic(group) if !group.is_empty() && group.protocol_type() != CONSUMER => {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        Protocol::Classic(group) => group.subscribed_topics(),
        Protocol::Consumer(group) => Some(group.subscribed_topics()),
        Protocol::Streams(group) => Some(group.subscribed_topics()),
        Protocol::Share(_) => return Err(ErrorCode::GROUP_ID_NOT_FOUND),
    };
    let mut delete = |topic: &str, index| {
        cx.image
            .topic(topic)
            .and_then(|topic| Partition::of(topic, index))
            .ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        if subscribed.as_ref().is_none_or(|subscribed| subscribed.contains(topic)) {
            return Err(ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);
        }
        group.offsets.delete(topic, index, cx);
        Ok(())
    };
    let results = topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|&offset_delete::Partition { partition_index }| PartitionResult {
            partition_index,
            error_code: code_of(delete(&topic.name, partition_index)),
        });
        TopicResult { name: topic.name.clone(), partitions: partitions.collect() }
    });
    Ok(results.collect())
}
