//! The group coordinator, as a state machine over one partition of `__consumer_offsets`.
//!
//! [`Groups`] takes wire requests and gives wire responses. Its host routes them, and keeps the promises of
//! [`kelpie_coordinator`]. A group is its committed offsets and its members, who follow one of four protocols:
//!
//! | Module | Its job |
//! |---|---|
//! | `api` | Checks each request, finds its group and shapes the response |
//! | `group`, `migration` | Hand a request to the group's protocol, and move a group from one to another |
//! | `classic` | JoinGroup and SyncGroup, in which all members stop and one of them assigns |
//! | `consumer`, `assignor` | KIP-848, in which the coordinator assigns and members catch up one by one |
//! | `share` | KIP-932, in which members share partitions, and the share coordinator keeps their progress |
//! | `streams` | KIP-1071, in which the coordinator assigns the tasks of a Kafka Streams topology |
//! | `progress` | What consumer groups and streams groups share of catching up |
//! | `offsets` | Commits, plain and transactional |
//! | `records` | Kafka's formats for all of that |

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod api;
mod assignor;
mod classic;
mod consumer;
mod context;
mod embedded;
mod group;
mod groups;
mod member_id;
mod migration;
mod names;
mod offsets;
mod owned;
mod progress;
mod records;
mod roster;
mod share;
mod streams;
mod tagged;
mod topics_hash;

pub use api::Census;
pub use groups::Groups;
use kelpie_coordinator::Ticket;
use kelpie_wire::messages::join_group::JoinGroupResponse;
use kelpie_wire::messages::sync_group::SyncGroupResponse;
pub use records::schemas;
pub use share::StateChange;
pub use streams::summary;

/// Who sent a request.
#[derive(Debug, Clone, Copy)]
pub struct Client<'a> {
    /// The client id in the request's header.
    pub id: &'a str,
    /// Its address, as it is to be shown. Kafka writes `/127.0.0.1`.
    pub host: &'a str,
    /// The version of the request.
    pub version: i16,
}

/// Says whether a client is authorized to describe a topic. A pattern matches only such topics.
pub type MayDescribe<'a> = &'a dyn Fn(&str) -> bool;

/// The one answer to a request that may have had to wait.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    /// The ticket that came with the request.
    pub ticket: Ticket,
    /// What to send.
    pub response: Response,
}

/// The response in an [`Answer`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Response {
    /// To [`Groups::join`].
    Joined(JoinGroupResponse),
    /// To [`Groups::sync`].
    Synced(SyncGroupResponse),
}
