//! A cluster's health.

mod parts;
mod quorum;
mod troubles;

pub use self::parts::{gaps, single_replica, state_name, storage_troubles, trouble, verdict};
pub use self::quorum::{member_trouble, quorum, roles};
pub use self::troubles::troubles;
