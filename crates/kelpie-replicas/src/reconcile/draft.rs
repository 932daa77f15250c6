//! The next catalog, while it is being made.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use kelpie_host::collections::HashSet;
use kelpie_metadata::Image;
use kelpie_settings::DynamicSettings;
use kelpie_wire::{Offset, Uuid};

use super::jobs::Name;
use crate::catalog::Changed;
use crate::{Catalog, HostedTopic, ReplicaManager};

pub(super) struct Draft {
    pub(super) old: Arc<Catalog>,
    pub(super) image: Arc<Image>,
    /// The topics that are new or will differ, by their ids.
    pub(super) topics: BTreeMap<Uuid, HostedTopic>,
    /// The topics that the image lacks, and of which this broker is letting go.
    pub(super) removed: BTreeSet<Uuid>,
    /// The partitions whose jobs are worth a short wait before this is published.
    pub(super) awaited: HashSet<Name>,
    /// Whether something has changed that bears on every partition.
    pub(super) affects_all: bool,
    pub(super) in_force: DynamicSettings,
}

impl Draft {
    pub(super) fn new(old: Arc<Catalog>, image: Arc<Image>) -> Self {
        let (topics, removed, awaited) = Default::default();
        Self { in_force: old.in_force, old, image, topics, removed, awaited, affects_all: false }
    }

    /// The records of the metadata that are new in it.
    pub(super) fn cause(&self) -> Range<Offset> {
        self.old.image.end_offset()..self.image.end_offset()
    }

    /// The topic that has this name in the new image.
    pub(super) fn edit(&mut self, name: &str) -> Option<&mut HostedTopic> {
        let id = self.image.topic(name)?.id;
        let unchanged = || HostedTopic::clone(self.old.topic_by_id(id).expect("a new topic has been reviewed"));
        Some(self.topics.entry(id).or_insert_with(unchanged))
    }

    /// Shows it to requests, and tells the fetches and the background work that it concerns.
    pub(super) fn publish(self, replicas: &ReplicaManager) {
        let Self { old, image, topics, removed, affects_all, in_force, .. } = self;
        let ids: BTreeSet<Uuid> = topics.keys().chain(&removed).copied().collect();
        let mut catalog = Catalog::clone(&old);
        removed.into_iter().for_each(|id| catalog.remove(id));
        topics.into_values().for_each(|topic| catalog.insert(topic));
        let [leader_rate, follower_rate] = replicas.settings().replication_rates(&image);
        replicas.leader_throttle.set_rate(leader_rate);
        catalog.leader_rate = leader_rate;
        catalog.follower_rate = follower_rate;
        catalog.in_force = in_force;
        catalog.image = image;

        let replaced = Vec::from_iter(ids.iter().filter_map(|&id| old.topic_by_id(id).ok()));
        let changed = if affects_all { Changed::Everything } else { Changed::Topics(ids) };
        replicas.catalogs.publish(catalog, &changed);
        replaced.into_iter().flat_map(|topic| topic.partitions()).for_each(|partition| partition.announce());
    }
}
