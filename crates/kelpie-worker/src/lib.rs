//! Runs a search or a replay in a child process, under limits.
//!
//! A jq filter can loop, overflow the stack or allocate without bound, and cannot be interrupted. So one that comes from
//! a browser runs in a process that can be killed. A [`Launcher`] starts `kelpie worker` and writes a [`Job`] to its
//! stdin. The child writes [`Event`]s to its stderr, and ends at the latest when its stdin closes.

mod event;
mod job;
mod launcher;
mod limits;
mod preview;
mod transcript;

pub use event::{Coverage, Event, Progress};
pub use job::{Job, Mode, Task};
pub use kelpie_records::fields::{Differences, Field, Filter};
pub use launcher::{Launcher, StartError, Worker};
pub use limits::{impose_limits, limit_duration};
pub use preview::Preview;
