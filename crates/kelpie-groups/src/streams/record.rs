//! A streams group as records, and back. Tombstones come in the order that Kafka insists on, as a consumer group's do.

use kelpie_coordinator::Entry;
use kelpie_wire::Str;
use kelpie_wire::messages::streams_group_describe::Assignment;

use super::group::StreamsGroup;
use super::member::{Member, Profile};
use super::progress::Progress;
use super::tasks::{Duties, pack, unpack};
use super::topology::Topology;
use crate::owned::Text;
use crate::records::{
    Key, Record, StreamsGroupCurrentMemberAssignmentKey as ProgressKey, StreamsGroupMemberMetadataKey as ProfileKey,
    StreamsGroupMetadataKey as EpochKey, StreamsGroupTargetAssignmentMemberKey as TargetKey,
    StreamsGroupTargetAssignmentMemberValue as TargetValue, StreamsGroupTargetAssignmentMetadataKey as TargetEpochKey,
    StreamsGroupTargetAssignmentMetadataValue as TargetEpochValue, StreamsGroupTopologyKey as TopologyKey,
};

impl StreamsGroup {
    pub(super) fn epoch_entry(&self, group_id: &Str) -> Entry {
        EpochKey { group_id: group_id.clone() }.put(&self.metadata)
    }

    pub(super) fn topology_entry(group_id: &Str, topology: &Topology) -> Entry {
        TopologyKey { group_id: group_id.clone() }.put(&topology.value)
    }

    pub(super) fn target_epoch_entry(&self, group_id: &Str) -> Entry {
        TargetEpochKey { group_id: group_id.clone() }.put(&TargetEpochValue { assignment_epoch: self.target_epoch })
    }

    pub(super) fn profile_entry(group_id: &Str, id: &Text, profile: &Profile) -> Entry {
        ProfileKey { group_id: group_id.clone(), member_id: id.share() }.put(profile)
    }

    pub(super) fn target_entry(group_id: &Str, id: &Text, target: &Duties) -> Entry {
        let Assignment { active_tasks, standby_tasks, warmup_tasks } = pack(target);
        let value = TargetValue { active_tasks, standby_tasks, warmup_tasks };
        TargetKey { group_id: group_id.clone(), member_id: id.share() }.put(&value)
    }

    pub(super) fn target_tombstone(group_id: &Str, id: &Text) -> Entry {
        TargetKey { group_id: group_id.clone(), member_id: id.share() }.tombstone()
    }

    pub(super) fn progress_entry(group_id: &Str, id: &Text, progress: &Progress) -> Entry {
        ProgressKey { group_id: group_id.clone(), member_id: id.share() }.put(&progress.into())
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
            EpochKey { group_id: group_id.clone() }.tombstone(),
            TopologyKey { group_id: group_id.clone() }.tombstone(),
        ])
    }

    pub(crate) fn replay(&mut self, record: Record) {
        match record {
            Record::StreamsEpoch(_, Some(value)) => self.metadata = value,
            Record::StreamsTopology(_, value) => self.topology = value.map(Topology::new),
            Record::StreamsTargetEpoch(_, value) => self.target_epoch = value.map_or(-1, |it| it.assignment_epoch),
            Record::StreamsProfile(key, Some(profile)) => {
                self.change_member(&Text::copy(&key.member_id), |member| member.profile = profile.loaded());
            }
            Record::StreamsProfile(key, None) => drop(self.members.remove(&Text::copy(&key.member_id))),
            Record::StreamsProgress(key, Some(value)) => {
                self.change_member(&Text::copy(&key.member_id), |member| member.progress = value.into());
            }
            Record::StreamsProgress(key, None) => {
                if let Some(member) = self.members.get_mut(&key.member_id) {
                    member.progress = Progress::default();
                }
            }
            Record::StreamsTarget(key, Some(value)) => {
                let target = unpack([&value.active_tasks, &value.standby_tasks, &value.warmup_tasks]);
                self.targets.insert(Text::copy(&key.member_id), target);
            }
            Record::StreamsTarget(key, None) => drop(self.targets.remove(&*key.member_id)),
            // The rest concern the group as a whole, or another protocol.
            _ => {}
        }
    }

    /// Makes the member if need be. After compaction, either of its records may be the first that is seen of it.
    pub(super) fn change_member(&mut self, id: &Text, change: impl FnOnce(&mut Member)) {
        let mut member = self.members.remove(id).unwrap_or_default();
        change(&mut member);
        self.members.insert(id.clone(), member);
    }
}
