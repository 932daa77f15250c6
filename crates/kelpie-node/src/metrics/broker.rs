//! The parts of a broker that have counters, and what those have in memory.

use std::sync::Arc;

use kelpie_broker::{Appender, GroupCoordinator, ShareGroups, SharePartitionManager, TransactionCoordinator};
use kelpie_fetch::{FetchService, FetchedBytes};
use kelpie_log::Source;
use kelpie_metrics::{Kind, Page};
use kelpie_network::Latencies;
use kelpie_replicas::cluster::ControllerLink;
use kelpie_replicas::{Cleaner, ReplicaManager, Tiering};

use super::{cluster, tier};

/// What a scrape reads. Nothing else uses this.
pub(crate) struct BrokerGauges {
    pub(crate) replicas: Arc<ReplicaManager>,
    pub(crate) controller: Arc<ControllerLink>,
    pub(crate) reads: Arc<FetchService<ReplicaManager>>,
    pub(crate) appender: Arc<Appender>,
    pub(crate) groups: Arc<GroupCoordinator>,
    pub(crate) transactions: Arc<TransactionCoordinator>,
    pub(crate) share_groups: Arc<ShareGroups>,
    pub(crate) share_partitions: Arc<SharePartitionManager>,
    pub(crate) cleaner: Arc<Cleaner>,
    pub(crate) tiering: Option<Arc<Tiering>>,
    pub(crate) latencies: Option<Arc<Latencies>>,
}

pub(super) fn write(page: &mut Page, broker: &BrokerGauges) {
    let (catalog, (sessions, session_bytes)) = (broker.replicas.catalog(), broker.reads.session_usage());
    cluster::write_broker(page, &catalog, &broker.controller);
    broker.tiering.iter().for_each(|tiering| tier::write(page, tiering));
    broker.latencies.iter().for_each(|latencies| write_latencies(page, latencies));
    broker.reads.fetched_bytes().inspect(|fetched| write_fetched(page, fetched));
    write_share_groups(page, &broker.share_partitions);
    if let Some(bytes) = broker.appender.produced_bytes() {
        let help = "Record bytes accepted from producers.";
        page.family("kelpie_produce_bytes_total", Kind::Counter, help).sample(&[], bytes);
    }
    for (name, help, value) in [
        ("kelpie_fetch_sessions", "Fetch sessions that are open.", sessions),
        ("kelpie_fetch_session_bytes", "The memory that they are counted as taking.", session_bytes),
        ("kelpie_partitions", "Partitions that are open.", catalog.partitions().count()),
        ("kelpie_offline_partitions", "Partitions that should be, and cannot be used.", catalog.offline_partitions()),
        ("kelpie_damaged_partitions", "Open partitions in which damage was found.", catalog.damaged_partitions()),
        ("kelpie_uncleanable_partitions", "Partitions whose last compaction failed.", broker.cleaner.uncleanable()),
        (
            "kelpie_tombstones_held_partitions",
            "Partitions that keep tombstones or markers past their time, for a replica that is out of sync.",
            broker.cleaner.held_partitions(),
        ),
    ] {
        page.family(name, Kind::Gauge, help).sample(&[], value);
    }
    let help = "How far the time for expiry is held behind the time for stamps. 0 while the wall clock is believed.";
    let doubt = broker.replicas.clock().now().doubt();
    page.family("kelpie_clock_doubt_seconds", Kind::Gauge, help).sample(&[], doubt.as_secs_f64());
    let help = "The rate that replays are held to while producers are writing.";
    let rate = broker.reads.replay_throttle().bytes_per_second();
    page.family("kelpie_replay_limit_bytes_per_second", Kind::Gauge, help).sample(&[], rate);
}

fn write_share_groups(page: &mut Page, manager: &SharePartitionManager) {
    let (sessions, partitions) = manager.usage();
    page.family("kelpie_share_sessions", Kind::Gauge, "Share sessions that are open.").sample(&[], sessions);
    let help = "Partitions that share groups are reading here, each counted once for each group.";
    page.family("kelpie_share_partitions", Kind::Gauge, help).sample(&[], partitions);
    let family =
        page.family("kelpie_share_records_total", Kind::Counter, "Records of share groups, by what befell them.");
    for (event, count) in manager.counts().by_event() {
        family.sample(&[("event", &event)], count);
    }
}

fn write_latencies(page: &mut Page, latencies: &Latencies) {
    let help = "The time from a request's arrival to its answer.";
    let family = page.family("kelpie_request_seconds", Kind::Histogram, help);
    for (key, histogram) in latencies.by_api() {
        family.histogram(&[("api", &format!("{key:?}"))], histogram.total_seconds(), histogram.buckets());
    }
}

fn write_fetched(page: &mut Page, fetched: &FetchedBytes) {
    let family =
        page.family("kelpie_fetch_bytes_total", Kind::Counter, "Record bytes served, by where they came from.");
    for (source, name) in
        [(Source::Memory, "memory"), (Source::Cache, "cache"), (Source::Disk, "disk"), (Source::Tier, "tier")]
    {
        family.sample(&[("source", &name)], fetched.from(source));
    }
}
