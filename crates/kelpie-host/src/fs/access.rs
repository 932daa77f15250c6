//! Keeping the other users of the machine out.
//!
//! The process's umask does that for all that it creates. This is for what was there before: closing a folder closes
//! all that is in it, however many files that is. A simulated file system has no other users.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use super::simulated::mounted;

const OTHERS: u32 = 0o007;
const STICKY: u32 = 0o1000;
const ROOT: u32 = 0;

/// Takes all access away from those who are neither the owner nor in the group. A path that leads nowhere is no error.
///
/// It refuses a folder with the sticky bit, such as `/tmp`, which is there for other users too.
pub fn close_to_others(path: &Path) -> io::Result<()> {
    if mounted(path).is_some() {
        return Ok(());
    }
    match path.metadata().ok().map(|metadata| metadata.mode()) {
        Some(mode) if mode & OTHERS != 0 && mode & STICKY != 0 => Err(io::Error::other("all users share it")),
        Some(mode) if mode & OTHERS != 0 => fs::set_permissions(path, Permissions::from_mode(mode & !OTHERS)),
        _ => Ok(()),
    }
}

/// Gives root's files in a folder to the folder's owner. A node could not read what a tool under `sudo` has written.
pub fn hand_to_owner(folder: &Path) -> io::Result<()> {
    if mounted(folder).is_some() {
        return Ok(());
    }
    let owner = folder.metadata()?;
    if !rustix::process::geteuid().is_root() || owner.uid() == ROOT {
        return Ok(());
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let metadata = entry.metadata()?;
        // A hard link could be to any of root's files.
        if metadata.is_file() && metadata.uid() == ROOT && metadata.nlink() == 1 {
            lchown(entry.path(), Some(owner.uid()), Some(owner.gid()))?;
        }
    }
    Ok(())
}
