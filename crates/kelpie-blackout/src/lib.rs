//! A simulated disk, which loses what was not synced.
//!
//! A [`Disk`] is a file system in memory that [`kelpie_host::fs`] leads to. A sync promises what POSIX does and no more:
//! that of a file its contents, and that of a folder its names. [`Moment::cut_power`] says what may become of the rest.
//!
//! There are two ways to cut the power. A simulation calls [`Disk::cut_power`] and starts its node again. A test of one
//! part asks for the disk's [moments](Disk::moments), and tries many cuts of each. Whatever a cut between two syncs could
//! leave, one just before the second could leave too, so those moments stand for every step.
//!
//! | Module | What it keeps |
//! |---|---|
//! | `contents`, `names` | One file or folder, and how to undo what has not been synced |
//! | `tree` | All of them: what a power cut acts on |
//! | `cache`, `volume` | What the kernel has in memory beside them: cached pages, and counts of links and handles |
//! | `drive` | Power, failures and capacity |
//! | `calls` | The system calls |

mod cache;
mod calls;
mod contents;
mod disk;
mod drive;
mod moment;
mod names;
mod tree;
mod volume;

pub use disk::{Backup, Disk};
pub use drive::Failures;
pub use moment::Moment;

#[cfg(test)]
mod tests;
