//! Making the partitions on disk agree with the cluster's metadata.

use std::sync::Arc;

use futures_util::future::join_all;
use kelpie_log::{PartitionName, StorageError};
use kelpie_metadata::{Image, METADATA_TOPIC, Topic};
use kelpie_settings::Scope;

use super::catalog::Replica;
use super::disposal::{Disposal, remove_strays};
use super::healing::is_released;
use super::opening::{Opening, Placement};
use super::recovering::agreed_offset;
use super::{Catalog, HostedTopic, Replicas, TopicRules};
use crate::pools::ThreadPool;

impl Replicas {
    /// Opens the logs that a starting broker has, and disposes of the folders that are no longer its own.
    pub(crate) async fn open(&self, image: Arc<Image>, pool: &ThreadPool) -> Result<(), StorageError> {
        for directory in &self.directories {
            let mut names = directory.partitions()?;
            names.retain(|name| &*name.topic != METADATA_TOPIC);
            directory.take_over(&names)?;
            for name in &names {
                if let Some(disposal) = Disposal::at_start(&image, self.settings.node_id, directory, name) {
                    tracing::info!(partition = %name, ?disposal, "the partition is no longer this broker's");
                    disposal.of_folder(directory, name)?;
                }
            }
        }
        remove_strays(&image, &self.directories);
        self.begin_ledgers(&image);
        self.apply(image, pool).await;
        self.directories.iter().try_for_each(|directory| directory.mark_in_use())
    }

    /// Deletes, opens and makes logs as `image` requires, and then shows it to requests.
    ///
    /// Says whether that is all. If not, some log failed in a way that may pass, and the call should be repeated.
    pub(crate) async fn apply(&self, image: Arc<Image>, pool: &ThreadPool) -> bool {
        let (old, node) = (self.catalog(), self.settings.node_id);
        // First, since a new topic may take a deleted one's name.
        let deleted: Vec<_> = old.topics().filter(|topic| image.topic_by_id(topic.metadata.id).is_none()).collect();
        join_all(deleted.iter().map(|topic| self.drop_topic(topic, &image, pool))).await;
        if !deleted.is_empty() {
            let (image, directories) = (Arc::clone(&image), self.directories.clone());
            pool.run(move || remove_strays(&image, &directories)).await;
        }

        let same_defaults =
            [None, Some(node)].iter().all(|&of| old.image.broker_configs(of) == image.broker_configs(of));
        let (mut topics, mut outdated, mut placement) =
            (Vec::new(), Vec::new(), Placement::new(&self.directories, &old));
        let mut updates = Vec::new();
        let has_new_sources = self.agenda.sources.take_news();
        for metadata in image.topics() {
            match old.topic_by_id(metadata.id).ok() {
                Some(topic)
                    if same_defaults
                        && !has_new_sources
                        && Arc::ptr_eq(&topic.metadata, metadata)
                        && !topic.has_failed_replicas() =>
                {
                    topics.push(Arc::clone(topic));
                }
                before => {
                    outdated.extend(before);
                    updates.push(self.host(&image, metadata, before.map(Arc::as_ref), &mut placement, pool));
                }
            }
        }
        let updated = join_all(updates).await;
        let is_complete = !updated.iter().any(|topic| topic.has_failed_replicas());
        topics.extend(updated);

        let rates = self.settings.replication_rates(&image);
        if rates != [old.leader_rate, old.follower_rate] {
            self.leader_throttle.reset();
            self.follower_throttle.reset();
        }
        self.catalog.store(Arc::new(Catalog::new(node, image, topics, rates)));
        for partition in deleted.into_iter().chain(outdated).flat_map(|topic| topic.partitions()) {
            partition.announce();
        }
        is_complete
    }

    async fn drop_topic(&self, topic: &Arc<HostedTopic>, image: &Image, pool: &ThreadPool) {
        let disposal = Disposal::given(image.is_topic_deleted(topic.metadata.id));
        let (topic, directories) = (Arc::clone(topic), self.directories.clone());
        let drop_all = move || {
            for (index, replica) in topic.replicas.iter().enumerate() {
                disposal.of_replica(replica, &name_of(&topic.metadata, index), &directories);
            }
            if disposal == Disposal::Delete {
                tracing::info!(topic = %topic.metadata.name, "deleted a topic");
            }
        };
        pool.run(drop_all).await;
    }

