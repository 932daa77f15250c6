//! Making the partitions on disk agree with the cluster's metadata.

use std::sync::Arc;

use futures_util::future::join_all;
use kelpie_log::{PartitionName, StorageError};
use kelpie_metadata::{Image, METADATA_TOPIC, Topic};

use super::catalog::Replica;
use super::opening::{Opening, Placement, holders, set_aside};
use super::{Catalog, HostedTopic, Replicas, TopicRules};
use crate::lanes::Lane;

impl Replicas {
    /// Opens the logs that a starting broker has, and sets aside the folders that no topic owns.
    pub(crate) async fn open(&self, image: Arc<Image>, lane: &Lane) -> Result<(), StorageError> {
        for directory in &self.directories {
            for name in directory.partitions()?.iter().filter(|name| &*name.topic != METADATA_TOPIC) {
                let state = image.topic(&name.topic).and_then(|topic| topic.partitions.get(name.index as usize));
                if !state.is_some_and(|state| state.replicas.contains(&self.settings.node_id)) {
                    set_aside(directory, name)?;
                }
            }
        }
        self.apply(image, lane).await;
        self.directories.iter().try_for_each(|directory| directory.mark_in_use())
    }

    /// Deletes, opens and makes logs as `image` requires, and then shows it to requests.
    ///
    /// Says whether that is all. If not, some log failed in a way that may pass, and the call should be repeated.
    pub(crate) async fn apply(&self, image: Arc<Image>, lane: &Lane) -> bool {
        let (old, node) = (self.catalog(), self.settings.node_id);
        // First, since a new topic may take a deleted one's name.
        let deleted: Vec<_> = old.topics().filter(|topic| image.topic_by_id(topic.metadata.id).is_none()).collect();
        join_all(deleted.iter().map(|topic| self.delete_topic(topic, lane))).await;

        let same_defaults =
            [None, Some(node)].iter().all(|&of| old.image.broker_configs(of) == image.broker_configs(of));
        let (mut topics, mut outdated, mut placement) =
            (Vec::new(), Vec::new(), Placement::new(&self.directories, &old));
        let mut updates = Vec::new();
        for metadata in image.topics() {
            match old.topic_by_id(metadata.id).ok() {
                Some(topic)
                    if same_defaults && Arc::ptr_eq(&topic.metadata, metadata) && !topic.has_failed_replicas() =>
                {
                    topics.push(Arc::clone(topic));
                }
                before => {
                    outdated.extend(before);
                    updates.push(self.host(&image, metadata, before.map(Arc::as_ref), &mut placement, lane));
                }
            }
        }
        let updated = join_all(updates).await;
        let is_complete = !updated.iter().any(|topic| topic.has_failed_replicas());
        topics.extend(updated);

        self.catalog.store(Arc::new(Catalog::new(node, image, topics)));
        for partition in deleted.into_iter().chain(outdated).flat_map(|topic| topic.partitions()) {
            partition.watchers.notify();
        }
        is_complete
    }

    async fn delete_topic(&self, topic: &Arc<HostedTopic>, lane: &Lane) {
        let (topic, directories) = (Arc::clone(topic), self.directories.clone());
        let delete_all = move || {
            for (index, replica) in topic.replicas.iter().enumerate() {
                let name = name_of(&topic.metadata, index);
                let outcome = match replica {
                    Replica::Open(partition) => partition.delete(),
                    _ => holders(&directories, &name).try_for_each(|directory| directory.remove(&name)),
                };
                if let Err(error) = outcome {
                    tracing::error!(partition = %name, %error, "cannot remove a deleted partition");
                }
            }
            tracing::info!(topic = %topic.metadata.name, "deleted a topic");
        };
        lane.run(delete_all).await;
    }

    /// Gives a new or changed topic its replicas, keeping those that `before` had open.
    fn host<'a>(
        &self,
        image: &Image,
        metadata: &Arc<Topic>,
        before: Option<&HostedTopic>,
        placement: &mut Placement<'_>,
        lane: &'a Lane,
    ) -> impl Future<Output = Arc<HostedTopic>> + use<'a> {
        let (metadata, node) = (Arc::clone(metadata), self.settings.node_id);
        let rules = TopicRules::new(&self.settings, image, &metadata);
        let (mut replicas, mut openings) = (Vec::new(), Vec::new());
        for (index, state) in metadata.partitions.iter().enumerate() {
            let old = before.and_then(|topic| topic.replicas.get(index));
            if state.replicas.contains(&node) && !matches!(old, Some(Replica::Open(_) | Replica::Damaged)) {
                let opening = Opening {
                    name: name_of(&metadata, index),
                    topic_id: metadata.id,
                    config: rules.log,
                    directories: self.directories.clone(),
                    home: placement.next(),
                    caches: Arc::clone(&self.caches),
                    is_retry: matches!(old, Some(Replica::Failed)),
                };
                openings.push(lane.run(move || (index, opening.run())));
            }
            replicas.push(old.cloned().unwrap_or(Replica::Elsewhere));
        }
        async move {
            for (index, replica) in join_all(openings).await {
                replicas[index] = replica;
            }
            let topic = Arc::new(HostedTopic { metadata, rules, replicas });
            lane.run(move || {
                for (state, replica) in topic.metadata.partitions.iter().zip(&topic.replicas) {
                    if let Some(partition) = replica.partition().filter(|_| state.leader == Some(node)) {
                        partition
                            .log()
                            .begin_epoch(state.leader_epoch)
                            .unwrap_or_else(|error| partition.report(&error));
                    }
                }
                topic
            })
            .await
        }
    }
}

impl HostedTopic {
    fn has_failed_replicas(&self) -> bool {
        self.replicas.iter().any(|replica| matches!(replica, Replica::Failed))
    }
}

fn name_of(topic: &Topic, index: usize) -> PartitionName {
    PartitionName { topic: (*topic.name).into(), index: index as i32 }
}
