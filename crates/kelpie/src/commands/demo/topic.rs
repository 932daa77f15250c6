//! The shop's topics.

use kelpie_client::{NewTopic, TopicPartition};
use kelpie_ops::produce::KeyHash;
use kelpie_wire::Str;
use kelpie_wire::batch::Record;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Orders,
    Payments,
    Customers,
    DeadLetters,
}

impl Topic {
    pub(super) const ALL: [Self; 4] = [Self::Orders, Self::Payments, Self::Customers, Self::DeadLetters];

    pub(super) fn name(self) -> Str {
        Str::from(match self {
            Self::Orders => "orders",
            Self::Payments => "payments",
            Self::Customers => "customers",
            Self::DeadLetters => "orders-dlq",
        })
    }

    pub(super) fn settings(self) -> NewTopic {
        let compaction = (self == Self::Customers).then(|| ("cleanup.policy".into(), "compact".into()));
        NewTopic { partitions: Some(self.size()), replication_factor: None, configs: compaction.into_iter().collect() }
    }

    pub(super) fn partitions(self) -> impl Iterator<Item = TopicPartition> {
        (0..self.size()).map(move |partition| TopicPartition { topic: self.name(), partition })
    }

    /// Where the Java client would send a record.
    pub(super) fn partition_of(self, record: &Record) -> i32 {
        KeyHash::Murmur2.of(record.key.as_deref().unwrap_or_default()).cast_signed() % self.size()
    }

    fn size(self) -> i32 {
        match self {
            Self::Orders | Self::Payments => 3,
            Self::Customers | Self::DeadLetters => 1,
        }
    }
}
