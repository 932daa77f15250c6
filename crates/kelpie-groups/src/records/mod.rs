//! The records of `__consumer_offsets`. Types and fields have the names that Kafka's specs give them.

mod streams;

use kelpie_coordinator::Entry;
use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{DecodeError, LeaderEpoch, Message, Offset, Str, Timestamp, Uuid};

pub(crate) use self::streams::*;
use crate::names::Names;
use crate::owned::{Blob, Text};
use crate::tagged::Tagged;

/// The key of one type of record.
pub(crate) trait Key: Message {
    const TYPE: i16;
    type Value: Message;

    /// The version that Kafka 4.4 writes this value in.
    fn version(value: &Self::Value) -> i16;

    fn put(&self, value: &Self::Value) -> Entry {
        Entry::put(Self::TYPE, self, Self::version(value), value)
    }

    fn tombstone(&self) -> Entry {
        Entry::tombstone(Self::TYPE, self)
    }
}

macro_rules! records {
    ($($type:literal => $variant:ident($key:ident { $($field:ident: $ty:ty),* }, $value:ident, $version:expr);)*) => {
        $(
            #[derive(Message, Debug)]
            #[message(versions = 0..=0)]
            pub(crate) struct $key {
                $(pub(crate) $field: $ty,)*
            }

            impl Key for $key {
                const TYPE: i16 = $type;
                type Value = $value;

                fn version(value: &$value) -> i16 {
                    let version: fn(&$value) -> i16 = $version;
                    version(value)
                }
            }
        )*

        /// A key with its value, which is `None` in a tombstone.
        #[derive(Debug)]
        pub(crate) enum Record {
            $($variant($key, Option<$value>),)*
        }

        impl Record {
            /// `None` for a type that is not ours, such as a later Kafka's.
            pub(crate) fn decode(entry: &Entry) -> Result<Option<Self>, DecodeError> {
                Ok(Some(match entry.key_type()? {
                    // Type 0 is an older name for type 1, with the same key and the first version of its value.
                    0 => Self::Offset(entry.key()?, entry.value()?),
                    $($type => Self::$variant(entry.key()?, entry.value()?),)*
                    _ => return Ok(None),
                }))
            }

            pub(crate) fn is_tombstone(&self) -> bool {
                matches!(self, $(Self::$variant(_, None))|*)
            }
        }

        /// The declaration of every record, to be compared with Kafka's specs.
        pub fn schemas() -> Vec<MessageSchema> {
            vec![$(MessageSchema::of::<$key>(), MessageSchema::of::<$value>(),)*]
        }
    };
}

records! {
    1 => Offset(OffsetCommitKey { group: Str, topic: Str, partition: i32 }, OffsetCommitValue,
        |commit| commit.lowest_version());
    2 => ClassicGroup(GroupMetadataKey { group: Str }, GroupMetadataValue, |_| 3);
    3 => GroupEpoch(ConsumerGroupMetadataKey { group_id: Str }, ConsumerGroupMetadataValue, |_| 0);
    5 => Profile(ConsumerGroupMemberMetadataKey { group_id: Str, member_id: Str },
        ConsumerGroupMemberMetadataValue, |_| 0);
    6 => TargetEpoch(ConsumerGroupTargetAssignmentMetadataKey { group_id: Str },
        ConsumerGroupTargetAssignmentMetadataValue, |_| 0);
    7 => Target(ConsumerGroupTargetAssignmentMemberKey { group_id: Str, member_id: Str },
        ConsumerGroupTargetAssignmentMemberValue, |_| 0);
    8 => Progress(ConsumerGroupCurrentMemberAssignmentKey { group_id: Str, member_id: Str },
        ConsumerGroupCurrentMemberAssignmentValue, |_| 0);
    10 => ShareProfile(ShareGroupMemberMetadataKey { group_id: Str, member_id: Str },
        ShareGroupMemberMetadataValue, |_| 0);
    11 => ShareEpoch(ShareGroupMetadataKey { group_id: Str }, ShareGroupMetadataValue, |_| 0);
    12 => ShareTargetEpoch(ShareGroupTargetAssignmentMetadataKey { group_id: Str },
        ShareGroupTargetAssignmentMetadataValue, |_| 0);
    13 => ShareTarget(ShareGroupTargetAssignmentMemberKey { group_id: Str, member_id: Str },
        ShareGroupTargetAssignmentMemberValue, |_| 0);
    14 => ShareProgress(ShareGroupCurrentMemberAssignmentKey { group_id: Str, member_id: Str },
        ShareGroupCurrentMemberAssignmentValue, |_| 0);
    15 => SharePartitions(ShareGroupStatePartitionMetadataKey { group_id: Str },
        ShareGroupStatePartitionMetadataValue, |_| 0);
    16 => Pattern(ConsumerGroupRegularExpressionKey { group_id: Str, regular_expression: Str },
        ConsumerGroupRegularExpressionValue, |_| 0);
    17 => StreamsEpoch(StreamsGroupMetadataKey { group_id: Str }, StreamsGroupMetadataValue, |_| 0);
    19 => StreamsProfile(StreamsGroupMemberMetadataKey { group_id: Str, member_id: Str },
        StreamsGroupMemberMetadataValue, |_| 0);
    20 => StreamsTargetEpoch(StreamsGroupTargetAssignmentMetadataKey { group_id: Str },
        StreamsGroupTargetAssignmentMetadataValue, |_| 0);
    21 => StreamsTarget(StreamsGroupTargetAssignmentMemberKey { group_id: Str, member_id: Str },
        StreamsGroupTargetAssignmentMemberValue, |_| 0);
    22 => StreamsProgress(StreamsGroupCurrentMemberAssignmentKey { group_id: Str, member_id: Str },
        StreamsGroupCurrentMemberAssignmentValue, |_| 0);
    23 => StreamsTopology(StreamsGroupTopologyKey { group_id: Str }, StreamsGroupTopologyValue, |_| 0);
}

