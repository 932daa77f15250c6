//! How large topics are, and what is wrong with their partitions.

use std::collections::BTreeMap;

use kelpie_client::{Partition, Topic, TopicPartition};
use kelpie_ops::topics::Sizes;
use kelpie_wire::Str;

use crate::{Tone, cell, size};

/// What some partitions hold together, if that is known of each.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    /// How many records.
    pub records: Option<i64>,
    /// How many bytes.
    pub bytes: Option<i64>,
}

impl Size {
    /// Adds up the topic's partitions that have these numbers.
    pub fn of<'a>(sizes: &Sizes, topic: &Str, numbers: impl Iterator<Item = &'a i32> + Clone) -> Self {
        let sum = |all: &BTreeMap<TopicPartition, i64>| {
            let mut own =
                numbers.clone().map(|&partition| all.get(&TopicPartition { topic: topic.clone(), partition }));
            own.try_fold(0, |sum: i64, size| Some(sum.saturating_add(*size?)))
        };
        Self { records: sum(&sizes.records), bytes: sum(&sizes.bytes) }
    }

    /// The records and the bytes.
    pub fn cells(self) -> [String; 2] {
        [cell(self.records), cell(self.bytes.map(|bytes| size(bytes.unsigned_abs())))]
    }
}

/// The fewest replicas that any partition has, since one that is being moved has extra replicas for a while.
pub fn replication_factor(topic: &Topic) -> usize {
    topic.partitions.values().map(|partition| partition.replicas.len()).min().unwrap_or(0)
}

/// What a partition has that it should not.
pub fn trouble(partition: &Partition) -> Option<(Tone, &'static str)> {
    match partition.leader {
        None => Some((Tone::Failure, "no leader")),
        Some(_) if partition.isr.len() < partition.replicas.len() => Some((Tone::Warning, "a replica out of sync")),
        Some(_) => None,
    }
}

/// The worst that any of a topic's partitions has.
pub fn worst_trouble(topic: &Topic) -> Option<(Tone, String)> {
    let worst = topic.partitions.values().filter_map(trouble).min_by_key(|&(tone, _)| tone != Tone::Failure);
    worst.map(|(tone, trouble)| (tone, format!("a partition has {trouble}")))
}

/// A sentence for each kind of size that is not known of every partition.
pub fn unknown(sizes: &Sizes) -> impl Iterator<Item = String> {
    let troubles = [("records", &sizes.records_trouble), ("bytes", &sizes.bytes_trouble)].into_iter();
    troubles.filter_map(|(what, error)| Some(format!("Some topics' {what} are not known: {}.", error.as_ref()?)))
}
