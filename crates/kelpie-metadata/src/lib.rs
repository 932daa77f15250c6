//! What a cluster knows about itself: Kafka's metadata [`records`], and the [`Image`] that they build.
//!
//! Nothing here touches a socket, a clock or a file.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

pub mod acl;
mod batches;
mod features;
mod image;
pub mod quota;
pub mod records;
mod topic_name;

pub use batches::{ReplayError, encode_batch, voters_in};
pub use features::{
    ELR_VERSION_FEATURE, FEATURES, FEATURES_OF_KELPIE_VERSION_1, GROUP_VERSION_FEATURE, KELPIE_VERSION,
    KELPIE_VERSION_FEATURE, Lack, Lacks, METADATA_VERSION, METADATA_VERSION_FEATURE, QUORUM_FEATURE, SHARE_VERSION,
    SHARE_VERSION_FEATURE, STREAMS_VERSION_FEATURE, TRANSACTION_VERSION_FEATURE,
};
pub use image::{ApplyError, Broker, Image, LogEnd, MetadataDelta, Partition, REMEMBERED_DELETIONS, Topic};
pub use records::schemas;
pub use topic_name::{
    METADATA_TOPIC, METADATA_TOPIC_ID, OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC, TopicNameError,
    is_internal_topic, validate_topic_name,
};
