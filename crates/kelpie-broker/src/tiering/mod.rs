//! Hosting tiered storage: a task for each tiered replica, which gives its tier manager turns, and two for the whole store.
//!
//! They and all requests to the store run on threads of their own, so a store that hangs holds nothing else up.

mod survey;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::{EventLoop, Spawner};
use kelpie_log::AppendError;
use kelpie_secret::Secret;
use kelpie_settings::Settings;
use kelpie_tier::{Archive, Expected, Store, Tier, TierError, TierManager, TierParams};
use kelpie_wire::Uuid;
use kelpie_wire::messages::report_store::{LedPartition, ReportStoreRequest};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use crate::NodeError;
use crate::broker::Broker;
use crate::replicas::{Catalog, HostedTopic, Partition, Tiered};

const THREADS: usize = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a new leader waits for the store to say whether its log is behind.
const VETTING_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a starting broker waits for that before it lets clients in, who would only be told to try again.
const STARTING_TIMEOUT: Duration = Duration::from_secs(2);
const AWAITS_STORE: &str = "tiering is held up, and the partition is offline until the store answers, because its log may be \
                            behind the store";

#[derive(Debug)]
pub(crate) struct Tiering {
    pub(crate) tier: Arc<Tier>,
    runtime: Spawner,
    interval: Duration,
    /// By their partitions' serials.
    managers: Mutex<HashMap<u64, Kept>>,
    deletion: Notify,
    /// Rung when the metadata could record the store's id, and has not.
    unrecorded: Notify,
    is_store_wrong: AtomicBool,
}

#[derive(Debug)]
struct Kept {
    partition: Arc<Partition>,
    /// Its topic, as of when the tier manager was last woken.
    seen: Weak<HostedTopic>,
    task: AbortHandle,
}

impl Tiering {
    pub(crate) fn new(
        settings: &Settings,
        cluster_id: &str,
        objects: Option<Arc<dyn kelpie_tier::ObjectStore>>,
    ) -> Result<Option<(Self, EventLoop)>, NodeError> {
        let Some((settings, url)) = settings.tier.as_ref().and_then(|it| Some((it, it.url.as_ref()?))) else {
            return Ok(None);
        };
        let store = match objects {
            Some(objects) => Store::over(objects, cluster_id),
            None => Store::at(url.expose(), settings.endpoint.as_ref().map(Secret::expose), cluster_id)?,
        };
        let threads = EventLoop::start_with_threads("tier", THREADS).map_err(NodeError::Threads)?;
        let tiering = Self {
            tier: Tier::new(store, settings.cache_bytes, threads.spawner().clone()),
            runtime: threads.spawner().clone(),
            interval: settings.interval,
            managers: Mutex::default(),
            deletion: Notify::new(),
            unrecorded: Notify::new(),
            is_store_wrong: AtomicBool::new(false),
        };
        Ok(Some((tiering, threads)))
    }

    pub(crate) fn start(&self, broker: &Arc<Broker>) {
        self.tier.expect(survey::expected(&broker.replicas.catalog()));
        self.runtime.spawn(survey::watch_identity(Arc::clone(broker)));
        self.runtime.spawn(survey::delete_leftovers(Arc::clone(broker)));
    }

    /// Returns once the tiered partitions that a starting broker leads can be served, or it has waited long enough.
    pub(crate) async fn await_vetting(catalog: &Catalog) {
        let led = catalog.states().filter(|(_, _, state)| state.leader == Some(catalog.node));
        let vetted = join_all(led.filter_map(|(topic, index, _)| Some(topic.partition(index)?.vetted())));
        // The rest follow when the store answers.
        let _ = timeout(STARTING_TIMEOUT, vetted).await;
    }

    /// Whether the URL leads to a place that is not the cluster's store.
    pub(crate) fn is_store_wrong(&self) -> bool {
        self.is_store_wrong.load(Ordering::Relaxed)
    }