impl OffsetCommitValue {
    /// The oldest version of the record that holds all of this commit.
    fn lowest_version(&self) -> i16 {
        match (self.expire_timestamp, self.topic_id) {
            (Some(_), _) => 1,
            (None, Uuid::ZERO) => 3,
            (None, _) => 4,
        }
    }
}

impl Record {
    pub(crate) fn group_id(&self) -> &Str {
        match self {
            Self::Offset(key, _) => &key.group,
            Self::ClassicGroup(key, _) => &key.group,
            Self::GroupEpoch(key, _) => &key.group_id,
            Self::Profile(key, _) => &key.group_id,
            Self::TargetEpoch(key, _) => &key.group_id,
            Self::Target(key, _) => &key.group_id,
            Self::Progress(key, _) => &key.group_id,
            Self::Pattern(key, _) => &key.group_id,
            Self::ShareProfile(key, _) => &key.group_id,
            Self::ShareEpoch(key, _) => &key.group_id,
            Self::ShareTargetEpoch(key, _) => &key.group_id,
            Self::ShareTarget(key, _) => &key.group_id,
            Self::ShareProgress(key, _) => &key.group_id,
            Self::SharePartitions(key, _) => &key.group_id,
            Self::StreamsEpoch(key, _) => &key.group_id,
            Self::StreamsProfile(key, _) => &key.group_id,
            Self::StreamsTargetEpoch(key, _) => &key.group_id,
            Self::StreamsTarget(key, _) => &key.group_id,
            Self::StreamsProgress(key, _) => &key.group_id,
            Self::StreamsTopology(key, _) => &key.group_id,
        }
    }

    pub(crate) fn is_of_streams_group(&self) -> bool {
        matches!(
            self,
            Self::StreamsEpoch(..)
                | Self::StreamsProfile(..)
                | Self::StreamsTargetEpoch(..)
                | Self::StreamsTarget(..)
                | Self::StreamsProgress(..)
                | Self::StreamsTopology(..)
        )
    }

    pub(crate) fn is_of_share_group(&self) -> bool {
        matches!(
            self,
            Self::ShareProfile(..)
                | Self::ShareEpoch(..)
                | Self::ShareTargetEpoch(..)
                | Self::ShareTarget(..)
                | Self::ShareProgress(..)
                | Self::SharePartitions(..)
        )
    }
}

/// How far a group has read in one partition.
#[derive(Message, Debug, Clone)]
#[message(versions = 0..=4, flexible = 4)]
pub(crate) struct OffsetCommitValue {
    pub(crate) offset: Offset,
    #[field(since = 3)]
    pub(crate) leader_epoch: Option<LeaderEpoch>,
    pub(crate) metadata: Text,
    pub(crate) commit_timestamp: Timestamp,
    /// Set if the client chose the retention, which it could before OffsetCommit v5 (KIP-211).
    #[field(since = 1, until = 1)]
    pub(crate) expire_timestamp: Option<Timestamp>,
    #[field(since = 4, tag = 0)]
    pub(crate) topic_id: Uuid,
}

/// A classic group, as it was when it last became stable or empty.
#[derive(Message, Debug)]
#[message(versions = 0..=4, flexible = 4)]
pub(crate) struct GroupMetadataValue {
    pub(crate) protocol_type: Text,
    pub(crate) generation: i32,
    pub(crate) protocol: Option<Text>,
    pub(crate) leader: Option<Text>,
    #[field(since = 2)]
    pub(crate) current_state_timestamp: Option<Timestamp>,
    pub(crate) members: Vec<MemberMetadata>,
}

