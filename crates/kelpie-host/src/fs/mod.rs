//! Files: the part of `std::fs` that a node uses, under the same names, and the calls that `std` lacks.
//!
//! A path leads to the operating system, unless a [simulated file system](simulated) is mounted above it. So the methods
//! of `Path` that look at the disk, such as `exists`, are not for the node either. Each has a function here.

pub mod access;
mod file;
mod folder;
mod metadata;
mod os;
mod outgoing;
mod page_cache;
pub mod simulated;

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use file::{File, OpenOptions};
pub use folder::{DirEntry, ReadDir, create_dir, create_dir_all, read_dir, remove_dir, remove_dir_all, sync_dir};
pub use metadata::{Metadata, Space, exists, is_dir, is_file, metadata, space};
pub use outgoing::{Outgoing, send_more};
pub use page_cache::Watch;
use simulated::{mounted, mounted_pair};

/// All of a file.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    if mounted(path.as_ref()).is_none() {
        return std::fs::read(path.as_ref());
    }
    let mut contents = Vec::new();
    File::open(path)?.read_to_end(&mut contents).map(|_| contents)
}

/// All of a file, which must be UTF-8.
pub fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    io::read_to_string(&read(path)?[..])
}

/// As much of `range` as a file has. It does not zero its buffer first.
pub fn read_range(path: impl AsRef<Path>, range: Range<u64>) -> io::Result<Vec<u8>> {
    let (mut file, len) = (File::open(path)?, range.end - range.start);
    let mut contents = Vec::with_capacity(len.min(file.metadata()?.len()) as usize);
    file.seek(SeekFrom::Start(range.start))?;
    match file.real() {
        Some(real) => real.take(len).read_to_end(&mut contents)?,
        None => file.take(len).read_to_end(&mut contents)?,
    };
    Ok(contents)
}

/// Creates or empties a file, and writes it. Nothing is synced.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    File::create(path)?.write_all(contents.as_ref())
}

/// Copies a file. Nothing is synced.
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    if mounted(from).is_none() && mounted(to).is_none() {
        return std::fs::copy(from, to).map(drop);
    }
    write(to, read(from)?)
}

/// Gives a file or folder another name, in place of whatever had that.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    match mounted_pair(from, to)? {
        None => std::fs::rename(from, to),
        Some((system, from, to)) => system.rename(from, to),
    }
}

/// Gives a file one more name.
pub fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let (original, link) = (original.as_ref(), link.as_ref());
    match mounted_pair(original, link)? {
        None => std::fs::hard_link(original, link),
        Some((system, original, link)) => system.hard_link(original, link),
    }
}

/// Takes a name from a file.
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    match mounted(path.as_ref()) {
        None => std::fs::remove_file(path.as_ref()),
        Some((system, path)) => system.remove_file(path),
    }
}

/// The absolute path of something that exists, without symbolic links. A simulated file system has none.
pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let path = path.as_ref();
    match mounted(path) {
        None => path.canonicalize(),
        Some((system, inside)) => system.attributes(inside).map(|_| path.to_owned()),
    }
}

#[cfg(test)]
mod tests;