    /// A sentence on why the store cannot be relied on now. It quotes neither the store nor its URL.
    pub(crate) fn store_trouble(&self) -> Option<String> {
        match self.is_store_wrong() {
            true => Some("remote.log.storage.url does not lead to the cluster's store".into()),
            false => self.tier.outage().map(|outage| outage.to_string()),
        }
    }

    /// Starts, wakes and ends tier managers as a new catalog requires.
    pub(crate) fn follow(&self, broker: &Arc<Broker>, catalog: &Catalog) {
        let expected = survey::expected(catalog);
        self.tier.expect(expected);
        if !matches!(expected, Expected::Id(_)) && catalog.image.has_kelpie_version(1) {
            self.unrecorded.notify_one();
        }
        for (_, gone) in self.managers.lock().extract_if(|_, kept| kept.partition.is_deleted()) {
            gone.task.abort();
            self.deletion.notify_one();
        }
        for topic in catalog.topics() {
            // One that was tiered has a tier manager still, which must clear its part of the store.
            if topic.rules.tiering.is_some() || topic.partitions().any(|partition| partition.tiered.get().is_some()) {
                self.keep(broker, topic);
            }
        }
    }

    fn keep(&self, broker: &Arc<Broker>, topic: &Arc<HostedTopic>) {
        let (mut managers, id) = (self.managers.lock(), topic.metadata.id);
        for partition in topic.partitions() {
            let tiered = partition
                .tiered
                .get_or_init(|| Tiered::new(Archive::new(&self.tier, id, partition.log().name().index)));
            let kept = managers.entry(partition.serial).or_insert_with(|| {
                let task = self.runtime.spawn(give_turns(Arc::clone(broker), id, Arc::clone(partition), self.interval));
                Kept { partition: Arc::clone(partition), seen: Arc::downgrade(topic), task: task.abort_handle() }
            });
            if !std::mem::replace(&mut kept.seen, Arc::downgrade(topic)).ptr_eq(&kept.seen) {
                tiered.attention.notify_one();
            }
        }
    }
}

async fn give_turns(broker: Arc<Broker>, topic: Uuid, partition: Arc<Partition>, interval: Duration) {
    let Some(tiered) = partition.tiered.get() else { return };
    let (mut manager, mut pace) = (TierManager::new(&tiered.archive, Arc::clone(&partition) as _), Pace::new(interval));
    loop {
        let outcome = tokio::select! {
            outcome = take_turn(&mut manager, &broker, topic, &partition, tiered) => outcome,
            never = serve_despite_silence(&broker, topic, &partition) => match never {},
        };
        partition.announce();
        if let Err(TierError::Local(error)) = &outcome
            && let AppendError::Storage(error) = &**error
        {
            partition.suspect(error);
        }
        if !matches!(outcome, Ok(true)) {
            let (name, trouble) =
                (partition.log().name(), if partition.awaits_store() { AWAITS_STORE } else { "tiering is held up" });
            let pause = pace.after(outcome, |error| tracing::warn!(partition = %name, %error, "{trouble}"));
            // Either way, it is time to look again.
            let _ = timeout(pause, tiered.attention.notified()).await;
        }
    }
}

/// A store that hangs must not stop writes, any more than one that fails, unless the log may be behind it.
async fn serve_despite_silence(broker: &Broker, topic: Uuid, partition: &Partition) -> Infallible {
    loop {
        sleep(VETTING_TIMEOUT).await;
        let catalog = broker.replicas.catalog();
        let state = catalog.topic_by_id(topic).ok().and_then(|topic| topic.state(partition.log().name().index));
        match state.filter(|state| state.leader == Some(catalog.node)) {
            Some(state) if !state.may_lag_store => partition.note_vetted(state.leader_epoch),
            Some(_) if partition.awaits_store() => {
                tracing::warn!(partition = %partition.log().name(), "{AWAITS_STORE}");
            }
            _ => {}
        }
    }
}

