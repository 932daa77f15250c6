//! `kelpie lag --serve`: a Prometheus exporter under kafka_exporter's names, so that its dashboards work unchanged.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use kelpie_client::{Answers, Client, Metadata, Partition, TopicPartition};
use kelpie_metrics::{Kind, Measurement, Page, PartitionLag, Server, SharePartitionLag, Source};
use kelpie_ops::GroupKind;
use kelpie_ops::lag::{self, Bounds, Scope};
use kelpie_wire::{Offset, Str};
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::view::{Row, View, seconds};
use crate::signals::Signals;
use crate::{clock, terminal};

/// How long a scrape waits for the cluster.
const SCRAPE_TIME: Duration = Duration::from_millis(750);
/// A partition without a leader is left out soon, and asked about again in the next scrape.
const RETRY_TIME: Duration = Duration::from_millis(100);

/// Serves until SIGTERM or Ctrl-C. The cluster may be down at any time, the start included.
pub(super) async fn serve(address: &str, client: Client, scope: Scope) -> anyhow::Result<()> {
    let mut signals = Signals::take_over()?;
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    let (cluster, bounds, lag) = Default::default();
    let exporter = Arc::new(Exporter { client: client.retrying_for(RETRY_TIME), scope, cluster, bounds, lag });
    // Opens the connections, so that logging in takes none of the first scrape's time. That scrape reports any failure.
    let _ = Arc::clone(&exporter).metrics().await;
    let _server = Server::start(listener.into_std()?, exporter).context("cannot start threads")?;
    terminal::note(&format!("Serving http://{address}/metrics"));
    signals.next().await;
    Ok(())
}

/// The page has three sections, which are measured apart, so that one which is slow leaves the others whole.
#[derive(Debug)]
struct Exporter {
    client: Client,
    scope: Scope,
    cluster: Measurement<Result<Section, String>>,
    bounds: Measurement<Result<Section, String>>,
    lag: Measurement<Result<Section, String>>,
}

#[derive(Debug, Clone)]
struct Section {
    text: Arc<str>,
    failures: usize,
}

impl Source for Exporter {
    async fn metrics(self: Arc<Self>) -> Result<String, String> {
        let deadline = Instant::now() + SCRAPE_TIME;
        let (cluster, bounds, lag) = tokio::join!(
            self.cluster.latest_by(deadline, Arc::clone(&self).measure_cluster()),
            self.bounds.latest_by(deadline, Arc::clone(&self).measure_bounds()),
            self.lag.latest_by(deadline, Arc::clone(&self).measure_lag()),
        );
        let (mut oldest, cluster) = cluster.ok_or("the cluster has not answered in time")?;
        let Section { text, mut failures } = cluster?;
        let mut text = text.to_string();
        for measured in [bounds, lag] {
            if let Some((age, Ok(section))) = measured {
                text += &section.text;
                failures += section.failures;
                oldest = oldest.max(age);
            } else {
                failures += 1;
            }
        }
        let mut page = Page::default();
        let help = "The brokers, groups and partitions that failed in this scrape, and are missing from it.";
        page.family("kelpie_scrape_failures", Kind::Gauge, help).sample(&[], failures);
        kelpie_metrics::write_age(&mut page, oldest);
        Ok(text + &page.encode())
    }

    async fn health(&self) -> Result<(), String> {
        self.client.metadata(&BTreeSet::new()).await.map(drop).map_err(sentence)
    }
}

impl Exporter {
    async fn measure_cluster(self: Arc<Self>) -> Result<Section, String> {
        let metadata = self.client.all_metadata().await.map_err(sentence)?;
        Ok(Section::write(move |page| {
            write_cluster(page, &metadata);
            write_placements(page, &metadata);
            0
        })
        .await)
    }

    async fn measure_bounds(self: Arc<Self>) -> Result<Section, String> {
        let metadata = self.client.all_metadata().await.map_err(sentence)?;
        let bounds = lag::bounds(&self.client, &metadata.partitions().map(|(partition, _)| partition).collect()).await;
        Ok(Section::write(move |page| {
            write_bounds(page, &bounds);
            bounds.values().filter(|bounds| bounds.is_err()).count()
        })
        .await)
    }

    async fn measure_lag(self: Arc<Self>) -> Result<Section, String> {
        let report = lag::measure_within(&self.client, &self.scope, reading_time).await.map_err(sentence)?;
        Ok(Section::write(move |page| {
            let view = View { report: &report, now: clock::now(), trend: None };
            write_groups(page, &view);
            write_share_groups(page, &view);
            view.failures().count()
        })
        .await)
    }
}

impl Section {
    /// `write` says how much is missing.
    async fn write(write: impl FnOnce(&mut Page) -> usize + Send + 'static) -> Self {
        kelpie_metrics::blocking(|| {
            let mut page = Page::default();
            let failures = write(&mut page);
            Self { text: page.encode().into(), failures }
        })
        .await
    }
}

/// Where the offsets came soon enough for this scrape, a slow disk or store must not make them late. Where they did not,
/// the cluster is large or far away, and the next scrape should have every age.
fn reading_time(offsets_time: Duration) -> Duration {
    if offsets_time < SCRAPE_TIME / 2 { SCRAPE_TIME * 3 / 4 - offsets_time } else { offsets_time * 10 }
}

