//! What names a share partition.

use std::fmt;
use std::str::FromStr;

use kelpie_wire::{ErrorCode, Message, Str, Uuid};

/// One partition, as one share group reads it. It is also the key of both of the share coordinator's records.
#[derive(Message, Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[message(versions = 0..=0)]
pub struct SharePartitionKey {
    /// The group.
    pub group_id: Str,
    /// The topic.
    pub topic_id: Uuid,
    /// The partition's index.
    pub partition: i32,
}

impl SharePartitionKey {
    /// A key to keep. A decoded one would keep its whole frame alive.
    pub fn detached(&self) -> Self {
        Self { group_id: self.group_id.to_string().into(), ..*self }
    }
}

/// As FindCoordinator has it. The hash of this text picks the coordinator.
impl fmt::Display for SharePartitionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.group_id, self.topic_id, self.partition)
    }
}

impl FromStr for SharePartitionKey {
    type Err = ErrorCode;

    fn from_str(text: &str) -> Result<Self, ErrorCode> {
        let parse = || {
            // A group's id may have colons of its own.
            let mut parts = text.rsplitn(3, ':');
            let (partition, topic_id) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(Self { group_id: parts.next().filter(|id| !id.trim().is_empty())?.into(), topic_id, partition })
        };
        parse().ok_or(ErrorCode::INVALID_REQUEST)
    }
}
