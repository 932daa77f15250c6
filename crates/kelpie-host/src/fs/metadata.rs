//! What can be learnt of a path without opening it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::simulated::{Attributes, mounted};

/// Of a file or a folder.
#[derive(Debug, Clone)]
pub enum Metadata {
    /// The operating system's.
    Real(std::fs::Metadata),
    /// A [simulator's](super::simulated).
    Simulated(Attributes),
}

#[expect(clippy::len_without_is_empty, reason = "it mirrors `std::fs::Metadata`")]
impl Metadata {
    /// Whether it is a folder.
    pub fn is_dir(&self) -> bool {
        self.either(std::fs::Metadata::is_dir, |it| it.is_dir)
    }

    /// Whether it is a plain file.
    pub fn is_file(&self) -> bool {
        self.either(std::fs::Metadata::is_file, |it| !it.is_dir)
    }

    /// Its size in bytes.
    pub fn len(&self) -> u64 {
        self.either(std::fs::Metadata::len, |it| it.len)
    }

    /// The number of its device.
    pub fn dev(&self) -> u64 {
        self.either(MetadataExt::dev, |it| it.device)
    }

    /// The number of its inode.
    pub fn ino(&self) -> u64 {
        self.either(MetadataExt::ino, |it| it.inode)
    }

    /// Its time of birth, which not every file system keeps.
    pub fn created(&self) -> io::Result<SystemTime> {
        self.either(std::fs::Metadata::created, |it| Ok(it.created))
    }

    /// When its contents last changed, or whatever that time has been set to.
    pub fn modified(&self) -> io::Result<SystemTime> {
        self.either(std::fs::Metadata::modified, |it| Ok(it.modified))
    }

    /// When its inode last changed, in seconds since 1970.
    pub fn ctime(&self) -> i64 {
        let seconds = |it: &Attributes| it.changed.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        self.either(MetadataExt::ctime, seconds)
    }

    fn either<T>(&self, real: fn(&std::fs::Metadata) -> T, simulated: fn(&Attributes) -> T) -> T {
        match self {
            Self::Real(metadata) => real(metadata),
            Self::Simulated(attributes) => simulated(attributes),
        }
    }
}

/// Of what `path` leads to.
pub fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    match mounted(path.as_ref()) {
        None => path.as_ref().metadata().map(Metadata::Real),
        Some((system, path)) => system.attributes(path).map(Metadata::Simulated),
    }
}

/// As `Path::exists`, which takes any error for a no.
pub fn exists(path: impl AsRef<Path>) -> bool {
    metadata(path).is_ok()
}

/// As `Path::is_dir`.
pub fn is_dir(path: impl AsRef<Path>) -> bool {
    metadata(path).is_ok_and(|it| it.is_dir())
}

/// As `Path::is_file`.
pub fn is_file(path: impl AsRef<Path>) -> bool {
    metadata(path).is_ok_and(|it| it.is_file())
}

/// The size of a file system. One that does not tell has zeros.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Space {
    /// All of it.
    pub total_bytes: u64,
    /// What is free for any user.
    pub available_bytes: u64,
    /// What is free for this process. Some blocks are kept for root alone.
    pub writable_bytes: u64,
}

/// Of the file system that has `path`.
pub fn space(path: impl AsRef<Path>) -> io::Result<Space> {
    if let Some((system, _)) = mounted(path.as_ref()) {
        let (total_bytes, free_bytes) = system.total_and_free_bytes()?;
        return Ok(Space { total_bytes, available_bytes: free_bytes, writable_bytes: free_bytes });
    }
    let disk = rustix::fs::statvfs(path.as_ref())?;
    let writable_blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    Ok(Space {
        total_bytes: disk.f_blocks * disk.f_frsize,
        available_bytes: disk.f_bavail * disk.f_frsize,
        writable_bytes: writable_blocks * disk.f_frsize,
    })
}
