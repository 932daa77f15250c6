//! The transaction coordinator: a state machine over one partition of `__transaction_state`.
//!
//! ```text
//!  Empty -----add----> Ongoing ---end, fence, timeout---> Prepared ---markers written---> Complete
//!    ^                    ^                                                                  |
//!    |                    +-------------------------------add--------------------------------+
//!    +----------------------------------------InitProducerId---------------------------------+
//! ```
//!
//! The record that says "prepared" is the decision. From then on [`Transactions`] asks its host for [`Markers`], again
//! after every load, until it is told that they are all written. Meanwhile the transactional id answers
//! `CONCURRENT_TRANSACTIONS`, so a marker can never land in the producer's next transaction.
//!
//! Two protocols share these states. In the classic one (KIP-98) a producer adds its partitions itself and keeps its
//! epoch. In that of KIP-890 a write adds its partition, and every end raises the epoch, which shuts out late writes.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod add_partitions;
mod codes;
mod coordinator;
mod end;
mod init;
mod inspect;
mod markers;
mod record;
mod status;

pub use add_partitions::AddPartitionsMode;
pub use codes::Api;
pub use coordinator::Transactions;
pub use inspect::Filter;
pub use markers::Markers;
pub use record::schemas;
