//! How far behind each group is, measured when it is asked for.

use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::source::ReadableLog;
use kelpie_groups::Groups;
use kelpie_host::threads::give_way;
use kelpie_metrics::{Measurement, Page, PartitionLag, blocking};
use kelpie_replicas::Catalog;
use kelpie_wire::Offset;
use tokio::time::Instant;

use super::ages::{Ages, Position, Wanted};
use super::coordinators::ShardMeasurements;
use super::{BrokerGauges, SHORT_WAIT, Skipped};

/// From the start of a scrape, when it stops reading logs,
const READING_TIME: Duration = Duration::from_millis(450);
/// and when it stops waiting for the text.
const TOTAL_TIME: Duration = Duration::from_millis(750);

#[derive(Default)]
pub(super) struct Lag {
    whole: Measurement<Section>,
    commits: ShardMeasurements<Vec<Commit>>,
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
            Some((age, section)) => Section { age, ..section },
            None => {
                let skipped = Skipped { group_coordinators: broker.groups.all().len(), ..Skipped::default() };
                Section { skipped, ..Section::default() }
            }
        }
    }

    async fn attempt(self: Arc<Self>, broker: Arc<BrokerGauges>, start: Instant) -> Section {
        let (commits, group_coordinators) = self.commits.ask(broker.groups.all(), start + SHORT_WAIT, commits_of).await;
        let (catalog, now) = (broker.replicas.catalog(), broker.replicas.clock().now().for_stamps());
        let (rows, wanted) = blocking(move || look_up(&catalog, commits)).await;
        // If all the time has gone on a great many commits, the section is late anyway, and should have its ages.
        let ages = self.ages.read(wanted, now, (start + READING_TIME).max(Instant::now() + SHORT_WAIT)).await;
        blocking(move || {
            let (mut page, mut skipped) = (Page::default(), Skipped { group_coordinators, ..Skipped::default() });
            let mut lags = Vec::with_capacity(rows.len());
            for Row { commit: Commit { group, topic, partition, offset }, records, next } in &rows {
                let seconds = match next {
                    NextRecord::None => Some(0.0),
                    NextRecord::OnDisk(position) => {
                        skipped.ages += usize::from(!ages.contains_key(position));
                        ages.get(position).copied().flatten()
                    }
                    NextRecord::Tiered => {
                        skipped.tiered_ages += 1;
                        None
                    }
                    NextRecord::Unknown => None,
                };
                let (partition, committed, records) = (*partition, offset.0, *records);
                lags.push(PartitionLag { group, topic, partition, committed, records, seconds });
                give_way();
            }
            kelpie_metrics::write_lag(&mut page, &lags);
            rows.into_iter().for_each(|_freed| give_way());
            Section { text: page.encode().into(), skipped, age: Duration::ZERO }
        })
        .await
    }
}

fn commits_of(groups: &Groups) -> Vec<Commit> {
    // Some clients commit -1 to mean that they have no position.
    let commits = groups.committed().filter(|&(.., offset)| offset >= Offset(0));
    commits
        .map(|(group, topic, partition, offset)| Commit { group: group.into(), topic: topic.into(), partition, offset })
        .collect()
}

/// Also gives the records that have to be read for their ages.
fn look_up(catalog: &Catalog, by_shard: Vec<Vec<Commit>>) -> (Vec<Row>, Wanted) {
    let mut commits: Vec<_> = by_shard.into_iter().flatten().inspect(|_| give_way()).collect();
    commits.sort_by(|one, other| {
        give_way();
        one.cmp(other)
    });
    let mut wanted = Wanted::new();
    let row = |commit: Commit| {
        let held = catalog.held(catalog.topic(&commit.topic), commit.partition, None).ok();
        let Some((partition, view)) = held.and_then(|held| Some((held.partition, held.partition.view().ok()?.clone())))
        else {
            return Row { commit, records: None, next: NextRecord::Unknown };
        };
        let records = view.high_watermark().offset() - commit.offset;
        let next = match records {
            ..0 => NextRecord::Unknown,
            0 => NextRecord::None,
            _ if view.start().max(commit.offset) < view.local_start() => NextRecord::Tiered,
            _ => {
                let position = (partition.serial, commit.offset);
                wanted.insert(position, (Arc::clone(partition), view));
                NextRecord::OnDisk(position)
            }
        };
        Row { commit, records: Some(records), next }
    };
    let rows = commits.into_iter().map(row).inspect(|_| give_way()).collect();
    (rows, wanted)
}
