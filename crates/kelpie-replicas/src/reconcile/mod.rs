//! Making the partitions on disk agree with the cluster's metadata.
//!
//! Each image is compared with the last, and only the topics that differ are looked at. A replica that has something to
//! do gets a job of its own. The next catalog waits a moment for those jobs, so that a change is usually seen whole. One
//! that is slow is left behind: its replica is shown as changing, and joins a later catalog when it is done. No catalog
//! waits for a replica that is going away.

mod copies;
mod disposal;
mod draft;
mod job;
mod jobs;
mod ledgers;
mod opening;
mod placement;
mod step;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::StorageError;
use kelpie_metadata::{Image, METADATA_TOPIC, MetadataDelta, Topic};
use kelpie_settings::Scope;
use kelpie_wire::{NodeId, Offset, Uuid};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::disposal::{Disposal, remove_strays};
use self::draft::Draft;
use self::job::Job;
use self::jobs::{Busy, Finished, Jobs, Name};
use self::placement::Placement;
use self::step::{Holding, Step, Target};
use crate::catalog::Replica;
use crate::partition::is_released;
use crate::{Applied, HostedTopic, ReplicaManager, TopicRules};

/// How long a catalog waits for the jobs that its image has called for.
const GRACE: Duration = Duration::from_millis(250);
/// How often a log that could not be opened or made is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The only one that publishes catalogs.
pub struct Reconciler {
    replicas: Arc<ReplicaManager>,
    jobs: Jobs,
    placement: Placement,
    /// The jobs that have ended since the last catalog.
    finished: Vec<Finished>,
    /// The topics with a log that has failed in a way that may pass, and when those are tried again.
    failed: BTreeSet<Uuid>,
    retry_at: Instant,
    /// The deleted topics whose logs are still being removed.
    deleting: Vec<Arc<Topic>>,
    has_reported_missing_store: bool,
}

impl Reconciler {
    /// Opens the logs that a starting broker has, and disposes of the folders that are no longer its own.
    pub async fn open(replicas: &Arc<ReplicaManager>, image: Arc<Image>) -> Result<Self, StorageError> {
        let (node, directories) = (replicas.settings().node_id, replicas.directories());
        for directory in directories {
            let mut names = directory.partitions()?;
            names.retain(|name| &*name.topic != METADATA_TOPIC);
            directory.take_over(&names)?;
            for name in &names {
                if let Some(disposal) = Disposal::at_start(&image, node, directory, name) {
                    tracing::info!(partition = %name, ?disposal, "the partition is no longer this broker's");
                    disposal.of_folder(directory, name)?;
                }
            }
        }
        remove_strays(&image, directories);
        ledgers::begin_ledgers(directories, node, &image);

        let mut reconciler = Self {
            replicas: Arc::clone(replicas),
            jobs: Jobs::new(replicas),
            placement: Placement::new(directories),
            finished: Vec::new(),
            failed: BTreeSet::new(),
            retry_at: Instant::now(),
            deleting: Vec::new(),
            has_reported_missing_store: false,
        };
        reconciler.apply_wholly(image).await;
        reconciler.jobs.end_recovery();
        directories.iter().try_for_each(|directory| directory.mark_in_use())?;
        Ok(reconciler)
    }

    /// Starts what `image` calls for, and shows it to requests. Call it again whenever there is [more](Self::more_to_do).
    pub async fn apply(&mut self, image: Arc<Image>) {
        let (mut draft, deadline) = (self.begin(image), Instant::now() + GRACE);
        while !draft.awaited.is_empty()
            && let Ok(finished) = timeout_at(deadline, self.jobs.next()).await
        {
            finished.into_iter().for_each(|finished| self.take_in(&mut draft, finished));
        }
        self.publish(draft);
    }

    /// As [`Self::apply`], but waits for every job.
    pub async fn apply_wholly(&mut self, image: Arc<Image>) {
        let mut draft = self.begin(image);
        while !self.jobs.is_empty() {
            self.jobs.next().await.into_iter().for_each(|finished| self.take_in(&mut draft, finished));
        }
        self.publish(draft);
    }

    /// Tells those who wait for the metadata to be applied. Call it once the rest of the broker has followed the catalog.
    pub fn confirm(&self) {
        let end = self.replicas.with_image(|image| image.end_offset());
        self.replicas.applied.send_replace(Applied { end, unfinished: self.jobs.unfinished() });
    }

