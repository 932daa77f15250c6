//! A cluster's health.

mod parts;
mod troubles;

pub use self::parts::{gaps, single_replica, state_name, storage_troubles, trouble, verdict};
pub use self::troubles::troubles;
