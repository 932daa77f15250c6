//! Threads: [event loops](EventLoop) for tasks, and [pools](ThreadPool) for work that may block.

mod blocking;
mod event_loop;
mod pool;

pub use blocking::{blocking, joined, spawn_blocking};
pub use event_loop::{EventLoop, Spawner};
pub use pool::{ThreadPool, timed};
