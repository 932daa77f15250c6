//! Threads: [event loops](EventLoop) for tasks, and [pools](ThreadPool) for work that may block.

mod background;
mod blocking;
mod event_loop;
mod permits;
mod pool;

pub use background::{give_way, give_way_if_due, move_to_background};
pub use blocking::{blocking, joined, spawn_blocking};
pub use event_loop::{EventLoop, Spawner};
pub use permits::Permits;
pub use pool::{ThreadPool, apart, timed};
