//! A broker's place in its cluster: its ways to the controller and to other brokers, its registration, and the metadata.

mod brokers;
mod error;
mod kafka;
mod lineage;
mod link;
mod membership;
mod observer;

pub use brokers::BrokerClient;
pub(crate) use brokers::address_of;
pub use error::MembershipError;
pub use lineage::Lineage;
pub use link::{Active, ControllerLink};
pub use membership::Membership;
pub use observer::follow_metadata;
