//! How far behind each group is, measured when it is asked for.

use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::source::ReadableLog;
use kelpie_groups::Groups;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::give_way;
use kelpie_metrics::{Measurement, Page, PartitionLag, SharePartitionLag, blocking};
use kelpie_replicas::Catalog;
use kelpie_wire::{IsolationLevel, Offset, Str};
use tokio::time::Instant;

use super::ages::{Ages, Position, Wanted};
use super::coordinators::ShardMeasurements;
use super::share_groups::{ShareGroup, ShareMeasurements, SharePartition};
use super::{BrokerGauges, SHORT_WAIT, Skipped};

/// From the start of a scrape, when it stops waiting for share groups' state,
const SHARE_TIME: Duration = Duration::from_millis(350);
/// when it stops reading logs,
const READING_TIME: Duration = Duration::from_millis(450);
/// and when it stops waiting for the text.
const TOTAL_TIME: Duration = Duration::from_millis(750);

#[derive(Default)]
pub(super) struct Lag {
    whole: Measurement<Section>,
    groups: ShardMeasurements<(Vec<Commit>, Vec<ShareGroup>)>,
    share_groups: ShareMeasurements,
    ages: Ages,
}

/// The part of a page that is about lag.
#[derive(Debug, Clone, Default)]
pub(super) struct Section {
    pub(super) text: Arc<String>,
    pub(super) skipped: Skipped,
    pub(super) age: Duration,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Commit {
    group: String,
    topic: String,
    partition: i32,
    offset: Offset,
}

/// What memory tells of a commit.
struct Row {
    commit: Commit,
    records: Option<i64>,
    next: NextRecord,
}

/// The same for a share group.
struct ShareRow {
    share: SharePartition,
    topic: Str,
    next: NextRecord,
}

enum NextRecord {
    /// The group has read all that there is.
    None,
    OnDisk(Position),
    /// A scrape does not wait for tiered storage.
    Tiered,
    /// This broker has no usable replica, or the commit is past its end.
    Unknown,
}

impl Lag {
    pub(super) async fn measure(self: &Arc<Self>, broker: &Arc<BrokerGauges>, start: Instant) -> Section {
        match self.whole.latest_by(start + TOTAL_TIME, Arc::clone(self).attempt(Arc::clone(broker), start)).await {
            Some((age, section)) => Section { age: age + section.age, ..section },
            None => {
                let skipped = Skipped { group_coordinators: broker.groups.all().len(), ..Skipped::default() };
                Section { skipped, ..Section::default() }
            }
        }
    }

