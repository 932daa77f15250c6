//! What the machine gives a node: [clocks](clock), [threads], [sockets](net), [files](fs) and [randomness](random).
//!
//! The node's crates get these nowhere else, and `clippy.toml` sees to that. So a [simulated machine](machine) can take
//! the real one's place, and run the same code on virtual time. Tasks, timers and channels are Tokio's own, since a
//! Tokio runtime can be put on virtual time as it is.

pub mod clock;
pub mod collections;
pub mod fs;
pub mod loggers;
pub mod machine;
pub mod net;
pub mod process;
pub mod random;
pub mod threads;