    /// Completes when the same image is worth applying again. Nothing is lost if this is cancelled.
    pub async fn more_to_do(&mut self) {
        tokio::select! {
            finished = self.jobs.next() => self.finished.extend(finished),
            () = self.replicas.sources.news.notified() => return,
            () = sleep_until(self.retry_at), if !self.failed.is_empty() => return,
        }
        // The many jobs of a large topic share a few catalogs.
        let rest = async {
            while !self.jobs.is_empty() {
                let finished = self.jobs.next().await;
                self.finished.extend(finished);
            }
        };
        // Either way, there is something to show.
        let _ = timeout(GRACE, rest).await;
    }

    fn begin(&mut self, image: Arc<Image>) -> Draft {
        let mut draft = Draft::new(self.replicas.catalog(), Arc::clone(&image));
        let delta = MetadataDelta::between(&draft.old.image, &image);
        draft.affects_all = delta.brokers_changed || delta.broker_configs_changed || delta.features_changed;

        // First, since a new topic may take a deleted one's name.
        delta.removed_topics.iter().for_each(|topic| self.remove(&mut draft, topic));
        if !delta.removed_topics.is_empty() {
            self.jobs.remove_strays(&image, draft.cause());
        }

        let mut again = self.replicas.sources.take_news();
        if self.retry_at <= Instant::now() {
            again.append(&mut self.failed);
        }
        let node = self.replicas.settings().node_id;
        if [None, Some(node)].iter().any(|&of| draft.old.image.broker_configs(of) != image.broker_configs(of)) {
            again.extend(image.topics().map(|topic| topic.id));
            draft.in_force = self.replicas.settings().in_force(&image);
            self.replicas.resize_pools(&draft.in_force);
            self.jobs.resize_pools(&draft.in_force);
        }
        for topic in delta.changed_topics.iter().chain(again.into_iter().filter_map(|id| image.topic_by_id(id))) {
            if !draft.topics.contains_key(&topic.id) {
                self.review(&mut draft, topic);
            }
        }
        std::mem::take(&mut self.finished).into_iter().for_each(|finished| self.take_in(&mut draft, finished));
        draft
    }

    fn remove(&mut self, draft: &mut Draft, metadata: &Topic) {
        let topic = Arc::clone(draft.old.topic_by_id(metadata.id).expect("a catalog has each topic of its image"));
        for index in 0..topic.replicas.len() {
            self.assign(draft, (metadata.name.clone(), index), shown(&topic, index), None);
        }
        draft.removed.insert(metadata.id);
        if draft.image.is_topic_deleted(metadata.id) {
            self.deleting.push(Arc::clone(&topic.metadata));
        }
    }

    /// Gives a new or changed topic its replicas.
    fn review(&mut self, draft: &mut Draft, metadata: &Arc<Topic>) {
        let before = draft.old.topic_by_id(metadata.id).ok().cloned();
        if before.as_ref().is_none_or(|before| before.metadata.configs != metadata.configs)
            && let Err(error) = Scope::Topic.check_known(&metadata.configs)
        {
            tracing::error!(topic = %metadata.name, %error, "a setting is passed over");
        }
        let rules = Arc::new(TopicRules::new(self.replicas.settings(), &draft.image, metadata));
        let mut topic = HostedTopic { metadata: Arc::clone(metadata), rules, replicas: Vec::new() };
        for index in 0..metadata.partitions.len() {
            let shown = before.as_ref().and_then(|before| shown(before, index));
            let replica = self.assign(draft, (metadata.name.clone(), index), shown, Target::of(&topic, index));
            topic.replicas.push(replica);
        }
        draft.topics.insert(metadata.id, topic);
    }

    /// Sets a partition on its way to what is wanted. Gives what the catalog is to show, unless its job ends in time.
    fn assign(&mut self, draft: &mut Draft, name: Name, shown: Option<Holding>, wanted: Option<Target>) -> Replica {
        let meanwhile = self.meanwhile(shown.as_ref(), wanted.as_ref());
        let is_news = match self.jobs.busy(&name) {
            Some(busy) => busy.want(wanted, draft.cause()),
            None => match self.advance(draft, &name, shown, wanted, draft.cause()) {
                Some(settled) => return settled,
                None => true,
            },
        };
        if is_news && !matches!(meanwhile, Replica::Elsewhere) {
            draft.awaited.insert(name);
        }
        meanwhile
    }

    /// What requests are to see of a replica while it has a job.
    fn meanwhile(&self, shown: Option<&Holding>, wanted: Option<&Target>) -> Replica {
        let node = self.replicas.settings().node_id;
        match (shown, wanted.filter(|wanted| wanted.state().replicas.contains(&node))) {
            (_, None) => Replica::Elsewhere,
            (Some(Holding { replica: Replica::Failed, .. }), _) => Replica::Failed,
            (Some(Holding { replica: open @ Replica::Open(_), target }), Some(wanted))
                if target.has_same_role(wanted) =>
            {
                open.clone()
            }
            _ => Replica::Changing,
        }
    }

