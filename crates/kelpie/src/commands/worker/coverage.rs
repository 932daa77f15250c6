//! How much of each partition a search has read, of what was there when it began.

use std::collections::HashMap;
use std::ops::Range;

use kelpie_client::TopicPartition;
use kelpie_ops::search::Search;
use kelpie_wire::Offset;
use kelpie_worker::{Coverage, Progress};

const MAX_PARTITIONS: usize = 64;

/// The offsets that each partition had to be read.
pub(super) struct Backlog(HashMap<TopicPartition, Range<Offset>>);

impl Backlog {
    pub(super) fn of(search: &Search) -> Self {
        Self(search.unfinished().map(|it| (it.partition.clone(), it.backlog())).collect())
    }

    /// Whether a record was written after the search began.
    pub(super) fn is_new(&self, partition: &TopicPartition, offset: Offset) -> bool {
        self.0.get(partition).is_none_or(|offsets| offset >= offsets.end)
    }

    /// Fills in the offsets and the partitions, for a search that reads forwards.
    pub(super) fn measure(&self, search: &Search, progress: Progress) -> Progress {
        let positions: HashMap<_, _> = search.unfinished().map(|it| (&it.partition, it.position)).collect();
        let coverage = |(partition, offsets): (&TopicPartition, &Range<Offset>)| {
            let reached = positions.get(partition).map_or(offsets.end, |&position| position.min(offsets.end));
            let [done, total] = [reached, offsets.end].map(|end| u64::try_from(end - offsets.start).unwrap_or(0));
            Coverage { partition: partition.partition, done, total }
        };
        let mut partitions: Vec<_> = self.0.iter().map(coverage).filter(|it| it.total > 0).collect();
        let done = partitions.iter().map(|it| it.done).fold(0, u64::saturating_add);
        let total = partitions.iter().map(|it| it.total).fold(0, u64::saturating_add);
        let share = |it: &Coverage| it.done as f64 / it.total as f64;
        partitions.sort_by(|one, other| share(one).total_cmp(&share(other)).then(one.partition.cmp(&other.partition)));
        partitions.truncate(MAX_PARTITIONS);
        Progress { done, total, partitions, ..progress }
    }
}
