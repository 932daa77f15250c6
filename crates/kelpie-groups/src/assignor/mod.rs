//! The assignors of the consumer protocol: pure functions from subscriptions to partitions.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::borrow::Cow;
use std::collections::BTreeSet;

use kelpie_metadata::Topic;
use kelpie_wire::Uuid;

/// A partition of a topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Partition {
    pub(crate) topic: Uuid,
    pub(crate) index: i32,
}

impl Partition {
    /// `None` if the topic has no such partition.
    pub(crate) fn of(topic: &Topic, index: i32) -> Option<Self> {
        topic.partition(index).map(|_| Self { topic: topic.id, index })
    }

    pub(crate) fn each(topic: Uuid, indexes: &[i32]) -> impl Iterator<Item = Self> {
        indexes.iter().map(move |&index| Self { topic, index })
    }
}

pub(crate) type Partitions = BTreeSet<Partition>;

/// Gathers sorted partitions by topic, as requests and records list them.
pub(crate) fn by_topic(partitions: impl Iterator<Item = Partition>) -> impl Iterator<Item = (Uuid, Vec<i32>)> {
    let mut partitions = partitions.peekable();
    std::iter::from_fn(move || {
        let topic = partitions.peek()?.topic;
        let same_topic = std::iter::from_fn(|| partitions.next_if(|partition| partition.topic == topic));
        Some((topic, same_topic.map(|partition| partition.index).collect()))
    })
}

/// A topic to be shared out. Members are known by their positions in a list.
#[derive(Debug)]
pub(crate) struct Demand {
    pub(crate) topic: Uuid,
    pub(crate) partitions: i32,
    /// At least one, in ascending order.
    pub(crate) subscribers: Vec<usize>,
}

/// Gives each member's partitions, from those that it had. `name` is one that `group.consumer.assignors` accepts.
///
/// A share that is borrowed is the member's previous one.
pub(crate) fn assign<'a>(name: &str, demands: &[Demand], previous: &[&'a Partitions]) -> Vec<Cow<'a, Partitions>> {
    match name {
        "range" => range::assign(demands, previous.len()).into_iter().map(Cow::Owned).collect(),
        _ => uniform::assign(demands, previous),
    }
}
