//! Reading logs, for Fetch, ListOffsets and FindCandidates.
//!
//! The way of a fetch is `session -> plan -> (park, plan again) -> load`, and [`FetchService`] takes it. A fetch without
//! a session plans every partition that it names. One in a session plans only those that have changed or still have
//! something to say, so an idle partition costs it nothing.
//!
//! It reads whatever is behind the traits in [`source`], and knows nothing of how logs are written or replicated.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod attempt;
mod candidates;
mod cursors;
mod failure;
#[cfg(test)]
mod fixture;
mod lookup;
mod meters;
mod position;
mod read;
mod reader;
mod replay_rate;
mod replay_throttle;
mod replays;
mod replication_throttle;
mod request;
mod scope;
mod service;
mod session;
mod sessions;
pub mod source;
mod watch;

pub use candidates::Candidates;
pub use cursors::Cursors;
pub use failure::{Cold, ReadFailure, SessionError, Stop, Unavailable, finish};
pub use lookup::{Listed, OffsetQuery, TierLookup};
pub use meters::FetchedBytes;
pub use position::FetchPosition;
pub use reader::{Bounds, FollowerPosition, NO_ROOM, Reader};
pub use replay_throttle::ReplayThrottle;
pub use replication_throttle::ReplicationThrottle;
pub use request::{Fetch, FetchParams, Fetched, HURRY_EPOCH, Naming, Outcome, PartitionResult, SessionRequest};
pub use service::FetchService;
pub use watch::Watchers;
