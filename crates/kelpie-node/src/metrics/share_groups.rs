//! Where this broker's share groups stand. Their state may be on other brokers, so each group is asked about by itself.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_host::collections::HashMap;
use kelpie_metrics::Measurement;
use kelpie_wire::{ErrorCode, IsolationLevel, Offset, Str, Uuid};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::BrokerGauges;

/// Each may take a connection to every other broker.
const GROUPS_AT_ONCE: usize = 16;

/// A share group, and the partitions that it has state for.
pub(super) type ShareGroup = (Str, Vec<(Uuid, i32)>);

pub(super) struct ShareMeasurements {
    groups: Mutex<HashMap<Str, Arc<Measurement<Vec<SharePartition>>>>>,
    permits: Arc<Semaphore>,
}

/// Where one group stands in one partition.
#[derive(Debug, Clone)]
pub(super) struct SharePartition {
    pub(super) group: Str,
    pub(super) topic_id: Uuid,
    pub(super) partition: i32,
    pub(super) isolation: IsolationLevel,
    pub(super) start_offset: Option<Offset>,
    pub(super) lag: Option<i64>,
    /// Its share coordinator or its leader did not answer.
    has_failed: bool,
}

/// What one scrape found.
#[derive(Debug, Default)]
pub(super) struct Measured {
    pub(super) partitions: Vec<SharePartition>,
    /// How many partitions are missing, or lack their lag.
    pub(super) skipped: usize,
    /// That of the oldest answer, if any came too late for an earlier scrape.
    pub(super) age: Duration,
}

impl Default for ShareMeasurements {
    fn default() -> Self {
        Self { groups: Mutex::default(), permits: Arc::new(Semaphore::new(GROUPS_AT_ONCE)) }
    }
}

impl ShareMeasurements {
    pub(super) async fn ask(&self, broker: &BrokerGauges, mut groups: Vec<ShareGroup>, deadline: Instant) -> Measured {
        groups.sort_unstable();
        self.groups.lock().retain(|name, _| groups.binary_search_by(|(it, _)| it.cmp(name)).is_ok());
        let catalog = broker.replicas.catalog();
        let ask = |(group, mut partitions): ShareGroup| {
            partitions.retain(|&(topic_id, _)| catalog.image.topic_by_id(topic_id).is_some());
            let count = partitions.len();
            let measurement = Arc::clone(self.groups.lock().entry(group.clone()).or_default());
            let (share_groups, permits) = (Arc::clone(&broker.share_groups), Arc::clone(&self.permits));
            let attempt = async move {
                let _permit = permits.acquire().await;
                let (isolation, described) = share_groups.measure(&group, partitions).await;
                let partitions = described.into_iter().map(|((topic_id, partition), it)| SharePartition {
                    group: group.clone(),
                    topic_id,
                    partition,
                    isolation,
                    start_offset: it.start_offset,
                    lag: Some(it.lag).filter(|&lag| lag >= 0),
                    has_failed: it.error_code != ErrorCode::NONE || (it.start_offset.is_some() && it.lag < 0),
                });
                partitions.collect()
            };
            async move { measurement.latest_by(deadline, attempt).await.ok_or(count) }
        };
        let mut measured = Measured::default();
        for answer in join_all(groups.into_iter().map(ask)).await {
            match answer {
                Ok((age, partitions)) => {
                    measured.age = measured.age.max(age);
                    measured.skipped += partitions.iter().filter(|it| it.has_failed).count();
                    measured.partitions.extend(partitions);
                }
                Err(count) => measured.skipped += count,
            }
        }
        measured
    }
}
