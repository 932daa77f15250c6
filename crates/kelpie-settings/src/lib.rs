//! Settings, under Kafka's names: those that a node starts with, and those that clients put on topics, brokers
//! and groups.
//!
//! A topic's value is the first of: its own; this broker's dynamic one; the cluster's dynamic one; the one that the
//! node started with; the default.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod budgets;
mod cluster;
mod cluster_view;
mod coordinators;
mod describe;
mod dynamic;
mod effective;
mod error;
mod given;
mod group;
mod in_force;
mod internal_topic;
mod kind;
mod layers;
mod listeners;
mod names;
mod near_miss;
mod node;
mod offset_reset;
#[cfg(test)]
mod page;
mod properties;
mod replication;
mod secrets;
mod security;
mod share;
mod streams;
mod table;
mod tier;
mod topic;
mod variables;
mod view;

pub use self::budgets::budgets_within;
pub use self::cluster::{ClusterSettings, Seed};
pub use self::cluster_view::{ClusterView, Configs, NewCluster};
pub use self::coordinators::{GroupSettings, TransactionSettings};
pub use self::describe::{Described, describe_cluster_defaults};
pub use self::dynamic::{ConfigError, Scope};
pub use self::error::{SettingError, Warning};
pub use self::group::group_value;
pub use self::in_force::DynamicSettings;
pub use self::internal_topic::InternalTopicSettings;
pub use self::kind::ValueType;
pub use self::layers::{Candidate, Source};
pub use self::listeners::{Address, Listener, Protocol};
pub use self::names::meant_for_listener;
pub use self::near_miss::near_miss;
pub use self::node::{Settings, SyncPolicy};
pub use self::offset_reset::AutoOffsetReset;
pub use self::properties::{PropertiesError, decode_text, parse_properties};
pub use self::replication::{DEFAULT_MIN_ISR_CONFIG, default_min_isr};
pub use self::secrets::{is_secret, redact};
pub use self::security::SecuritySettings;
pub use self::share::{ShareGroupSettings, ShareSettings};
pub use self::streams::StreamsSettings;
pub use self::tier::TierSettings;
pub use self::topic::{Throttled, Tiering, TopicSettings};
pub use self::variables::Variable;
pub use self::view::View;
