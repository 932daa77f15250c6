//! A consumer group as ConsumerGroupDescribe shows it.

use kelpie_metadata::Image;
use kelpie_settings::GroupSettings;
use kelpie_wire::Str;
use kelpie_wire::messages::consumer_group_describe::{self as wire, Assignment, DescribedGroup, TopicPartitions};

use super::{ConsumerGroup, Member};
use crate::assignor::{Partition, by_topic};
use crate::owned::Text;

impl ConsumerGroup {
    pub(crate) fn describe(&self, group_id: Str, settings: &GroupSettings, image: &Image) -> DescribedGroup {
        let describe = |(id, Member { profile, progress }): (&Text, &Member)| wire::Member {
            member_id: id.share(),
            instance_id: profile.instance_id.as_ref().map(Text::share),
            rack_id: profile.rack_id.as_ref().map(Text::share),
            member_epoch: progress.epoch,
            client_id: profile.client_id.share(),
            client_host: profile.client_host.share(),
            subscribed_topic_names: profile.subscribed_topic_names.iter().map(Text::share).collect(),
            subscribed_topic_regex: profile.subscribed_topic_regex.as_ref().map(Text::share),
            assignment: named(progress.assigned(), image),
            target_assignment: named(self.target_of(id).iter().copied(), image),
            member_type: (!profile.is_classic()).into(),
        };
        DescribedGroup {
            group_id,
            group_state: Str::from_static(self.state().name()),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor_name: self.assignor(settings).into(),
            members: self.members.iter().map(describe).collect(),
            ..Default::default()
        }
    }
}

/// A topic that was deleted has no name any more, and is left out.
pub(crate) fn named(partitions: impl Iterator<Item = Partition>, image: &Image) -> Assignment {
    let name = |(topic_id, partitions)| {
        Some(TopicPartitions { topic_id, topic_name: image.topic_by_id(topic_id)?.name.clone(), partitions })
    };
    Assignment { topic_partitions: by_topic(partitions).filter_map(name).collect() }
}