fn sentence(error: impl Display) -> String {
    terminal::escape(&error.to_string())
}

fn write_cluster(page: &mut Page, metadata: &Metadata) {
    page.family("kafka_brokers", Kind::Gauge, "The brokers that are up.").sample(&[], metadata.brokers.len());
    let family = page.family("kafka_broker_info", Kind::Gauge, "A broker that is up.");
    for broker in metadata.brokers.values() {
        family.sample(&[("address", &broker.address), ("id", &broker.id)], 1);
    }
    let family = page.family("kafka_topic_partitions", Kind::Gauge, "A topic's partitions.");
    for (name, topic) in &metadata.topics {
        if let Ok(topic) = topic {
            family.sample(&[("topic", name)], topic.partitions.len());
        }
    }
}

fn write_bounds(page: &mut Page, bounds: &Answers<Bounds>) {
    let mut write = |name, help, offset: fn(&Bounds) -> Offset| {
        let family = page.family(name, Kind::Gauge, help);
        for (id, bounds) in bounds.iter().filter_map(|(id, bounds)| Some((id, bounds.as_ref().ok()?))) {
            family.sample(&[("partition", &id.partition), ("topic", &id.topic)], offset(bounds).0);
        }
    };
    write("kafka_topic_partition_current_offset", "A partition's latest offset.", |bounds| bounds.end);
    write("kafka_topic_partition_oldest_offset", "A partition's earliest offset.", |bounds| bounds.earliest);
}

fn write_placements(page: &mut Page, metadata: &Metadata) {
    let mut write = |name, help, value: fn(&Partition) -> Option<i64>| {
        let family = page.family(name, Kind::Gauge, help);
        for (id, placement) in metadata.partitions() {
            if let Some(value) = value(placement) {
                family.sample(&[("partition", &id.partition), ("topic", &id.topic)], value);
            }
        }
    };
    write("kafka_topic_partition_leader", "The broker that leads a partition.", |it| Some(it.leader?.0.into()));
    write("kafka_topic_partition_leader_is_preferred", "1 if the first replica leads.", |it| {
        Some((it.leader.as_ref() == it.replicas.first()).into())
    });
    write("kafka_topic_partition_replicas", "A partition's replicas.", |it| it.replicas.len().try_into().ok());
    write("kafka_topic_partition_in_sync_replica", "The replicas in sync.", |it| it.isr.len().try_into().ok());
    write("kafka_topic_partition_under_replicated_partition", "1 if a replica is out of sync.", |it| {
        Some((it.isr.len() < it.replicas.len()).into())
    });
}

fn write_groups(page: &mut Page, view: &View<'_>) {
    let family = page.family("kafka_consumergroup_members", Kind::Gauge, "A group's members.");
    members(view, GroupKind::Consumer).for_each(|(name, count)| family.sample(&[("consumergroup", name)], count));
    let consuming = || view.rows().filter(|row| row.partition_lag.kind() == GroupKind::Consumer);
    let rows = consuming().filter_map(|Row { group, partition, partition_lag }| {
        Some(PartitionLag {
            group,
            topic: &partition.topic,
            partition: partition.partition,
            committed: partition_lag.committed?.0,
            records: partition_lag.records(),
            seconds: partition_lag.age(view.now).map(seconds),
        })
    });
    kelpie_metrics::write_lag(page, &rows.collect::<Vec<_>>());
    let help = "How long the oldest record has waited in a partition where a group has no commit.";
    let family = page.family("kelpie_consumergroup_uncommitted_lag_seconds", Kind::Gauge, help);
    for Row { group, partition, partition_lag } in consuming().filter(|row| row.partition_lag.committed.is_none()) {
        if let Some(age) = partition_lag.age(view.now) {
            let TopicPartition { topic, partition } = partition;
            family.sample(&[("consumergroup", group), ("partition", partition), ("topic", topic)], seconds(age));
        }
    }
}

fn write_share_groups(page: &mut Page, view: &View<'_>) {
    let family = page.family("kelpie_share_group_members", Kind::Gauge, "A share group's members.");
    members(view, GroupKind::Share).for_each(|(name, count)| family.sample(&[("group", name)], count));
    let sharing = view.rows().filter(|row| row.partition_lag.kind() == GroupKind::Share);
    let rows = sharing.map(|Row { group, partition, partition_lag }| SharePartitionLag {
        group,
        topic: &partition.topic,
        partition: partition.partition,
        start_offset: partition_lag.committed.map(|offset| offset.0),
        records: partition_lag.records(),
        seconds: partition_lag.age(view.now).map(seconds),
    });
    kelpie_metrics::write_share_lag(page, &rows.collect::<Vec<_>>());
}

/// How many members each group of a kind has.
fn members<'a>(view: &View<'a>, kind: GroupKind) -> impl Iterator<Item = (&'a Str, usize)> {
    let measured = view.report.groups.iter().filter_map(|(name, lag)| Some((name, lag.as_ref().ok()?)));
    measured.filter(move |(_, lag)| lag.kind() == kind).map(|(name, lag)| (name, lag.group.members.len()))
}