    async fn attempt(self: Arc<Self>, broker: Arc<BrokerGauges>, start: Instant) -> Section {
        let question = |groups: &Groups| (commits_of(groups), groups.all_share_partitions());
        let (answers, group_coordinators) = self.groups.ask(broker.groups.all(), start + SHORT_WAIT, question).await;
        let (commits, share_groups): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
        let shared = self.share_groups.ask(&broker, share_groups.concat(), start + SHARE_TIME).await;
        let (catalog, now) = (broker.replicas.catalog(), broker.replicas.clock().now().for_stamps());
        let (rows, share_rows, wanted) = blocking(move || {
            let mut wanted = Wanted::new();
            let rows = look_up(&catalog, commits, &mut wanted);
            (rows, look_up_shared(&catalog, shared.partitions, &mut wanted), wanted)
        })
        .await;
        // If all the time has gone on a great many commits, the section is late anyway, and should have its ages.
        let ages = self.ages.read(wanted, now, (start + READING_TIME).max(Instant::now() + SHORT_WAIT)).await;
        blocking(move || {
            let mut page = Page::default();
            let mut skipped = Skipped { group_coordinators, share_partitions: shared.skipped, ..Skipped::default() };
            let mut lags = Vec::with_capacity(rows.len());
            for Row { commit: Commit { group, topic, partition, offset }, records, next } in &rows {
                let seconds = next.seconds(&ages, &mut skipped);
                let (partition, committed, records) = (*partition, offset.0, *records);
                lags.push(PartitionLag { group, topic, partition, committed, records, seconds });
                give_way();
            }
            kelpie_metrics::write_lag(&mut page, &lags);
            let share_lags = share_rows.iter().map(|ShareRow { share, topic, next }| SharePartitionLag {
                group: &share.group,
                topic,
                partition: share.partition,
                start_offset: share.start_offset.map(|offset| offset.0),
                records: share.lag,
                seconds: next.seconds(&ages, &mut skipped),
            });
            kelpie_metrics::write_share_lag(&mut page, &Vec::from_iter(share_lags.inspect(|_| give_way())));
            rows.into_iter().for_each(|_freed| give_way());
            Section { text: page.encode().into(), skipped, age: shared.age }
        })
        .await
    }
}

impl NextRecord {
    /// How long it has waited. An age that is missing for lack of time is counted.
    fn seconds(&self, ages: &HashMap<Position, Option<f64>>, skipped: &mut Skipped) -> Option<f64> {
        match self {
            Self::None => Some(0.0),
            Self::OnDisk(position) => {
                skipped.ages += usize::from(!ages.contains_key(position));
                ages.get(position).copied().flatten()
            }
            Self::Tiered => {
                skipped.tiered_ages += 1;
                None
            }
            Self::Unknown => None,
        }
    }
}

fn commits_of(groups: &Groups) -> Vec<Commit> {
    // Some clients commit -1 to mean that they have no position.
    let commits = groups.committed().filter(|&(.., offset)| offset >= Offset(0));
    commits
        .map(|(group, topic, partition, offset)| Commit { group: group.into(), topic: topic.into(), partition, offset })
        .collect()
}

/// Adds the records that have to be read for their ages to `wanted`.
fn look_up(catalog: &Catalog, by_shard: Vec<Vec<Commit>>, wanted: &mut Wanted) -> Vec<Row> {
    let mut commits: Vec<_> = by_shard.into_iter().flatten().inspect(|_| give_way()).collect();
    commits.sort_by(|one, other| {
        give_way();
        one.cmp(other)
    });
    let row = |commit: Commit| {
        let place = (&*commit.topic, commit.partition, commit.offset);
        let (records, next) = locate(catalog, place, IsolationLevel::ReadCommitted, wanted);
        Row { commit, records, next }
    };
    commits.into_iter().map(row).inspect(|_| give_way()).collect()
}

/// As [`look_up`]. A share group's lag is known already, and only its age takes a replica on this broker.
fn look_up_shared(catalog: &Catalog, partitions: Vec<SharePartition>, wanted: &mut Wanted) -> Vec<ShareRow> {
    let row = |share: SharePartition| {
        let topic = catalog.image.topic_by_id(share.topic_id)?.name.clone();
        let next = match share.start_offset.zip(share.lag) {
            None => NextRecord::Unknown,
            Some((_, 0)) => NextRecord::None,
            Some((start, _)) => match locate(catalog, (&topic, share.partition, start), share.isolation, wanted).1 {
                // The leader has more than this replica knows of.
                NextRecord::None => NextRecord::Unknown,
                next => next,
            },
        };
        Some(ShareRow { share, topic, next })
    };
    partitions.into_iter().filter_map(row).inspect(|_| give_way()).collect()
}

/// How many offsets follow a place in this broker's replica, and where the first record from there is.
fn locate(
    catalog: &Catalog,
    (topic, index, offset): (&str, i32, Offset),
    isolation: IsolationLevel,
    wanted: &mut Wanted,
) -> (Option<i64>, NextRecord) {
    let held = catalog.held(catalog.topic(topic), index, None).ok();
    let Some((partition, view)) = held.and_then(|held| Some((held.partition, held.partition.view().ok()?.clone())))
    else {
        return (None, NextRecord::Unknown);
    };
    let records = view.high_watermark().offset() - offset;
    let next = match records {
        ..0 => NextRecord::Unknown,
        0 => NextRecord::None,
        _ if view.start().max(offset) < view.local_start() => NextRecord::Tiered,
        _ => {
            let position = (partition.serial, offset, isolation == IsolationLevel::ReadUncommitted);
            wanted.insert(position, (Arc::clone(partition), view));
            NextRecord::OnDisk(position)
        }
    };
    (Some(records), next)
}
