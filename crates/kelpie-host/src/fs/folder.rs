//! Making, listing, syncing and removing folders.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::file::File;
use super::metadata::{Metadata, is_dir, metadata};
use super::simulated::{FileSystem, mounted};

/// Makes a folder in one that exists.
pub fn create_dir(path: impl AsRef<Path>) -> io::Result<()> {
    match mounted(path.as_ref()) {
        None => std::fs::create_dir(path.as_ref()),
        Some((system, path)) => system.create_dir(path),
    }
}

/// Makes a folder and those above it, unless they exist.
pub fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    let Some((system, inside)) = mounted(path) else { return std::fs::create_dir_all(path) };
    if is_dir(path) {
        return Ok(());
    }
    if inside.file_name().is_some() {
        path.parent().into_iter().try_for_each(create_dir_all)?;
    }
    system.create_dir(inside)
}

/// Removes a folder that is empty.
pub fn remove_dir(path: impl AsRef<Path>) -> io::Result<()> {
    match mounted(path.as_ref()) {
        None => std::fs::remove_dir(path.as_ref()),
        Some((system, path)) => system.remove_dir(path),
    }
}

/// Removes a folder and all that is in it.
pub fn remove_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    match mounted(path.as_ref()) {
        None => std::fs::remove_dir_all(path.as_ref()),
        Some((system, path)) => remove_simulated(&*system, path),
    }
}

fn remove_simulated(system: &dyn FileSystem, folder: &Path) -> io::Result<()> {
    for (name, is_dir) in system.list(folder)? {
        let path = folder.join(name);
        if is_dir { remove_simulated(system, &path) } else { system.remove_file(&path) }?;
    }
    system.remove_dir(folder)
}

/// Opens a folder, and syncs its names.
pub fn sync_dir(path: impl AsRef<Path>) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// What is in a folder, in no particular order.
pub fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    let folder = path.as_ref();
    let Some((system, inside)) = mounted(folder) else {
        return std::fs::read_dir(folder).map(|entries| ReadDir(Entries::Real(entries)));
    };
    Ok(ReadDir(Entries::Simulated { folder: folder.to_owned(), names: system.list(inside)?.into_iter() }))
}

/// See [`read_dir`].
#[derive(Debug)]
pub struct ReadDir(Entries);

#[derive(Debug)]
enum Entries {
    Real(std::fs::ReadDir),
    Simulated { folder: PathBuf, names: std::vec::IntoIter<(OsString, bool)> },
}

impl Iterator for ReadDir {
    type Item = io::Result<DirEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        let entry = match &mut self.0 {
            Entries::Real(entries) => entries.next()?.map(Entry::Real),
            Entries::Simulated { folder, names } => {
                let (name, is_dir) = names.next()?;
                Ok(Entry::Simulated { path: folder.join(name), is_dir })
            }
        };
        Some(entry.map(DirEntry))
    }
}

/// One name in a folder. If it is a symbolic link, that is not followed.
#[derive(Debug)]
pub struct DirEntry(Entry);

#[derive(Debug)]
enum Entry {
    Real(std::fs::DirEntry),
    Simulated { path: PathBuf, is_dir: bool },
}

impl DirEntry {
    /// The folder's path, and then the name.
    pub fn path(&self) -> PathBuf {
        match &self.0 {
            Entry::Real(entry) => entry.path(),
            Entry::Simulated { path, .. } => path.clone(),
        }
    }

    /// The name alone.
    pub fn file_name(&self) -> OsString {
        match &self.0 {
            Entry::Real(entry) => entry.file_name(),
            Entry::Simulated { path, .. } => path.file_name().unwrap_or_default().to_owned(),
        }
    }

    /// Whether it is a folder, which the listing itself usually says.
    pub fn is_dir(&self) -> io::Result<bool> {
        match &self.0 {
            Entry::Real(entry) => Ok(entry.file_type()?.is_dir()),
            Entry::Simulated { is_dir, .. } => Ok(*is_dir),
        }
    }

    /// As it is now.
    pub fn metadata(&self) -> io::Result<Metadata> {
        match &self.0 {
            Entry::Real(entry) => entry.metadata().map(Metadata::Real),
            Entry::Simulated { path, .. } => metadata(path),
        }
    }
}
