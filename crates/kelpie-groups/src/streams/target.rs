//! Keeping the targets in step with the members, the group's settings and the cluster's topics.

use kelpie_metadata::Image;
use kelpie_settings::StreamsSettings;

use super::assignor::{self, Seat};
use super::group::{Checked, StreamsGroup};
use super::topics::{Layout, configure};
use super::topology::Topology;
use crate::context::{Context, TooLarge};
use crate::owned::Text;
use crate::records::{LastAssignmentConfig, StreamsGroupMetadataValue as Metadata};
use crate::topics_hash::topics_hash;

impl StreamsGroup {
    /// Holds the topology against the image. That costs nothing unless the image has changed, and little unless one of
    /// the topology's topics has.
    pub(super) fn check_topics(&mut self, image: &Image) {
        let (Some(topology), image_end) = (&self.topology, image.end_offset()) else { return };
        if self.checked.as_ref().is_some_and(|checked| checked.image_end == image_end) {
            return;
        }
        let topics_hash = topics_hash(&topology.required_topics, image);
        match &mut self.checked {
            Some(checked) if checked.topics_hash == topics_hash => checked.image_end = image_end,
            checked => {
                *checked = Some(Checked { image_end, topics_hash, layout: configure(topology, image) });
                if self.members.values().any(|member| member.profile.user_endpoint.is_some()) {
                    self.note_new_endpoints();
                }
            }
        }
    }

    /// Raises the epoch if the members have changed, or anything else that an assignment depends on.
    pub(super) fn update_epoch(&mut self, has_new_members: bool, settings: &StreamsSettings, cx: &mut Context<'_>) {
        let validated = self.topology.as_ref().filter(|_| self.layout().is_some());
        let present = Metadata {
            metadata_hash: self.checked.as_ref().map_or(0, |checked| checked.topics_hash),
            validated_topology_epoch: validated.map_or(-1, Topology::epoch),
            last_assignment_configs: Some(assignment_configs(settings)),
            ..self.metadata
        };
        if has_new_members || present != self.metadata {
            self.metadata = present;
            self.raise_epoch(cx);
        }
    }

    /// A group that is not ready has empty targets.
    pub(super) fn update_targets(&mut self, settings: &StreamsSettings, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        if self.target_epoch == self.metadata.epoch {
            return Ok(());
        }
        let seats = Vec::from_iter(self.members.iter().map(|(id, member)| Seat {
            process: member.profile.process_id.as_str(),
            previous: self.target_of(id),
            offsets: &member.offsets,
        }));
        let targets = assignor::assign(self.layout().unwrap_or(&Layout::new()), &seats, settings.standby_replicas);
        let changed = self.members.keys().zip(&targets).filter(|&(id, target)| self.targets.get(id) != Some(target));
        let entries = Vec::from_iter(changed.map(|(id, target)| Self::target_entry(cx.group_id, id, target)));
        entries.iter().try_for_each(|entry| cx.check_size(entry.size()))?;

        let gone = self.targets.keys().filter(|&id| !self.members.contains_key(id));
        gone.map(|id| Self::target_tombstone(cx.group_id, id)).chain(entries).for_each(|entry| cx.log(entry));
        self.targets = self.members.keys().cloned().zip(targets).collect();
        self.target_epoch = self.metadata.epoch;
        // Last, so that targets which a crash cuts short are computed again before anyone follows them.
        cx.log(self.target_epoch_entry(cx.group_id));
        Ok(())
    }
}

/// The settings that an assignment was made for, as Kafka records them.
fn assignment_configs(settings: &StreamsSettings) -> Vec<LastAssignmentConfig> {
    let configs = [
        ("num.standby.replicas", settings.standby_replicas.to_string()),
        ("rack.aware.assignment.tags", settings.rack_aware_tags.join(",")),
    ];
    let set = configs.iter().filter(|(_, value)| !value.is_empty());
    set.map(|(key, value)| LastAssignmentConfig { key: Text::copy(key), value: Text::copy(value) }).collect()
}
