//! Which partitions each member's endpoint can answer interactive queries about.

use kelpie_metadata::Image;
use kelpie_wire::messages::streams_group_describe::TaskIds;
use kelpie_wire::messages::streams_group_heartbeat::{EndpointToPartitions, TopicPartition};

use super::group::StreamsGroup;
use super::tasks::pack;
use super::topics::partitions_of;

impl StreamsGroup {
    /// An entry for each member that has an endpoint. The threads of one process give the same.
    pub(super) fn endpoints(&self, image: &Image) -> Vec<EndpointToPartitions> {
        let entries = self.members.values().filter_map(|member| {
            let (user_endpoint, tasks) = (member.profile.user_endpoint.clone()?, pack(member.progress.assigned.keys()));
            Some(EndpointToPartitions {
                user_endpoint,
                active_partitions: self.inputs(&tasks.active_tasks, image),
                standby_partitions: self.inputs(&[tasks.standby_tasks, tasks.warmup_tasks].concat(), image),
            })
        });
        entries.collect()
    }

    /// None while the group is not ready, since its topics may then have any number of partitions.
    fn inputs(&self, tasks: &[TaskIds], image: &Image) -> Vec<TopicPartition> {
        let Some(topology) = self.topology.as_ref().filter(|_| self.layout().is_some()) else { return Vec::new() };
        let mut inputs = Vec::new();
        for ids in tasks {
            for topic in topology.subtopology(&ids.subtopology_id).into_iter().flat_map(|(_, it)| it.inputs()) {
                let count = partitions_of(topic, image).unwrap_or(0);
                let partitions = Vec::from_iter(ids.partitions.iter().copied().take_while(|&index| index < count));
                if !partitions.is_empty() {
                    inputs.push(TopicPartition { topic: topic.clone(), partitions });
                }
            }
        }
        inputs
    }
}
