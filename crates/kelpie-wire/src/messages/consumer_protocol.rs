//! What classic consumers put in the bytes of JoinGroup and SyncGroup, each after an int16 version.

use crate::{Bytes, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3)]
pub struct ConsumerProtocolSubscription {
    pub topics: Vec<Str>,
    pub user_data: Option<Bytes>,
    #[field(since = 1)]
    pub owned_partitions: Vec<TopicPartitions>,
    #[field(since = 2, default = -1)]
    pub generation_id: i32,
    #[field(since = 3)]
    pub rack_id: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3)]
pub struct ConsumerProtocolAssignment {
    pub assigned_partitions: Vec<TopicPartitions>,
    pub user_data: Option<Bytes>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicPartitions {
    pub topic: Str,
    pub partitions: Vec<i32>,
}
