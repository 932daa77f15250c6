//! What a node serves at `/metrics` and `/health`. `docs/monitoring.md` describes each metric.
//!
//! Most figures are in memory. Those that wait for a disk or a coordinator each have a deadline, and are left out of
//! the page and counted if they miss it.

mod ages;
mod broker;
mod cluster;
mod coordinators;
mod disks;
mod groups;
mod lag;
mod security;
mod share_groups;
#[cfg(test)]
mod tests;
mod tier;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kelpie_controller::Controller;
use kelpie_groups::{Census, Groups};
use kelpie_host::threads::give_way;
use kelpie_metrics::{Kind, Page, Source};
use kelpie_replicas::{Directories, clock};
use kelpie_security::Security;
use kelpie_settings::Settings;
use kelpie_transactions::Transactions;
use tokio::time::Instant;

pub(crate) use self::broker::BrokerGauges;
use self::coordinators::ShardMeasurements;
use self::disks::Disks;
use self::lag::Lag;

/// How long a scrape waits for what takes no time when all is well: a disk's size, or a coordinator's answer.
const SHORT_WAIT: Duration = Duration::from_millis(250);

/// A node, as a scraper sees it. Its parts are set as they start.
pub(crate) struct NodeMetrics {
    settings: Arc<Settings>,
    security: Arc<Security>,
    pub(crate) directories: OnceLock<Arc<Directories>>,
    pub(crate) controller: OnceLock<Controller>,
    /// Set once it serves.
    pub(crate) broker: OnceLock<Arc<BrokerGauges>>,
    disks: Disks,
    transactions: ShardMeasurements<Option<kelpie_wire::Timestamp>>,
    groups: ShardMeasurements<Census>,
    lag: Arc<Lag>,
}

/// How much of each kind one scrape has left out.
#[derive(Debug, Clone, Copy, Default)]
struct Skipped {
    disks: usize,
    transaction_coordinators: usize,
    group_coordinators: usize,
    share_partitions: usize,
    ages: usize,
    tiered_ages: usize,
}

impl Source for NodeMetrics {
    fn admit(&self, bearer_token: Option<&str>) -> Result<(), &'static str> {
        security::admit(&self.settings, &self.security, bearer_token)
    }

    async fn metrics(self: Arc<Self>) -> Result<String, String> {
        let (start, mut page) = (Instant::now(), Page::default());
        security::write(&mut page, self.security.counts());
        self.controller.get().inspect(|controller| cluster::write_controller(&mut page, controller));
        let broker = self.broker.get();
        broker.inspect(|broker| broker::write(&mut page, broker));

        let (disks, oldest_open, census, lag) = tokio::join!(
            async { Some(self.disks.measure(self.directories.get()?, start + SHORT_WAIT).await) },
            async {
                Some(
                    self.transactions
                        .ask(broker?.transactions.shards().all(), start + SHORT_WAIT, Transactions::oldest_open)
                        .await,
                )
            },
            async { Some(self.groups.ask(broker?.groups.all(), start + SHORT_WAIT, Groups::census).await) },
            async { Some(self.lag.measure(broker?, start).await) },
        );
        let lag = lag.unwrap_or_default();
        let mut skipped = lag.skipped;
        skipped.disks = disks.map_or(0, |disks| disks::write(&mut page, &disks));
        if let Some((broker, (starts, missing))) = broker.zip(oldest_open) {
            skipped.transaction_coordinators = missing;
            // The oldest may be among those that are missing.
            if missing == 0 {
                let now = broker.replicas.clock().now().for_stamps();
                let age = starts.into_iter().flatten().min().map_or(0.0, |start| clock::seconds_between(start, now));
                let help = "The age of the oldest transaction that has not ended, or 0.";
                page.family("kelpie_oldest_open_transaction_seconds", Kind::Gauge, help).sample(&[], age);
            }
        }
        match census {
            Some((by_shard, 0)) => groups::write(&mut page, by_shard),
            Some((_, missing)) => skipped.group_coordinators = skipped.group_coordinators.max(missing),
            None => {}
        }
        skipped.write(&mut page);
        kelpie_metrics::write_age(&mut page, lag.age);
        Ok(joined(page.encode(), &lag.text))
    }

    /// A full disk and a failing store are no part of it. The node still serves reads, and the deletions that make room.
    async fn health(&self) -> Result<(), String> {
        let offline_partitions = match self.broker.get().map(|broker| broker.replicas.catalog()) {
            Some(catalog) if catalog.image.live_broker(self.settings.node_id).is_none() => {
                return Err("the controller has fenced this broker".into());
            }
            Some(catalog) => catalog.offline_partitions(),
            None if self.settings.cluster.is_broker || !self.knows_active_controller() => {
                return Err("waiting to join the cluster".into());
            }
            None => 0,
        };
        match (self.directories.get().map_or(0, |directories| directories.offline().count()), offline_partitions) {
            (0, 0) => Ok(()),
            (directories, partitions) => Err(format!("offline: {partitions} partitions, {directories} directories")),
        }
    }
}

impl NodeMetrics {
    pub(crate) fn new(settings: &Arc<Settings>, security: &Arc<Security>) -> Arc<Self> {
        Arc::new(Self {
            settings: Arc::clone(settings),
            security: Arc::clone(security),
            directories: OnceLock::new(),
            controller: OnceLock::new(),
            broker: OnceLock::new(),
            disks: Disks::default(),
            transactions: ShardMeasurements::default(),
            groups: ShardMeasurements::default(),
            lag: Arc::default(),
        })
    }

    fn knows_active_controller(&self) -> bool {
        self.controller.get().is_some_and(|controller| controller.active_controller().borrow().leader.is_some())
    }
}

/// The second may have tens of megabytes.
fn joined(mut text: String, mut more: &str) -> String {
    text.reserve_exact(more.len());
    while !more.is_empty() {
        let (piece, rest) = more.split_at(more.floor_char_boundary(8 << 10));
        text.push_str(piece);
        more = rest;
        give_way();
    }
    text
}

impl Skipped {
    fn write(self, page: &mut Page) {
        let help = "What could not be measured in time, and is missing from this page.";
        let family = page.family("kelpie_scrape_skipped", Kind::Gauge, help);
        for (part, count) in [
            ("disks", self.disks),
            ("transaction_coordinators", self.transaction_coordinators),
            ("group_coordinators", self.group_coordinators),
            ("share_partitions", self.share_partitions),
            ("ages", self.ages),
            ("tiered_ages", self.tiered_ages),
        ] {
            family.sample(&[("part", &part)], count);
        }
    }
}
