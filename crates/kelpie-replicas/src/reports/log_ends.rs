//! Telling the controller where this broker's logs end, so that it can elect the best when none is known to be whole.

use std::sync::Arc;
use std::time::Duration;

use kelpie_host::collections::HashMap;
use kelpie_wire::messages::report_log_ends::{LogReport, OfflinePartition, ReportLogEndsRequest};
use kelpie_wire::{LeaderEpoch, Str, Uuid};
use tokio::time::{Instant, timeout};

use crate::cluster::Membership;
use crate::{Catalog, ReplicaManager};

/// Keeps a request well within what the controller will decode.
const MAX_PARTITIONS: usize = 5_000;
/// The controller keeps reports in memory only.
const REPEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A wait that is shorter than this is part of any restart, and is not logged.
const QUIET_MS: i64 = 1_000;

/// A partition's time without a leader.
struct Outage {
    leader_epoch: LeaderEpoch,
    since: Instant,
    logged_reason: Option<Str>,
}

/// By topic id and partition index.
#[derive(Default)]
struct Outages(HashMap<(Uuid, i32), Outage>);

/// Reports on each partition for as long as the controller needs to know.
pub async fn report_log_ends(replicas: Arc<ReplicaManager>, membership: Arc<Membership>) {
    let (mut watch, mut outages) = (replicas.catalogs.watch(), Outages::default());
    loop {
        let (catalog, changed) = watch.take();
        let mut reports = catalog.log_reports(&changed);
        watch.revisit_topics(reports.iter().map(|report| report.topic_id));
        outages.time(&mut reports);
        for partitions in reports.chunks(MAX_PARTITIONS) {
            let (broker_id, broker_epoch) = (membership.broker_id, membership.broker_epoch);
            let request = ReportLogEndsRequest { broker_id, broker_epoch, partitions: partitions.to_vec() };
            let response = membership.call(&request, |it| it.error_code);
            for offline in response.await.into_iter().flat_map(|response| response.offline_partitions) {
                outages.log(&catalog, offline);
            }
        }
        // It would keep the logs of deleted topics open.
        drop(catalog);
        if reports.is_empty() {
            watch.changed().await;
        } else {
            let _ = timeout(REPEAT_INTERVAL, watch.changed()).await;
        }
    }
}

impl Outages {
    /// Fills in how long each has lasted, and forgets those that are over.
    fn time(&mut self, reports: &mut [LogReport]) {
        let mut earlier = std::mem::take(&mut self.0);
        for report in reports {
            let (key, leader_epoch) = ((report.topic_id, report.partition_index), report.leader_epoch);
            let outage = earlier.remove(&key).filter(|outage| outage.leader_epoch == leader_epoch);
            let outage = outage.unwrap_or_else(|| Outage { leader_epoch, since: Instant::now(), logged_reason: None });
            report.leaderless_ms = outage.elapsed_ms();
            self.0.insert(key, outage);
        }
    }

    /// Each reason is logged once.
    fn log(&mut self, catalog: &Catalog, OfflinePartition { topic_id, partition_index, reason }: OfflinePartition) {
        if let Some(outage) = self.0.get_mut(&(topic_id, partition_index))
            && let Ok(topic) = catalog.topic_by_id(topic_id)
            && outage.elapsed_ms() >= QUIET_MS
            && outage.logged_reason.as_ref() != Some(&reason)
        {
            let partition = format!("{}-{partition_index}", topic.metadata.name);
            tracing::warn!(%partition, "the partition has no leader: {reason}");
            outage.logged_reason = Some(reason);
        }
    }
}

impl Outage {
    fn elapsed_ms(&self) -> i64 {
        self.since.elapsed().as_millis() as i64
    }
}
