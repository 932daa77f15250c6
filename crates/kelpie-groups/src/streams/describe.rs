//! A streams group as StreamsGroupDescribe shows it.

use std::collections::BTreeMap;

use kelpie_metadata::Image;
use kelpie_wire::Str;
use kelpie_wire::messages::streams_group_describe::{self as wire, DescribedGroup, TaskOffset, TopicInfo};

use super::assignor;
use super::group::{Description, StreamsGroup};
use super::member::Member;
use super::tasks::{Task, pack};
use super::topics::partitions_of;
use super::topology::Topology;
use crate::owned::Text;

impl StreamsGroup {
    pub(crate) fn describe(&self, group_id: Str, wants_description: bool, image: &Image) -> DescribedGroup {
        let (topology_description, topology_description_status) = match &self.description {
            _ if !wants_description => (None, 0),
            Description::Stored(description) => (Some(description.clone()), DescribedGroup::DESCRIPTION_AVAILABLE),
            Description::Wanted(_) | Description::Refused => (None, DescribedGroup::DESCRIPTION_NOT_STORED),
        };
        DescribedGroup {
            group_id,
            group_state: Str::from_static(self.state_name()),
            group_epoch: self.metadata.epoch,
            assignment_epoch: self.target_epoch,
            topology: self.topology.as_ref().map(|topology| self.describe_topology(topology, image)),
            members: self.members.iter().map(|(id, member)| self.describe_member(id, member)).collect(),
            topology_description,
            topology_description_status,
            assignor_name: Some(Str::from_static(assignor::NAME)),
            ..Default::default()
        }
    }

    /// Once the group is ready, its internal topics are shown with the partitions that they have.
    fn describe_topology(&self, topology: &Topology, image: &Image) -> wire::Topology {
        let sorted = |names: &[Str]| {
            let mut names = names.to_vec();
            names.sort_unstable();
            names
        };
        let internal = |topics: &[TopicInfo]| {
            let mut topics = topics.to_vec();
            topics.sort_by(|a, b| a.name.cmp(&b.name));
            for topic in topics.iter_mut().filter(|_| self.is_ready()) {
                topic.partitions = partitions_of(&topic.name, image).unwrap_or(topic.partitions);
            }
            topics
        };
        let subtopologies = topology.subtopologies().map(|(id, subtopology)| wire::Subtopology {
            subtopology_id: id.share(),
            source_topics: sorted(&subtopology.source_topics),
            repartition_sink_topics: sorted(&subtopology.repartition_sink_topics),
            state_changelog_topics: internal(&subtopology.state_changelog_topics),
            repartition_source_topics: internal(&subtopology.repartition_source_topics),
        });
        wire::Topology { epoch: topology.epoch(), subtopologies: Some(subtopologies.collect()) }
    }

    fn describe_member(&self, id: &Text, Member { profile, progress, offsets, end_offsets }: &Member) -> wire::Member {
        let list = |offsets: &BTreeMap<Task, i64>| {
            Vec::from_iter(offsets.iter().map(|(task, &offset)| TaskOffset {
                subtopology_id: task.subtopology.share(),
                partition: task.partition,
                offset,
            }))
        };
        wire::Member {
            member_id: id.share(),
            member_epoch: progress.epoch,
            instance_id: profile.instance_id.as_ref().map(Text::share),
            rack_id: profile.rack_id.as_ref().map(Text::share),
            client_id: profile.client_id.share(),
            client_host: profile.client_host.share(),
            topology_epoch: profile.topology_epoch,
            process_id: profile.process_id.share(),
            user_endpoint: profile.user_endpoint.clone(),
            client_tags: profile.client_tags.clone(),
            task_offsets: list(offsets),
            task_end_offsets: list(end_offsets),
            assignment: pack(progress.assigned.keys()),
            target_assignment: pack(self.target_of(id)),
            is_classic: false,
        }
    }
}
