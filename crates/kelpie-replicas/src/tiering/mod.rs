//! Hosting tiered storage: a task for each tiered replica, and two for the store as a whole.
//!
//! They and all requests to the store run on threads of their own, so a store that hangs holds nothing else up.

mod identity;
mod replica;
mod schedule;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_host::collections::HashSet;
use kelpie_host::threads::Spawner;
use kelpie_settings::TierSettings;
use kelpie_tier::{Archive, Counts, Store, Tier, TierError};
use kelpie_wire::Uuid;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use self::identity::StoreIdentity;
use self::replica::TieredReplica;
use self::schedule::Schedule;
use crate::catalog::{CatalogWatch, Changed};
use crate::cluster::Membership;
use crate::partition::Tiered;
use crate::{HostedTopic, Partition, ReplicaManager};

/// How long a starting broker waits for its logs to be held against the store. Clients would only be told to try again.
const STARTING_TIMEOUT: Duration = Duration::from_secs(2);
/// Deleted topics are looked for when one is deleted, and after this many intervals for what was missed then.
const INTERVALS_BETWEEN_SEARCHES: u32 = 10;

/// A broker's tiered storage.
pub struct Tiering {
    tier: Arc<Tier>,
    replicas: Arc<ReplicaManager>,
    identity: Arc<StoreIdentity>,
    spawner: Spawner,
    interval: Duration,
    watch: Mutex<CatalogWatch>,
    /// By their topics' ids and their partitions' serials.
    tasks: Mutex<BTreeMap<(Uuid, u64), Task>>,
    deletion: Notify,
}

/// The task of one replica.
struct Task {
    partition: Arc<Partition>,
    /// Its topic, as of when the task was last woken.
    seen: Weak<HostedTopic>,
    handle: AbortHandle,
}

impl Tiering {
    /// Its tasks run until the spawner's event loop ends.
    pub fn start(
        store: Store,
        settings: &TierSettings,
        spawner: Spawner,
        replicas: Arc<ReplicaManager>,
        membership: Arc<Membership>,
    ) -> Arc<Self> {
        let tier = Tier::new(store, settings.cache_bytes, spawner.clone());
        let tiering = Arc::new(Self {
            identity: StoreIdentity::new(&tier, &replicas, membership),
            watch: Mutex::new(replicas.catalogs.watch()),
            interval: settings.interval,
            tasks: Mutex::default(),
            deletion: Notify::new(),
            tier,
            replicas,
            spawner,
        });
        tiering.follow();
        tiering.spawner.spawn(Arc::clone(&tiering.identity).watch(tiering.interval));
        tiering.spawner.spawn(Arc::clone(&tiering).delete_leftovers());
        tiering
    }

    /// Returns once the tiered partitions that a starting broker leads can be served, or it has waited long enough.
    pub async fn await_vetting(&self) {
        let catalog = self.replicas.catalog();
        let led = catalog.states().filter(|(_, _, state)| state.leader == Some(catalog.node));
        let vetted = join_all(led.filter_map(|(topic, index, _)| Some(topic.partition(index)?.vetted())));
        // The rest follow when the store answers.
        let _ = timeout(STARTING_TIMEOUT, vetted).await;
    }

    /// Whether the URL leads to a place that is not the cluster's store.
    pub fn is_store_wrong(&self) -> bool {
        self.identity.is_wrong()
    }

    /// A sentence on why the store cannot be relied on now. It quotes neither the store nor its URL.
    pub fn store_trouble(&self) -> Option<String> {
        match self.is_store_wrong() {
            true => Some("remote.log.storage.url does not lead to the cluster's store".into()),
            false => self.tier.outage().map(|outage| outage.to_string()),
        }
    }

    /// What has been asked of the store since the start.
    pub fn counts(&self) -> Counts {
        self.tier.counts()
    }

    /// How many replicas' tiering is failing.
    pub fn held_up_partitions(&self) -> usize {
        let catalog = self.replicas.catalog();
        catalog.partitions().filter_map(|(_, it)| it.tiered.get()).filter(|it| it.archive.is_held_up()).count()
    }