/// Says whether the next should follow at once.
async fn take_turn(
    manager: &mut TierManager,
    broker: &Broker,
    topic: Uuid,
    partition: &Arc<Partition>,
    tiered: &Tiered,
) -> Result<bool, TierError> {
    let (catalog, index) = (broker.replicas.catalog(), partition.log().name().index);
    let Ok(held) = catalog.hosted(catalog.topic_by_id(topic), index) else { return Ok(false) };
    let (rules, epoch) = (&held.topic.rules, held.state.leader_epoch);
    let params = TierParams {
        epoch,
        metadata_offset: catalog.image.end_offset(),
        recovered_to: held.state.recovery.map(|recovery| recovery.next_offset),
        config: rules.log,
        retention: rules.retention,
        local_retention: rules.tiering.and_then(|tiering| tiering.local_retention),
        now: broker.replicas.clock.now().for_expiry(),
    };
    let (is_tiered, deletes_tier) = (rules.tiering.is_some(), rules.deletes_tier());
    let (leads, may_lag_store) = (held.state.leader == Some(catalog.node), held.state.may_lag_store);
    drop(catalog);
    match (is_tiered, leads, tiered.take_skip(epoch)) {
        (true, true, _) => lead(manager, broker, topic, partition, params, may_lag_store).await,
        (true, false, Some(offsets)) => manager.skip(offsets, params).await.map(|()| false),
        (true, false, None) => manager.follow(params).await.map(|()| false),
        (false, _, _) if deletes_tier => manager.clear(params, leads).await.map(|()| false),
        (false, _, _) => manager.spare().await.map(|()| false),
    }
}

async fn lead(
    manager: &mut TierManager,
    broker: &Broker,
    topic_id: Uuid,
    partition: &Arc<Partition>,
    params: TierParams,
    may_lag_store: bool,
) -> Result<bool, TierError> {
    let outcome = manager.lead(params).await;
    if let Some(end) = manager.take_adoption() {
        let (catalog, partition) = (broker.replicas.catalog(), Arc::clone(partition));
        let now = broker.replicas.clock.now().for_stamps();
        broker.pools.metadata.run(move || partition.go_on_from_store(end, topic_id, &catalog, now)).await;
    }
    // A fork or a gap is the store's answer, and neither has offsets past the end of the log.
    let has_compared = matches!(outcome, Ok(_) | Err(TierError::Forked { .. } | TierError::Gap { .. }));
    if has_compared || !may_lag_store {
        partition.note_vetted(params.epoch);
    }
    let led =
        |leader_epoch| Some(LedPartition { topic_id, partition_index: partition.log().name().index, leader_epoch });
    let findings = match outcome {
        Err(TierError::LaterEpoch(used)) => ReportStoreRequest { used_epoch: led(used), ..Default::default() },
        _ if has_compared && may_lag_store => {
            ReportStoreRequest { compared_in: led(params.epoch), ..Default::default() }
        }
        _ => return outcome,
    };
    if let Some(tiering) = &broker.tiering {
        survey::report(broker, tiering.tier.identify().await?, findings).await;
    }
    outcome
}

/// When to go on. Failures are tried again soon, and reported once they have outlasted a change of leader.
struct Pace {
    interval: Duration,
    failures: u32,
}

impl Pace {
    fn new(interval: Duration) -> Self {
        Self { interval, failures: 0 }
    }

    fn after<T>(&mut self, outcome: Result<T, TierError>, report: impl FnOnce(TierError)) -> Duration {
        let Err(error) = outcome else {
            self.failures = 0;
            return self.interval;
        };
        self.failures = self.failures.saturating_add(1);
        if self.failures > 2 && self.failures.is_power_of_two() {
            report(error);
        }
        FIRST_PAUSE.saturating_mul(1 << self.failures.min(16)).min(LONGEST_PAUSE).min(self.interval)
    }
}
