//! The system calls, as [`kelpie_host::fs`] makes them.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use kelpie_host::fs::simulated::{Attributes, FileSystem, OpenFile, OpenFlags, Visits};
use parking_lot::{Mutex, MutexGuard};
use rustix::io::{Errno, Result};

use crate::contents::Contents;
use crate::drive::Drive;
use crate::names::{Id, Names};
use crate::tree::Body;

/// A drive as its process sees it.
#[derive(Clone)]
pub(crate) struct Calls(pub(crate) Arc<Mutex<Drive>>);

impl Calls {
    fn drive(&self) -> Result<MutexGuard<'_, Drive>> {
        Some(self.0.lock()).filter(|drive| !drive.is_stopped).ok_or(Errno::IO)
    }

    fn writing(&self) -> Result<MutexGuard<'_, Drive>> {
        let mut drive = self.drive()?;
        drive.begin_write().map(|()| drive)
    }
}

impl FileSystem for Calls {
    fn open(&self, path: &Path, flags: OpenFlags) -> io::Result<Box<dyn OpenFile>> {
        let (mut drive, may_write) = (self.drive()?, flags.write || flags.append);
        let id = match drive.volume.tree().find(path) {
            Ok(_) if flags.create_new => Err(Errno::EXIST),
            Ok(id) if may_write && drive.volume.tree().is_folder(id) => Err(Errno::ISDIR),
            Err(Errno::NOENT) if flags.create || flags.create_new => {
                drive.begin_creation()?;
                drive.volume.create(path, Body::File(Contents::default()))
            }
            found => found,
        }?;
        if flags.truncate && drive.volume.tree().len_of(id) > 0 {
            drive.begin_write()?;
            drive.volume.set_len(id, 0);
        }
        drive.volume.open(id);
        let (calls, path, generation) = (self.clone(), path.to_owned(), drive.generation);
        Ok(Box::new(Handle { calls, id, path, generation, may_read: flags.read, may_write }))
    }

    fn attributes(&self, path: &Path) -> io::Result<Attributes> {
        let drive = self.drive()?;
        let tree = drive.volume.tree();
        Ok(tree.attributes(tree.find(path)?))
    }

    /// Shuffled, since nothing may count on the order.
    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, bool)>> {
        let Drive { volume, random, .. } = &mut *self.drive()?;
        let tree = volume.tree();
        let entries = tree.names(tree.find(path)?)?.current();
        let mut names: Vec<_> = entries.iter().map(|(name, &id)| (name.clone(), tree.is_folder(id))).collect();
        random.shuffle(&mut names);
        Ok(names)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut drive = self.drive()?;
        if drive.volume.tree().find(path).is_ok() {
            return Err(Errno::EXIST.into());
        }
        drive.begin_creation()?;
        drive.volume.create(path, Body::Folder(Names::default()))?;
        Ok(())
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.attributes(path)?;
        Ok(self.writing()?.volume.remove(path, true)?)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        // To find that there is nothing to remove takes no write, and so cannot fail as one.
        self.attributes(path)?;
        Ok(self.writing()?.volume.remove(path, false)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(self.writing()?.volume.rename(from, to)?)
    }

    fn hard_link(&self, original: &Path, link: &Path) -> io::Result<()> {
        Ok(self.writing()?.volume.link(original, link)?)
    }

    fn total_and_free_bytes(&self) -> io::Result<(u64, u64)> {
        let drive = self.drive()?;
        Ok((drive.capacity, drive.free_bytes()))
    }
}

struct Handle {
    calls: Calls,
    id: Id,
    /// What it was opened as.
    path: PathBuf,
    generation: u64,
    may_read: bool,
    may_write: bool,
}

impl Handle {
    fn drive(&self) -> Result<MutexGuard<'_, Drive>> {
        Some(self.calls.0.lock()).filter(|drive| drive.generation == self.generation).ok_or(Errno::IO)
    }

    fn drive_if(&self, is_allowed: bool) -> Result<MutexGuard<'_, Drive>> {
        if is_allowed { self.drive() } else { Err(Errno::BADF) }
    }
}

impl OpenFile for Handle {
    fn attributes(&self) -> io::Result<Attributes> {
        Ok(self.drive()?.volume.tree().attributes(self.id))
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let (mut drive, position) = (self.drive_if(self.may_read)?, position as usize);
        let bytes = position..drive.volume.tree().len_of(self.id).min(position.saturating_add(buffer.len()));
        if !drive.is_cached(self.id, bytes.clone()) {
            if drive.failures.reads {
                return Err(Errno::IO.into());
            }
            drive.volume.cache(self.id).note_read(bytes);
        }
        Ok(drive.volume.tree().contents(self.id)?.current().read(buffer, position))
    }

    fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        let (mut drive, position) = (self.drive_if(self.may_write)?, position as usize);
        drive.begin_write()?;
        let fitting = bytes.len().min(drive.max_len(self.id).saturating_sub(position));
        drive.volume.write(self.id, &bytes[..fitting], position);
        if fitting < bytes.len() { Err(Errno::NOSPC.into()) } else { Ok(()) }
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        let (mut drive, len) = (self.drive_if(self.may_write)?, len as usize);
        drive.begin_write()?;
        if len > drive.max_len(self.id) {
            return Err(Errno::NOSPC.into());
        }
        drive.volume.set_len(self.id, len);
        Ok(())
    }

    fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        let mut drive = self.drive()?;
        drive.begin_write()?;
        drive.volume.set_modified(self.id, time);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut drive = self.drive()?;
        drive.begin_sync(|| format!("{:?}", self.path))?;
        drive.volume.sync(self.id);
        Ok(())
    }

    fn sync_file_system(&self) -> io::Result<()> {
        let mut drive = self.drive()?;
        drive.begin_sync(|| "the file system".into())?;
        drive.volume.sync_all();
        Ok(())
    }

    fn is_cached(&self, range: Range<u64>) -> bool {
        self.drive().is_ok_and(|mut drive| drive.is_cached(self.id, range.start as usize..range.end as usize))
    }

    fn evict(&self, range: Range<u64>) {
        if let Ok(mut drive) = self.drive() {
            drive.volume.evict(self.id, |page_start| range.contains(&(page_start as u64)));
        }
    }

    fn watch(&self, visits: Arc<Visits>) {
        if let Ok(mut drive) = self.drive() {
            drive.volume.watch(self.id, visits);
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Ok(mut drive) = self.drive() {
            drive.volume.close(self.id);
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(formatter)
    }
}