    /// The size of the closed segments that this broker has yet to upload.
    pub fn upload_lag_bytes(&self) -> u64 {
        let catalog = self.replicas.catalog();
        let uploading = catalog.states().filter(|(topic, _, state)| {
            state.leader == Some(catalog.node) && topic.rules.tiering.is_some_and(|it| it.local_retention.is_some())
        });
        let lags = uploading.filter_map(|(topic, index, _)| {
            let partition = topic.partition(index)?;
            Some(partition.log().peek().closed_bytes_from(partition.tiered.get()?.archive.uploaded().end))
        });
        lags.sum()
    }

    /// Starts, wakes and ends the tasks of the topics that have changed. Call it after each new catalog.
    pub fn follow(&self) {
        let (catalog, changed) = self.watch.lock().take();
        let limits = &catalog.in_force;
        self.tier.set_limits(limits.uploads_at_once, limits.upload_bytes_per_second, limits.download_bytes_per_second);
        self.identity.follow(&catalog);
        match &changed {
            Changed::Everything => self.end_tasks_of_deleted(..),
            Changed::Topics(ids) => ids.iter().for_each(|&id| self.end_tasks_of_deleted((id, 0)..=(id, u64::MAX))),
        }
        for topic in catalog.topics_among(&changed) {
            // One that was tiered has its tasks still, which must clear its part of the store.
            if topic.rules.tiering.is_some() || topic.partitions().any(|partition| partition.tiered.get().is_some()) {
                self.tend(topic);
            }
        }
    }

    fn end_tasks_of_deleted(&self, among: impl std::ops::RangeBounds<(Uuid, u64)>) {
        for (_, gone) in self.tasks.lock().extract_if(among, |_, task| task.partition.is_deleted()) {
            gone.handle.abort();
            self.deletion.notify_one();
        }
    }

    /// Gives each replica of the topic a task, and wakes those that have not seen the topic as it is now.
    fn tend(&self, topic: &Arc<HostedTopic>) {
        let (mut tasks, topic_id) = (self.tasks.lock(), topic.metadata.id);
        for partition in topic.partitions() {
            let new_archive = || Tiered::new(Archive::new(&self.tier, topic_id, partition.log().name().index));
            let tiered = partition.tiered.get_or_init(new_archive);
            let task = tasks.entry((topic_id, partition.serial)).or_insert_with(|| {
                let (replicas, identity) = (Arc::clone(&self.replicas), Arc::clone(&self.identity));
                let replica = TieredReplica { replicas, identity, topic_id, partition: Arc::clone(partition) };
                let handle = self.spawner.spawn(replica.give_turns(self.interval)).abort_handle();
                Task { partition: Arc::clone(partition), seen: Arc::downgrade(topic), handle }
            });
            if task.seen.as_ptr() != Arc::as_ptr(topic) {
                task.seen = Arc::downgrade(topic);
                tiered.attention.notify_one();
            }
        }
    }

    async fn delete_leftovers(self: Arc<Self>) {
        let mut schedule = Schedule::new(self.interval.saturating_mul(INTERVALS_BETWEEN_SEARCHES));
        let mut unknown = HashSet::default();
        loop {
            let outcome = self.search(&mut unknown).await;
            let pause =
                schedule.after(outcome, |error| tracing::warn!(%error, "cannot look for deleted topics in the store"));
            // Either way, it is time to look again.
            let _ = timeout(pause, self.deletion.notified()).await;
        }
    }

    /// `unknown` are the topics that have been reported as neither in the metadata nor deleted.
    async fn search(&self, unknown: &mut HashSet<Uuid>) -> Result<(), TierError> {
        let mut outcome = Ok(());
        for id in self.tier.topics().await? {
            let catalog = self.replicas.catalog();
            match catalog.topic_by_id(id) {
                // Tiering may have been turned off while this broker was down.
                Ok(topic) => self.tend(topic),
                Err(_) if catalog.image.is_topic_deleted(id) => outcome = outcome.and(self.tier.delete_topic(id).await),
                Err(_) if unknown.insert(id) => tracing::warn!(
                    topic_id = %id,
                    "the store has a topic that the metadata knows nothing of. It is kept; remove its folder if it is not wanted"
                ),
                Err(_) => {}
            }
        }
        outcome
    }
}