#[derive(Message, Debug)]
pub(crate) struct MemberMetadata {
    pub(crate) member_id: Text,
    #[field(since = 3)]
    pub(crate) group_instance_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    #[field(since = 1, default = -1)]
    pub(crate) rebalance_timeout: i32,
    pub(crate) session_timeout: i32,
    pub(crate) subscription: Blob,
    pub(crate) assignment: Blob,
}

/// A consumer group's epoch, and a hash of the topics that it was raised for (KIP-1101).
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ConsumerGroupMetadataValue {
    pub(crate) epoch: i32,
    #[field(tag = 0)]
    pub(crate) metadata_hash: i64,
}

/// What a member of a consumer group has said about itself.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ConsumerGroupMemberMetadataValue {
    pub(crate) instance_id: Option<Text>,
    pub(crate) rack_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    pub(crate) subscribed_topic_names: Names,
    #[field(default = Some(Text::default()))]
    pub(crate) subscribed_topic_regex: Option<Text>,
    #[field(default = -1)]
    pub(crate) rebalance_timeout_ms: i32,
    pub(crate) server_assignor: Option<Text>,
    /// Set if the member speaks the classic protocol. Kafka takes a missing tag for that too, so null is written out.
    #[field(tag = 0, default = Some(Tagged::default()))]
    pub(crate) classic_member_metadata: Option<Tagged<ClassicMemberMetadata>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub(crate) struct ClassicMemberMetadata {
    pub(crate) session_timeout_ms: i32,
    pub(crate) supported_protocols: Vec<ClassicProtocol>,
}

/// An assignor that a classic member has, with its subscription as that assignor wants it.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub(crate) struct ClassicProtocol {
    pub(crate) name: Text,
    pub(crate) metadata: Blob,
}

/// The group epoch that the targets were computed for.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ConsumerGroupTargetAssignmentMetadataValue {
    pub(crate) assignment_epoch: i32,
}

/// The partitions that a member is to end up with.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ConsumerGroupTargetAssignmentMemberValue {
    pub(crate) topic_partitions: Vec<TargetPartitions>,
}

#[derive(Message, Debug)]
pub(crate) struct TargetPartitions {
    pub(crate) topic_id: Uuid,
    pub(crate) partitions: Vec<i32>,
}

/// How far a member is on the way to its target.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ConsumerGroupCurrentMemberAssignmentValue {
    pub(crate) member_epoch: i32,
    pub(crate) previous_member_epoch: i32,
    pub(crate) state: i8,
    pub(crate) assigned_partitions: Vec<HeldPartitions>,
    pub(crate) partitions_pending_revocation: Vec<HeldPartitions>,
}

#[derive(Message, Debug)]
pub(crate) struct HeldPartitions {
    pub(crate) topic_id: Uuid,
    pub(crate) partitions: Vec<i32>,
    /// For each partition, the epoch in which the member got it (KIP-1251).
    #[field(tag = 0, default = Some(Vec::new()))]
    pub(crate) assignment_epochs: Option<Vec<i32>>,
}

/// The topics that a pattern matched, at an offset of the metadata log.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ConsumerGroupRegularExpressionValue {
    pub(crate) topics: Vec<Text>,
    pub(crate) version: Offset,
    pub(crate) timestamp: Timestamp,
}

/// What a member of a share group has said about itself.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ShareGroupMemberMetadataValue {
    pub(crate) rack_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    pub(crate) subscribed_topic_names: Names,
}

/// A share group's epoch, and a hash of the topics that it was raised for.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ShareGroupMetadataValue {
    pub(crate) epoch: i32,
    pub(crate) metadata_hash: i64,
}

/// The epoch that a share group's targets were computed for.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ShareGroupTargetAssignmentMetadataValue {
    pub(crate) assignment_epoch: i32,
}

/// The partitions that a member of a share group is to be given.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ShareGroupTargetAssignmentMemberValue {
    pub(crate) topic_partitions: Vec<TargetPartitions>,
}

/// Those that it has been given.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ShareGroupCurrentMemberAssignmentValue {
    pub(crate) member_epoch: i32,
    pub(crate) previous_member_epoch: i32,
    pub(crate) state: i8,
    pub(crate) assigned_partitions: Vec<TargetPartitions>,
}

/// The partitions for which the share coordinators have, or may have, a share group's state.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct ShareGroupStatePartitionMetadataValue {
    pub(crate) initializing_topics: Vec<TopicPartitionsInfo>,
    pub(crate) initialized_topics: Vec<TopicPartitionsInfo>,
    pub(crate) deleting_topics: Vec<TopicInfo>,
}

#[derive(Message, Debug)]
pub(crate) struct TopicPartitionsInfo {
    pub(crate) topic_id: Uuid,
    pub(crate) topic_name: Str,
    pub(crate) partitions: Vec<i32>,
}

#[derive(Message, Debug)]
pub(crate) struct TopicInfo {
    pub(crate) topic_id: Uuid,
    pub(crate) topic_name: Str,
}
