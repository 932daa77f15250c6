//! What a cluster knows about itself: Kafka's metadata [`records`], the [`Image`] that they build, and the
//! [`settings`] of nodes and topics.
//!
//! Nothing here touches a socket, a clock or a file.

mod batches;
mod image;
pub mod records;
pub mod settings;
mod topic_name;

pub use batches::{ReplayError, encode_batch};
pub use image::{ApplyError, Broker, Configs, Image, Partition, Topic};
pub use records::schemas;
pub use settings::{Settings, TopicSettings};
pub use topic_name::{METADATA_TOPIC, TopicNameError, is_internal_topic, validate_topic_name};

/// The feature whose level fixes the versions of the metadata records.
pub const METADATA_VERSION_FEATURE: &str = "metadata.version";

/// The one level of [`METADATA_VERSION_FEATURE`] that we run at: that of Kafka 4.4.
pub const METADATA_VERSION: i16 = 33;
