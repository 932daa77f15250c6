//! Connections to any Kafka cluster, from Kafka 2.8 on.
//!
//! A [`Client`] sends each question to the broker that can answer it (a partition's leader, a group's coordinator,
//! the controller), and follows that role when it moves. Every partition, group or topic gets an answer of its own,
//! so that one failure never hides the others' results.
//!
//! Most calls return boxed futures. The compiler generates the body of an `async fn`, with all that it awaits, again in
//! every crate that awaits it, and behind a box it is generated once.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod address;
mod answers;
mod api;
mod call;
mod client;
mod connect;
mod connection;
mod error;
mod fault;
mod file;
mod metadata;
mod metadata_cache;
mod peers;
mod pool;
mod registry;
mod release;
mod routing;
mod sasl;
mod settings;
mod throttle;
mod tls;
mod topic_partition;

pub use address::{Address, InvalidAddress};
pub use answers::{Answers, ByName, Listing};
pub use api::candidates::Candidates;
pub use api::commits::{Commit, Commits};
pub use api::elections::ElectionType;
pub use api::fetch::{FetchOptions, Fetched};
pub use api::groups::{Group, ListedGroup, Member, StreamThread};
pub use api::list_offsets::{Bound, Found, Listed, Lookup, Visibility};
pub use api::membership::Membership;
pub use api::produce::ProducerIdentity;
pub use api::quorum::{Quorum, QuorumMember};
pub use api::quotas::{QuotaEntity, Quotas};
pub use api::reassignments::Reassignment;
pub use api::share_offsets::ShareOffset;
pub use api::storage::StorageTrouble;
pub use api::topics::{Alteration, Config, NewTopic};
pub use api::transactions::Transaction;
pub use api::users::ScramCredential;
pub use client::Client;
pub use error::Error;
pub use fault::Fault;
pub use file::read_small_file;
pub use metadata::{Broker, Metadata, Partition, Topic};
pub use peers::Peers;
pub use registry::SchemaRegistry;
pub use settings::{Properties, Settings, SettingsError, Timeouts};
pub use tls::store::StoreError;
pub use topic_partition::TopicPartition;

/// An ACL and its parts.
pub mod acl {
    pub use crate::api::acls::{Acl, AclOutcomes, Operation, PatternType, Permission, ResourcePattern, ResourceType};
}

/// What the side that accepts a connection has in common with the side that makes it.
pub mod mutual {
    pub use crate::sasl::scram::{Hash, Keys, nonce};
    pub use crate::sasl::web::Web;
    pub use crate::settings::jaas;
    pub use crate::tls::TlsMaterial;
    pub use crate::tls::{Verifier, attribute_text, explain_handshake};
}
