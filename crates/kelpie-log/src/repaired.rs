//! `kelpie-repaired`: the offset after the last one that a repair has given up, as decimal text.

use std::io;
use std::path::Path;

use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;

const FILE_NAME: &str = "kelpie-repaired";

/// If the file cannot be understood, the gap may be anywhere.
pub(crate) fn read(folder: &Path) -> Option<Offset> {
    let text = fs::read(folder.join(FILE_NAME)).ok()?;
    Some(Offset(String::from_utf8_lossy(&text).trim().parse().unwrap_or(i64::MAX)))
}

/// Notes one more gap, and syncs that.
pub(crate) fn extend(folder: &Path, gap_end: Offset) -> io::Result<()> {
    let path = folder.join(FILE_NAME);
    fs::write(&path, format!("{}\n", read(folder).map_or(gap_end, |earlier| earlier.max(gap_end))))?;
    File::open(&path)?.sync_all().and_then(|()| fs::sync_dir(folder))
}
