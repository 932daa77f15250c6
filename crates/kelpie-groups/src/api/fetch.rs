//! OffsetFetch.

use std::collections::BTreeSet;

use kelpie_coordinator::Step;
use kelpie_metadata::Image;
use kelpie_wire::messages::offset_fetch::{self, GroupQuery, Partition, Topic, TopicQuery};
use kelpie_wire::{ErrorCode, Offset, Str, Uuid};

use super::find_topic;
use crate::group::Protocol;
use crate::offsets::Offsets;
use crate::{Answer, Client, Groups};

impl Groups {
    /// One group of an OffsetFetch. A group that does not exist has no offsets, which is not an error.
    pub fn fetch_offsets(
        &self,
        query: &GroupQuery,
        require_stable: bool,
        client: Client<'_>,
        step: &Step<'_, Answer>,
    ) -> offset_fetch::Group {
        let (group_id, group) = (query.group_id.clone(), self.groups.get(&*query.group_id));
        let (member_id, epoch) = (query.member_id.as_deref(), query.member_epoch);
        let accepted = match group.map(|group| &group.protocol) {
            Some(Protocol::Consumer(group)) => group.accept_fetch(member_id, epoch),
            Some(Protocol::Streams(group)) => group.accept_fetch(member_id, epoch),
            _ => Ok(()),
        };
        if let Err(error_code) = accepted {
            return offset_fetch::Group { group_id, topics: Vec::new(), error_code };
        }
        let none = Offsets::default();
        let offsets = group.map_or(&none, |group| &group.offsets);
        let lookup = Lookup { offsets, image: step.image, require_stable, has_ids: client.version >= 10 };
        let topics = query.topics.as_deref().map_or_else(|| lookup.all(), |topics| lookup.some(topics));
        offset_fetch::Group { group_id, topics, error_code: ErrorCode::NONE }
    }

    /// Every committed offset, with its group, topic and partition.
    pub fn committed(&self) -> impl Iterator<Item = (&str, &str, i32, Offset)> {
        self.groups.iter().flat_map(|(id, group)| {
            group.offsets.topics().iter().flat_map(|(topic, commits)| {
                commits.iter().map(|(&partition, commit)| (id.as_str(), topic.as_str(), partition, commit.offset))
            })
        })
    }
}

struct Lookup<'a> {
    offsets: &'a Offsets,
    image: &'a Image,
    require_stable: bool,
    has_ids: bool,
}

impl Lookup<'_> {
    fn all(&self) -> Vec<Topic> {
        let topics = self.offsets.topics().iter().filter_map(|(name, commits)| {
            let id = self.image.topic(name).map(|topic| topic.id);
            let partitions = commits.keys().map(|&index| self.partition(name, id, index)).collect();
            let topic_id = if self.has_ids { id? } else { Uuid::ZERO };
            Some(Topic { name: name.share(), topic_id, partitions })
        });
        topics.collect()
    }

    fn some(&self, queries: &[TopicQuery]) -> Vec<Topic> {
        let mut seen = BTreeSet::new();
        let topics = queries.iter().map(|query| {
            let indexes = query.partition_indexes.iter();
            let mut partitions: Vec<_> =
                match find_topic(self.image, &query.name, self.has_ids.then_some(query.topic_id)) {
                    Ok(topic) => indexes.map(|&index| self.partition(&topic.name, Some(topic.id), index)).collect(),
                    Err(code) if self.has_ids => indexes.map(|&index| no_offset(index, code)).collect(),
                    Err(_) => indexes.map(|&index| self.partition(&query.name, None, index)).collect(),
                };
            // Or each four bytes of a request that repeats a partition could draw kilobytes of metadata.
            partitions.retain(|partition| {
                partition.metadata.as_deref() == Some("")
                    || seen.insert((&query.name, query.topic_id, partition.partition_index))
            });
            Topic { name: query.name.clone(), topic_id: query.topic_id, partitions }
        });
        topics.collect()
    }

    fn partition(&self, topic: &str, topic_id: Option<Uuid>, index: i32) -> Partition {
        // The new owner of a partition must not start from an offset that is about to be replaced (KIP-447).
        if self.require_stable && self.offsets.is_pending(topic, index) {
            return no_offset(index, ErrorCode::UNSTABLE_OFFSET_COMMIT);
        }
        match self.offsets.get(topic, index) {
            // A commit for an earlier topic of this name says nothing about this one.
            Some(commit) if commit.topic_id == Uuid::ZERO || topic_id.is_none_or(|id| id == commit.topic_id) => {
                Partition {
                    partition_index: index,
                    committed_offset: Some(commit.offset),
                    committed_leader_epoch: commit.leader_epoch,
                    metadata: Some(commit.metadata.share()),
                    error_code: ErrorCode::NONE,
                }
            }
            _ => no_offset(index, ErrorCode::NONE),
        }
    }
}

fn no_offset(partition_index: i32, error_code: ErrorCode) -> Partition {
    let metadata = Some(Str::new());
    Partition { partition_index, committed_offset: None, committed_leader_epoch: None, metadata, error_code }
}
