//! Moving replicas between brokers: draining some, or balancing all.
//!
//! All state is in the cluster. So a run that was interrupted is finished by the next, from any machine: that one
//! takes over the moves that are under way, and removes the throttle that it finds.

mod execution;
mod layout;
mod plan;
mod throttle;

use kelpie_client::TopicPartition;
use kelpie_wire::{NodeId, Str};

pub use self::execution::{Event, Outcomes, execute};
pub use self::plan::{BrokerChange, Goal, Move, Plan, Request};
pub use self::throttle::Throttles;

/// Why there is no plan, or one partition did not move.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The cluster gave no answer.
    #[error(transparent)]
    Client(#[from] kelpie_client::Error),
    /// A broker was named that the cluster does not have.
    #[error("the cluster has no broker {0}")]
    NoSuchBroker(NodeId),
    /// A broker that would take part is listed, and does not answer.
    #[error("broker {0} cannot take part: {1}")]
    Silent(NodeId, kelpie_client::Error),
    /// A balance would have to guess whether a broker comes back.
    #[error("broker {0} holds replicas and is down; bring it back, drain it, or leave it alone with --exclude {0}")]
    Down(NodeId),
    /// The plan would have to lower a partition's number of replicas.
    #[error("{partition} needs {needed} brokers for its replicas, and too few are left to take them")]
    TooFewBrokers {
        /// The first such partition.
        partition: TopicPartition,
        /// How many replicas it is to have.
        needed: usize,
    },
    /// The brokers' rates serve a throttle that is not a move's, and setting them would change that.
    #[error("topic {0} throttles all its replicas, so the brokers' rates are in use; keep them with --no-throttle")]
    StandingThrottle(Str),
    /// A new replica would have nothing to copy from.
    #[error("it has no leader to copy from")]
    NoLeader,
    /// Someone else changed the partition before its move began.
    #[error("it has changed since the plan was made")]
    Changed,
    /// The move ended, and not on the planned replicas.
    #[error("its move was cancelled or redirected, or its topic was deleted")]
    Diverted,
}
