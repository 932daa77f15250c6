//! The name of a partition.

use std::collections::BTreeMap;
use std::fmt;

use kelpie_wire::Str;

/// One partition of one topic. It is written `topic:partition`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: Str,
    /// The partition's number, from 0.
    pub partition: i32,
}

impl TopicPartition {
    pub(crate) fn of(topic: &Str, partition: i32) -> Self {
        Self { topic: topic.clone(), partition }
    }
}

/// Groups partitions as requests do, with an entry for each.
pub(crate) fn by_topic<'a, T>(
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    entry: impl Fn(&TopicPartition) -> T,
) -> BTreeMap<Str, Vec<T>> {
    let mut topics = BTreeMap::<Str, Vec<T>>::new();
    for partition in partitions {
        topics.entry(partition.topic.clone()).or_default().push(entry(partition));
    }
    topics
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.topic, self.partition)
    }
}
