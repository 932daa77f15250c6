//! The only syncs that storage makes, so that a test's disk can tell what a power cut would spare.
//!
//! Those of a log go through its [`DataDir`](crate::DataDir), which goes offline if one fails.

use std::fs::File;
use std::io;
use std::path::Path;

/// Syncs the contents and the length of the file that was opened at `path`.
pub fn data(file: &File, path: &Path) -> io::Result<()> {
    if is_simulated(file, path) { Ok(()) } else { file.sync_data() }
}

/// Syncs all of a file, or a folder's names.
pub fn all(file: &File, path: &Path) -> io::Result<()> {
    if is_simulated(file, path) { Ok(()) } else { file.sync_all() }
}

/// Opens a folder, and syncs its names.
pub fn folder(path: &Path) -> io::Result<()> {
    all(&File::open(path)?, path)
}

#[cfg(feature = "blackout")]
use kelpie_blackout::take_sync as is_simulated;

#[cfg(not(feature = "blackout"))]
fn is_simulated(_: &File, _: &Path) -> bool {
    false
}
