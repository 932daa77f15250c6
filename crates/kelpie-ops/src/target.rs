//! The partitions that a command is about.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::{fmt, slice};

use kelpie_client::{Client, TopicPartition};
use kelpie_wire::Str;

use crate::Error;

const MAX_NAME_BYTES: usize = 249;

/// `TOPIC` for all of a topic's partitions, or `TOPIC:P` for one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    topic: Str,
    partition: Option<i32>,
}

/// Why some text is not a [`Target`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTarget {
    /// No topic can have this name.
    #[error("a topic's name is 1 to {MAX_NAME_BYTES} ASCII letters, digits, dots, underscores and hyphens")]
    Topic,
    /// What follows the colon is not a partition.
    #[error("a partition is a number from 0, as in orders:3")]
    Partition,
}

/// Reads a topic's name.
pub fn topic_name(text: &str) -> Result<Str, InvalidTarget> {
    let name = text.trim();
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let is_name = (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_legal);
    is_name.then(|| name.into()).ok_or(InvalidTarget::Topic)
}

impl Target {
    /// The topic.
    pub fn topic(&self) -> &Str {
        &self.topic
    }

    /// The partition, if one is named.
    pub fn partition(&self) -> Option<i32> {
        self.partition
    }

    /// Whether it includes a partition.
    pub fn covers(&self, partition: &TopicPartition) -> bool {
        self.topic == partition.topic && self.partition.is_none_or(|number| number == partition.partition)
    }

    /// Fails unless the cluster has this topic and partition.
    pub async fn check(&self, client: &Client) -> Result<(), Error> {
        resolve(client, slice::from_ref(self)).await.map(drop)
    }
}

impl From<Str> for Target {
    fn from(topic: Str) -> Self {
        Self { topic, partition: None }
    }
}

impl From<TopicPartition> for Target {
    fn from(TopicPartition { topic, partition }: TopicPartition) -> Self {
        Self { topic, partition: Some(partition) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition {
            Some(partition) => write!(formatter, "{}:{partition}", self.topic),
            None => self.topic.fmt(formatter),
        }
    }
}

impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(text: &str) -> Result<Self, InvalidTarget> {
        let text = text.trim();
        let (topic, partition) = text.split_once(':').map_or((text, None), |(topic, number)| (topic, Some(number)));
        let topic = topic_name(topic)?;
        let number = |text: &str| text.parse().ok().filter(|&number| number >= 0).ok_or(InvalidTarget::Partition);
        Ok(Self { topic, partition: partition.map(number).transpose()? })
    }
}

/// The partitions that the targets name, each once. Fails if one of the targets does not exist.
pub(crate) async fn resolve(client: &Client, targets: &[Target]) -> Result<BTreeSet<TopicPartition>, Error> {
    let existing = client.partitions(&targets.iter().map(|target| target.topic.clone()).collect()).await?;
    let mut chosen = BTreeSet::new();
    for Target { topic, partition } in targets {
        let named = |partition| TopicPartition { topic: topic.clone(), partition };
        let of_topic = existing.range(named(0)..=named(i32::MAX));
        match partition.map(named) {
            None => chosen.extend(of_topic.cloned()),
            Some(wanted) if existing.contains(&wanted) => _ = chosen.insert(wanted),
            Some(wanted) => return Err(Error::NoSuchPartition { wanted, count: of_topic.count() }),
        }
    }
    Ok(chosen)
}

/// Whether targets include a partition. To name none is to choose all.
pub(crate) fn is_chosen(targets: &[Target], partition: &TopicPartition) -> bool {
    targets.is_empty() || targets.iter().any(|target| target.covers(partition))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_a_legal_name_and_perhaps_a_number() {
        let target = |topic: &str, partition| Ok(Target { topic: topic.into(), partition });
        for (text, expected) in [
            ("orders.eu_west-1", target("orders.eu_west-1", None)),
            ("orders:12\r", target("orders", Some(12))),
            ("", Err(InvalidTarget::Topic)),
            ("my orders", Err(InvalidTarget::Topic)),
            (&"x".repeat(250), Err(InvalidTarget::Topic)),
            ("orders:", Err(InvalidTarget::Partition)),
            ("orders:-1", Err(InvalidTarget::Partition)),
            ("orders:0:1700000000000", Err(InvalidTarget::Partition)),
        ] {
            assert_eq!(text.parse(), expected, "{text}");
        }
    }
}
