//! What a broker tells and asks other nodes about its replicas, without being asked.
//!
//! Each of these runs until it is dropped. After a change it looks only at the topics that have changed, and at those
//! whose business is unfinished.

mod clock;
mod directories;
mod isr;
mod log_ends;
mod offset_bounds;
mod resignation;
mod sources;

pub use clock::compare_clocks;
pub use directories::DirectoryAssigner;
pub use isr::keep_isr;
pub use log_ends::report_log_ends;
pub use offset_bounds::keep_offset_bounds;
pub use sources::confirm_sources;