    /// Starts the next job of a partition that has none. If it needs none, gives its replica.
    fn advance(
        &mut self,
        draft: &Draft,
        name: &Name,
        holding: Option<Holding>,
        wanted: Option<Target>,
        cause: Range<Offset>,
    ) -> Option<Replica> {
        let Some(step) = step::next(&self.replicas, &draft.image, holding.as_ref(), wanted.as_ref()) else {
            return Some(holding.map_or(Replica::Elsewhere, |holding| holding.replica));
        };
        let is_dropping = matches!(step, Step::DropTopic(_));
        let target = if is_dropping { holding.as_ref().map(|holding| &holding.target) } else { wanted.as_ref() };
        let target = target.expect("a step is for what is held or wanted").clone();
        let needs_home = matches!(step, Step::Open { .. }) && !self.may_be_lost(draft, &target);
        let job = Job { step, holding, target, home: needs_home.then(|| self.placement.reserve()) };
        // A new topic of the same name comes after.
        self.jobs.start(name.clone(), job, Busy { is_outdated: is_dropping && wanted.is_some(), wanted, cause });
        None
    }

    /// Whether its log may be in a directory that had failed before the start.
    fn may_be_lost(&self, draft: &Draft, target: &Target) -> bool {
        let (settings, directories) = (self.replicas.settings(), self.replicas.directories());
        let believed = target.state().directory_of(settings.node_id);
        // Only a partition that the broker had before this start can be in a directory that it has not had since.
        let is_starting = draft.old.image.last_offset().is_none();
        is_starting
            && directories.len() < settings.log_dirs.len()
            && !directories.iter().any(|directory| Some(directory.id()) == believed)
    }

    fn take_in(&mut self, draft: &mut Draft, Finished { name, job, replica }: Finished) {
        let Busy { wanted, is_outdated, cause } = self.jobs.release(&name);
        self.placement.settle(job.home.as_ref(), job.before(), &replica);
        if matches!(job.step, Step::DropTopic(_)) && draft.image.topic_by_id(job.target.topic.id).is_none() {
            draft.removed.insert(job.target.topic.id);
        }
        let is_wanted = wanted.is_some();
        let settled = match is_outdated {
            true => self.advance(draft, &name, Some(Holding { replica, target: job.target }), wanted, cause),
            false => Some(replica),
        };
        if let Some(replica) = settled {
            draft.awaited.remove(&name);
            if is_wanted {
                draft.edit(&name.0).expect("the image has what is wanted").replicas[name.1] = replica;
            }
        }
    }

    fn publish(&mut self, draft: Draft) {
        for topic in draft.topics.values() {
            if awaits_retry(topic, self.replicas.settings().node_id) {
                if self.failed.is_empty() {
                    self.retry_at = Instant::now() + RETRY_INTERVAL;
                }
                self.failed.insert(topic.metadata.id);
            }
            self.report_missing_store(topic);
        }
        let is_gone = |topic: &mut Arc<Topic>| {
            (0..topic.partitions.len()).all(|index| self.jobs.busy(&(topic.name.clone(), index)).is_none())
        };
        for topic in self.deleting.extract_if(.., is_gone) {
            tracing::info!(topic = %topic.name, "deleted a topic");
        }
        draft.publish(&self.replicas);
        self.replicas.enable_journals();
    }

    fn report_missing_store(&mut self, topic: &HostedTopic) {
        let has_store = self.replicas.settings().tier.as_ref().is_some_and(|tier| tier.url.is_some());
        let needs_store = topic.rules.tiering.is_some() && topic.partitions().next().is_some();
        if needs_store && !has_store && !std::mem::replace(&mut self.has_reported_missing_store, true) {
            tracing::error!(
                topic = %topic.metadata.name,
                "a topic is tiered and remote.log.storage.url is not in force here, so nothing is uploaded or read there"
            );
        }
    }
}

/// Whether a replica has failed in a way that may pass. A damaged one that is free to be copied has lacked the room.
fn awaits_retry(topic: &HostedTopic, node: NodeId) -> bool {
    topic.replicas.iter().zip(&topic.metadata.partitions).any(|(replica, state)| match replica {
        Replica::Damaged => is_released(node, state),
        replica => matches!(replica, Replica::Failed),
    })
}

/// What a catalog shows of a partition. Unless that has a job, it is what the broker holds.
fn shown(topic: &HostedTopic, index: usize) -> Option<Holding> {
    Some(Holding { replica: topic.replicas.get(index)?.clone(), target: Target::of(topic, index)? })
}
