//! What a broker does without being asked.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{self, Instant, sleep};

use crate::broker::Broker;
use crate::replicas::HostedTopic;
use crate::{cleaner, clock, cluster, scrubber};

/// How often a log that could not be opened or made is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const SESSION_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// Starts the tasks, which end when the set is dropped.
pub(crate) fn start(broker: &Arc<Broker>) -> JoinSet<()> {
    let (mut tasks, settings) = (JoinSet::new(), &broker.settings);
    tasks.spawn(clock::keep_reviewing(Arc::clone(broker)));
    tasks.spawn(apply_metadata(Arc::clone(broker)));
    tasks.spawn(cluster::keep_in_sync(Arc::clone(broker)));
    tasks.spawn(cluster::keep_offset_bounds(Arc::clone(broker)));
    tasks.spawn(cluster::confirm_sources(Arc::clone(broker)));
    tasks.spawn(cluster::report_log_ends(Arc::clone(broker)));
    tasks.spawn(repeat(Arc::clone(broker), settings.flush_interval, settings.flush_interval, flush));
    tasks.spawn(repeat(
        Arc::clone(broker),
        settings.initial_task_delay,
        settings.retention_check_interval,
        apply_retention,
    ));
    let interval = settings.producer_id_expiration_check_interval;
    tasks.spawn(repeat(Arc::clone(broker), interval, interval, expire_producers));
    tasks.spawn(repeat(Arc::clone(broker), SESSION_CHECK_INTERVAL, SESSION_CHECK_INTERVAL, forget_quiet_clients));
    broker.tiering.iter().for_each(|tiering| tiering.start(broker));
    tasks.spawn(scrubber::investigate(Arc::clone(broker)));
    if let Some(rate) = settings.scrub_bytes_per_second {
        tasks.spawn(scrubber::patrol(Arc::clone(broker), rate));
    }
    if settings.cleaner_enabled {
        tasks.spawn(cleaner::run(Arc::clone(broker)));
    }
    tasks
}

async fn repeat<F: Future>(broker: Arc<Broker>, delay: Duration, interval: Duration, task: impl Fn(Arc<Broker>) -> F) {
    sleep(delay).await;
    loop {
        task(Arc::clone(&broker)).await;
        sleep(interval).await;
    }
}

async fn apply_metadata(broker: Arc<Broker>) {
    let (mut images, mut has_warned) = (broker.controller.images(), false);
    loop {
        let image = Arc::clone(&images.borrow_and_update());
        let mut is_complete = broker.replicas.apply(Arc::clone(&image), &broker.pools.metadata).await;
        if let Err(error) = broker.fetchers.follow(&broker, &broker.replicas.catalog()) {
            tracing::error!(%error, "cannot follow a leader");
            is_complete = false;
        }
        match &broker.tiering {
            Some(tiering) => tiering.follow(&broker, &broker.replicas.catalog()),
            None => has_warned = has_warned || warn_of_tiered_topics(&broker),
        }
        broker.groups.follow(&broker);
        broker.transactions.follow(&broker);
        broker.applied.send_replace(image.end_offset());
        let timeout = if is_complete { Duration::MAX } else { RETRY_INTERVAL };
        tokio::select! {
            changed = time::timeout(timeout, images.changed()) => if let Ok(Err(_controller_is_gone)) = changed {
                return;
            },
            () = broker.replicas.agenda.sources.news.notified() => {}
        }
    }
}

/// Says whether there are any.
fn warn_of_tiered_topics(broker: &Broker) -> bool {
    let catalog = broker.replicas.catalog();
    let is_held = |topic: &HostedTopic| topic.partitions().next().is_some();
    let tiered = catalog
        .topics()
        .find(|topic| topic.rules.tiering.is_some() && is_held(topic))
        .map(|topic| &topic.metadata.name);
    let problem =
        "a topic is tiered and remote.log.storage.url is not in force here, so nothing is uploaded or read there";
    tiered.inspect(|topic| tracing::error!(%topic, "{problem}")).is_some()
}

async fn flush(broker: Arc<Broker>) {
    broker.replicas.checkpoint_changed(&broker.pools.upkeep, &broker.pools.sync).await;
}

async fn apply_retention(broker: Arc<Broker>) {
    broker.pools.upkeep.clone().run(move || broker.replicas.tidy(&broker.replicas.catalog())).await;
}

async fn expire_producers(broker: Arc<Broker>) {
    let (catalog, now) = (broker.replicas.catalog(), broker.replicas.clock.now());
    let idle_for = broker.settings.producer_id_expiration;
    broker
        .pools
        .upkeep
        .run(move || catalog.partitions().for_each(|(_, partition)| partition.expire_producers(idle_for, now)))
        .await;
}

async fn forget_quiet_clients(broker: Arc<Broker>) {
    broker.sessions.expire(Instant::now());
    broker.accounts.expire(Instant::now().into());
}
