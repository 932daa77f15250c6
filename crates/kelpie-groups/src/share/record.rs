//! A share group as records, and back. Tombstones come in the order that Kafka insists on, as a consumer group's do.

use kelpie_coordinator::Entry;
use kelpie_metadata::Image;
use kelpie_wire::{Str, Uuid};

use super::group::{Member, ShareGroup, StatePartitions};
use crate::assignor::{Partition, Partitions, by_topic};
use crate::owned::Text;
use crate::records::{
    Key, Record, ShareGroupCurrentMemberAssignmentKey as ProgressKey,
    ShareGroupCurrentMemberAssignmentValue as ProgressValue, ShareGroupMemberMetadataKey as ProfileKey,
    ShareGroupMemberMetadataValue as Profile, ShareGroupMetadataKey as EpochKey, ShareGroupMetadataValue as EpochValue,
    ShareGroupStatePartitionMetadataKey as StateKey, ShareGroupStatePartitionMetadataValue as StateValue,
    ShareGroupTargetAssignmentMemberKey as TargetKey, ShareGroupTargetAssignmentMemberValue as TargetValue,
    ShareGroupTargetAssignmentMetadataKey as TargetEpochKey,
    ShareGroupTargetAssignmentMetadataValue as TargetEpochValue, TargetPartitions, TopicInfo, TopicPartitionsInfo,
};

/// The only state that a member of a share group can be in.
const STABLE: i8 = 0;

impl ShareGroup {
    pub(super) fn epoch_entry(&self, group_id: &Str) -> Entry {
        EpochKey { group_id: group_id.clone() }.put(&EpochValue { epoch: self.epoch, metadata_hash: self.topics_hash })
    }

    pub(super) fn target_epoch_entry(&self, group_id: &Str) -> Entry {
        TargetEpochKey { group_id: group_id.clone() }.put(&TargetEpochValue { assignment_epoch: self.target_epoch })
    }

    pub(super) fn profile_entry(group_id: &Str, id: &Text, profile: &Profile) -> Entry {
        ProfileKey { group_id: group_id.clone(), member_id: id.share() }.put(profile)
    }

    pub(super) fn target_entry(group_id: &Str, id: &Text, target: &Partitions) -> Entry {
        TargetKey { group_id: group_id.clone(), member_id: id.share() }
            .put(&TargetValue { topic_partitions: pack(target) })
    }

    pub(super) fn target_tombstone(group_id: &Str, id: &Text) -> Entry {
        TargetKey { group_id: group_id.clone(), member_id: id.share() }.tombstone()
    }

    pub(super) fn progress_entry(group_id: &Str, id: &Text, member: &Member) -> Entry {
        ProgressKey { group_id: group_id.clone(), member_id: id.share() }.put(&ProgressValue {
            member_epoch: member.epoch,
            previous_member_epoch: member.previous_epoch,
            state: STABLE,
            assigned_partitions: pack(&member.assigned),
        })
    }

    pub(super) fn member_tombstones(group_id: &Str, id: &Text) -> [Entry; 3] {
        [
            ProgressKey { group_id: group_id.clone(), member_id: id.share() }.tombstone(),
            Self::target_tombstone(group_id, id),
            ProfileKey { group_id: group_id.clone(), member_id: id.share() }.tombstone(),
        ]
    }

    /// Those of a group that has no members.
    pub(crate) fn tombstones(&self, group_id: &Str) -> impl Iterator<Item = Entry> {
        self.targets.keys().map(|id| Self::target_tombstone(group_id, id)).chain([
            TargetEpochKey { group_id: group_id.clone() }.tombstone(),
            StateKey { group_id: group_id.clone() }.tombstone(),
            EpochKey { group_id: group_id.clone() }.tombstone(),
        ])
    }

    pub(crate) fn replay(&mut self, record: Record) {
        match record {
            Record::ShareEpoch(_, Some(value)) => (self.epoch, self.topics_hash) = (value.epoch, value.metadata_hash),
            Record::ShareTargetEpoch(_, value) => self.target_epoch = value.map_or(-1, |value| value.assignment_epoch),
            Record::ShareProfile(key, Some(profile)) => self.replayed_member(&key.member_id).profile = profile,
            Record::ShareProfile(key, None) => drop(self.members.remove(&*key.member_id)),
            Record::ShareProgress(key, Some(value)) => {
                let member = self.replayed_member(&key.member_id);
                (member.epoch, member.previous_epoch) = (value.member_epoch, value.previous_member_epoch);
                member.assigned = unpack(&value.assigned_partitions);
            }
            Record::ShareProgress(key, None) => {
                if let Some(member) = self.members.get_mut(&*key.member_id) {
                    *member = Member { profile: member.profile.clone(), ..Member::default() };
                }
            }
            Record::ShareTarget(key, Some(value)) => {
                self.targets.insert(Text::copy(&key.member_id), unpack(&value.topic_partitions));
            }
            Record::ShareTarget(key, None) => drop(self.targets.remove(&*key.member_id)),
            Record::SharePartitions(_, value) => self.state = value.map(StatePartitions::from).unwrap_or_default(),
            // The rest concern the group as a whole, or another protocol.
            _ => {}
        }
    }

    /// After compaction, either of a member's records may be the first that is seen of it.
    fn replayed_member(&mut self, id: &str) -> &mut Member {
        self.members.entry(Text::copy(id)).or_default()
    }
}

impl StatePartitions {
    pub(super) fn entry(&self, group_id: &Str, image: &Image) -> Entry {
        let name = |id: Uuid| image.topic_by_id(id).map(|topic| topic.name.clone()).unwrap_or_default();
        let info = |(topic_id, partitions)| TopicPartitionsInfo { topic_id, topic_name: name(topic_id), partitions };
        let infos = |partitions: &Partitions| by_topic(partitions.iter().copied()).map(info).collect();
        StateKey { group_id: group_id.clone() }.put(&StateValue {
            initializing_topics: infos(&self.initializing),
            initialized_topics: infos(&self.initialized),
            deleting_topics: self.deleting.iter().map(|&id| TopicInfo { topic_id: id, topic_name: name(id) }).collect(),
        })
    }
}

impl From<StateValue> for StatePartitions {
    fn from(value: StateValue) -> Self {
        let each = |topics: &[TopicPartitionsInfo]| -> Partitions {
            topics.iter().flat_map(|topic| Partition::each(topic.topic_id, &topic.partitions)).collect()
        };
        let initialized = each(&value.initialized_topics);
        Self {
            // To initialize a partition again would lose its progress.
            initializing: &each(&value.initializing_topics) - &initialized,
            initialized,
            deleting: value.deleting_topics.iter().map(|topic| topic.topic_id).collect(),
        }
    }
}

fn pack(partitions: &Partitions) -> Vec<TargetPartitions> {
    by_topic(partitions.iter().copied())
        .map(|(topic_id, partitions)| TargetPartitions { topic_id, partitions })
        .collect()
}

fn unpack(topics: &[TargetPartitions]) -> Partitions {
    topics.iter().flat_map(|topic| Partition::each(topic.topic_id, &topic.partitions)).collect()
}
