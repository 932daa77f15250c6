//! A consumer group as records, and back.
//!
//! Tombstones come in the order that Kafka insists on when it loads: a member's assignments before the member, and
//! everything else before the group's epoch.

use kelpie_coordinator::Entry;
use kelpie_wire::Str;

use super::progress::Progress;
use super::{ConsumerGroup, Member, Profile};
use crate::assignor::{Partition, Partitions, by_topic};
use crate::owned::Text;
use crate::records::{
    ConsumerGroupCurrentMemberAssignmentKey as ProgressKey, ConsumerGroupMemberMetadataKey as ProfileKey,
    ConsumerGroupMetadataKey as EpochKey, ConsumerGroupMetadataValue as EpochValue,
    ConsumerGroupRegularExpressionKey as PatternKey, ConsumerGroupTargetAssignmentMemberKey as TargetKey,
    ConsumerGroupTargetAssignmentMemberValue as TargetValue,
    ConsumerGroupTargetAssignmentMetadataKey as TargetEpochKey,
    ConsumerGroupTargetAssignmentMetadataValue as TargetEpochValue, Key, Record, TargetPartitions,
};

/// Makes the three records of one member.
pub(super) struct MemberKeys<'a> {
    group_id: &'a Str,
    member_id: &'a Str,
}

impl<'a> MemberKeys<'a> {
    pub(super) fn new(group_id: &'a Str, member_id: &'a Str) -> Self {
        Self { group_id, member_id }
    }

    fn profile_key(&self) -> ProfileKey {
        ProfileKey { group_id: self.group_id.clone(), member_id: self.member_id.clone() }
    }

    pub(super) fn target_key(&self) -> TargetKey {
        TargetKey { group_id: self.group_id.clone(), member_id: self.member_id.clone() }
    }

    fn progress_key(&self) -> ProgressKey {
        ProgressKey { group_id: self.group_id.clone(), member_id: self.member_id.clone() }
    }

    pub(super) fn profile(&self, profile: &Profile) -> Entry {
        self.profile_key().put(profile)
    }

    pub(super) fn target(&self, target: &Partitions) -> Entry {
        let topics = by_topic(target.iter().copied());
        let topic_partitions = topics.map(|(topic_id, partitions)| TargetPartitions { topic_id, partitions }).collect();
        self.target_key().put(&TargetValue { topic_partitions })
    }

    pub(super) fn progress(&self, progress: &Progress) -> Entry {
        self.progress_key().put(&progress.into())
    }

    pub(super) fn entries(&self, member: &Member, target: &Partitions) -> [Entry; 3] {
        [self.profile(&member.profile), self.target(target), self.progress(&member.progress)]
    }

    pub(super) fn tombstones(&self) -> [Entry; 3] {
        [self.progress_key().tombstone(), self.target_key().tombstone(), self.profile_key().tombstone()]
    }
}

pub(super) fn pattern_key(group_id: &Str, pattern: &Text) -> PatternKey {
    PatternKey { group_id: group_id.clone(), regular_expression: pattern.share() }
}

impl ConsumerGroup {
    pub(super) fn epoch_entry(&self, group_id: &Str) -> Entry {
        EpochKey { group_id: group_id.clone() }.put(&EpochValue { epoch: self.epoch, metadata_hash: self.topics_hash })
    }

    pub(super) fn target_epoch_entry(&self, group_id: &Str) -> Entry {
        TargetEpochKey { group_id: group_id.clone() }.put(&TargetEpochValue { assignment_epoch: self.target_epoch })
    }

    /// The records of a group that was just made, and so has no patterns.
    pub(crate) fn entries(&self, group_id: &Str) -> impl Iterator<Item = Entry> {
        let members = self.members.iter();
        let members =
            members.flat_map(|(id, member)| MemberKeys::new(group_id, id).entries(member, self.target_of(id)));
        [self.epoch_entry(group_id), self.target_epoch_entry(group_id)].into_iter().chain(members)
    }

    pub(crate) fn tombstones(&self, group_id: &Str) -> impl Iterator<Item = Entry> {
        let members = self.members.keys().flat_map(|id| MemberKeys::new(group_id, id).tombstones());
        let strays = self.targets.keys().filter(|&id| !self.members.contains_key(id));
        members
            .chain(strays.map(|id| MemberKeys::new(group_id, id).target_key().tombstone()))
            .chain(self.patterns.keys().map(|pattern| pattern_key(group_id, pattern).tombstone()))
            .chain([TargetEpochKey { group_id: group_id.clone() }.tombstone()])
            .chain([EpochKey { group_id: group_id.clone() }.tombstone()])
    }

    pub(crate) fn replay(&mut self, record: Record) {
        match record {
            Record::GroupEpoch(_, Some(value)) => (self.epoch, self.topics_hash) = (value.epoch, value.metadata_hash),
            Record::TargetEpoch(_, value) => self.target_epoch = value.map_or(-1, |value| value.assignment_epoch),
            Record::Profile(key, Some(profile)) => {
                self.replay_member(&key.member_id, |member| member.profile = profile);
            }
            Record::Profile(key, None) => drop(self.members.remove(&Text::copy(&key.member_id))),
            Record::Progress(key, Some(value)) => {
                self.replay_member(&key.member_id, |member| member.progress = value.into());
            }
            Record::Progress(key, None) => {
                if let Some(member) = self.members.get_mut(&key.member_id) {
                    member.progress = Progress::default();
                }
            }
            Record::Target(key, Some(value)) => {
                let topics = value.topic_partitions.iter();
                let target = topics.flat_map(|topic| Partition::each(topic.topic_id, &topic.partitions)).collect();
                self.targets.insert(Text::copy(&key.member_id), target);
            }
            Record::Target(key, None) => drop(self.targets.remove(&*key.member_id)),
            Record::Pattern(key, Some(mut value)) => {
                value.topics.sort_unstable();
                self.patterns.insert(Text::copy(&key.regular_expression), value.topics);
            }
            Record::Pattern(key, None) => drop(self.patterns.remove(&*key.regular_expression)),
            // The rest concern the group as a whole, or another protocol.
            _ => {}
        }
    }

    /// After compaction, either of a member's records may be the first that is seen of it.
    fn replay_member(&mut self, id: &str, change: impl FnOnce(&mut Member)) {
        let id = Text::copy(id);
        let mut member = self.members.remove(&id).unwrap_or_default();
        change(&mut member);
        self.members.insert(id, member);
    }
}
