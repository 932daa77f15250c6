//! One partition as one share group reads it, on the partition's leader.
//!
//! ```text
//! Available -> Acquired -> Acknowledged                 accepted
//!     ^           |------> [Archiving ->] Archived      rejected, or out of deliveries
//!     '-----------'                                     released, or its lock ran out
//! ```
//!
//! A change takes effect at once, and is never undone. The host sends it to the share coordinator, and tells a member
//! that its acknowledgement has succeeded only once that has it.

mod acknowledge;
mod acquire;
mod batches;
mod window;

pub use acknowledge::check_acknowledgements;
pub use acquire::Acquisition;
pub use batches::{FetchedBatch, sort_batches};
pub use window::{Cause, DeadLetters, Rules, SharePartition};