    /// Gives a new or changed topic its replicas, keeping those that `before` had open.
    fn host<'a>(
        &self,
        image: &Image,
        metadata: &Arc<Topic>,
        before: Option<&HostedTopic>,
        placement: &mut Placement<'_>,
        pool: &'a ThreadPool,
    ) -> impl Future<Output = Arc<HostedTopic>> + use<'a> {
        let (metadata, node) = (Arc::clone(metadata), self.settings.node_id);
        let (rules, now) = (TopicRules::new(&self.settings, image, &metadata), self.clock.now().for_stamps());
        if before.is_none_or(|before| before.metadata.configs != metadata.configs)
            && let Err(error) = Scope::Topic.check_known(&metadata.configs)
        {
            tracing::error!(topic = %metadata.name, %error, "a setting is passed over");
        }
        let (mut replicas, mut openings, mut moved_away, mut changed) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (is_refused, mut refused) = (self.is_under_kafka && rules.tiering.is_some(), Vec::new());
        // Only a partition that it had before this start can be in a directory that it has not had since.
        let may_be_lost =
            self.directories.len() < self.settings.log_dirs.len() && self.catalog().image.last_offset().is_none();
        for (index, state) in metadata.partitions.iter().enumerate() {
            let mut replica = before.and_then(|topic| topic.replicas.get(index)).cloned().unwrap_or(Replica::Elsewhere);
            let has_source = || self.agenda.sources.has(image, (metadata.id, index as i32), state);
            let may_start_over = is_released(node, state) && (replica.partition().is_some() || has_source());
            let agreed_offset = agreed_offset(node, state);
            // A fetch in the leader's present epoch could still get this replica into the ISR, emptied or not.
            let is_forgotten =
                || before.and_then(|it| it.state(index as i32)).is_some_and(|it| it.leader_epoch < state.leader_epoch);
            match (state.replicas.contains(&node), &replica) {
                (false, Replica::Elsewhere) | (true, Replica::Lost | Replica::Obsolete) => {}
                (true, Replica::Damaged) if !may_start_over || is_refused => {}
                (true, Replica::Missing(_)) if !may_start_over && agreed_offset.is_none() => {}
                (false, _) => moved_away.push((index, std::mem::replace(&mut replica, Replica::Elsewhere))),
                (true, Replica::Refused) if is_refused => {}
                (true, _) if is_refused => {
                    let partition = name_of(&metadata, index);
                    tracing::error!(%partition, "the partition is offline, because it is in Kafka's tiered storage");
                    refused.push(std::mem::replace(&mut replica, Replica::Refused));
                }
                (true, Replica::Open(partition)) if !(partition.is_damaged() && may_start_over && is_forgotten()) => {
                    if let Some(before) = before.filter(|before| before.differs(index, state, &rules)) {
                        partition.currency.review(node, &before.metadata.partitions[index], state);
                        changed.push(index);
                    }
                }
                (
                    true,
                    Replica::Open(_)
                    | Replica::Damaged
                    | Replica::Missing(_)
                    | Replica::Elsewhere
                    | Replica::Failed
                    | Replica::Refused,
                ) => {
                    let is_here = !may_be_lost || state.directory_of(node).is_some_and(|id| self.has_directory(id));
                    let opening = Opening {
                        name: name_of(&metadata, index),
                        topic_id: metadata.id,
                        config: rules.log,
                        now,
                        directories: self.directories.clone(),
                        home: is_here.then(|| placement.next()),
                        caches: Arc::clone(&self.caches),
                        agenda: Arc::clone(&self.agenda),
                        is_replicated: state.replicas.len() > 1,
                        before: replica.clone(),
                        may_start_over,
                        agreed_offset,
                    };
                    openings.push(pool.run(move || (index, opening.run())));
                    changed.push(index);
                }
            }
            replicas.push(replica);
        }
        let (directories, max_lag) = (self.directories.clone(), self.settings.cluster.max_lag);
        let has_store = self.settings.tier.is_some();
        async move {
            for (index, replica) in join_all(openings).await {
                replicas[index] = replica;
            }
            let topic = Arc::new(HostedTopic { metadata, rules, replicas });
            pool.run(move || {
                for partition in refused.iter().filter_map(Replica::partition) {
                    partition.log().close(&topic.rules.log).unwrap_or_else(|error| partition.report(&error));
                }
                for (index, replica) in moved_away {
                    let disposal = Disposal::given(topic.metadata.partitions[index].removed_in(node).is_some());
                    let name = name_of(&topic.metadata, index);
                    disposal.of_replica(&replica, &name, &directories);
                    // Even if its folder was set aside, it begins as a new replica should it return.
                    directories.iter().for_each(|directory| directory.strike_from_ledger(&name));
                }
                for (state, replica) in
                    changed.into_iter().map(|index| (&topic.metadata.partitions[index], &topic.replicas[index]))
                {
                    if let Some(partition) = replica.partition() {
                        partition.doubt.review(node, state, has_store && topic.rules.tiering.is_some());
                        let left = partition.take_tier_rules(&topic.rules);
                        let taken =
                            partition.take_role(node, state, topic.rules.min_insync_replicas(), max_lag).and(left);
                        taken.unwrap_or_else(|error| partition.report(&error));
                        partition.follow_recovery(node, state, &topic.rules.log, now);
                        partition.finish_healing(node, state);
                    }
                }
                topic
            })
            .await
        }
    }
}

impl HostedTopic {
    /// Whether a partition's role depends on anything that has changed since this.
    fn differs(&self, index: usize, state: &kelpie_metadata::Partition, rules: &TopicRules) -> bool {
        let facts = |rules: &TopicRules| (rules.min_insync_replicas(), rules.tiering.is_some(), rules.deletes_tier());
        self.metadata.partitions[index] != *state || facts(&self.rules) != facts(rules)
    }

    fn has_failed_replicas(&self) -> bool {
        self.replicas.iter().any(|replica| matches!(replica, Replica::Failed))
    }
}

fn name_of(topic: &Topic, index: usize) -> PartitionName {
    PartitionName { topic: (*topic.name).into(), index: index as i32 }
}
