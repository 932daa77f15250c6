//! An open file: reading, writing, syncing and locking it.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::FlockOperation;
use rustix::io::Errno;
use rustix::process::{FlockType, fcntl_getlk};

use super::metadata::Metadata;
use super::os;
use super::simulated::{OpenFile, OpenFlags, mounted};

/// An open file or folder.
#[derive(Debug)]
pub struct File(pub(super) Handle);

#[derive(Debug)]
pub(super) enum Handle {
    Real(std::fs::File),
    Simulated(Box<SimulatedFile>),
}

#[derive(Debug)]
pub(super) struct SimulatedFile {
    pub(super) file: Box<dyn OpenFile>,
    position: u64,
    appends: bool,
}

/// How to open a file, as with `std::fs::OpenOptions`.
#[derive(Debug, Clone, Copy, Default)]
pub struct OpenOptions(OpenFlags);

impl OpenOptions {
    /// Allows reads.
    pub fn read(self, read: bool) -> Self {
        Self(OpenFlags { read, ..self.0 })
    }

    /// Allows writes.
    pub fn write(self, write: bool) -> Self {
        Self(OpenFlags { write, ..self.0 })
    }

    /// Allows writes, and puts each at the end.
    pub fn append(self, append: bool) -> Self {
        Self(OpenFlags { append, ..self.0 })
    }

    /// Empties the file.
    pub fn truncate(self, truncate: bool) -> Self {
        Self(OpenFlags { truncate, ..self.0 })
    }

    /// Makes the file unless it exists.
    pub fn create(self, create: bool) -> Self {
        Self(OpenFlags { create, ..self.0 })
    }

    /// Makes the file, and fails if it exists.
    pub fn create_new(self, create_new: bool) -> Self {
        Self(OpenFlags { create_new, ..self.0 })
    }

    /// Opens it.
    pub fn open(self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_path(path.as_ref()).map(File)
    }

    fn open_path(self, path: &Path) -> io::Result<Handle> {
        let OpenFlags { read, write, append, truncate, create, create_new } = self.0;
        if let Some((system, path)) = mounted(path) {
            let file = system.open(path, self.0)?;
            return Ok(Handle::Simulated(Box::new(SimulatedFile { file, position: 0, appends: append })));
        }
        let mut options = std::fs::File::options();
        options.read(read).write(write).append(append).truncate(truncate).create(create).create_new(create_new);
        options.open(path).map(Handle::Real)
    }
}

impl File {
    /// Options that allow nothing yet.
    pub fn options() -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens a file or a folder for reading.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options().read(true).open(path)
    }

    /// Creates or empties a file, and opens it for writing.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options().write(true).create(true).truncate(true).open(path)
    }

    /// Creates a file that must not exist, and opens it for reading and writing.
    pub fn create_new(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options().read(true).write(true).create_new(true).open(path)
    }

    /// As it is now.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.either(|real| real.metadata().map(Metadata::Real), |file| file.attributes().map(Metadata::Simulated))
    }

    /// Fills `buffer`, or fails.
    #[inline]
    pub fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        match &self.0 {
            Handle::Real(real) => real.read_exact_at(buffer, position),
            Handle::Simulated(simulated) if simulated.file.read_at(buffer, position)? == buffer.len() => Ok(()),
            Handle::Simulated(_) => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Reads exactly `range` into `buffer`, in place of its contents, and waits for the disk if need be.
    #[inline]
    pub fn read_blocking(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize((range.end - range.start) as usize, 0);
        self.read_exact_at(buffer, range.start)
    }

    /// Writes all of `bytes`, or fails having written any part of them.
    pub fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        self.either(|real| real.write_all_at(bytes, position), |file| file.write_all_at(bytes, position))
    }

    /// Writes the parts one after the other, usually in one call.
    #[inline]
    pub fn write_parts_at(&self, parts: [&[u8]; 2], position: u64) -> io::Result<()> {
        self.either(|real| os::write_at(real, parts, position), |file| file.write_all_at(&parts.concat(), position))
    }

    /// Writes as much of `range` as this file has to another. The kernel does the copying where it can.
    pub fn copy_to(&mut self, range: Range<u64>, to: &mut Self) -> io::Result<()> {
        let len = range.end - range.start;
        self.seek(SeekFrom::Start(range.start))?;
        match (self.real(), to.real()) {
            (Some(from), Some(mut to)) => io::copy(&mut from.take(len), &mut to).map(drop),
            _ => io::copy(&mut self.take(len), to).map(drop),
        }
    }

    /// Cuts it, or extends it with zeros.
    pub fn set_len(&self, len: u64) -> io::Result<()> {
        self.either(|real| real.set_len(len), |file| file.set_len(len))
    }

    /// Gives an empty file `len` bytes of the disk.
    pub fn allocate(&self, len: u64) -> io::Result<()> {
        self.either(|real| os::allocate(real, len), |file| file.set_len(len))
    }

    /// Sets the time of its last change.
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.either(|real| real.set_modified(time), |file| file.set_modified(time))
    }

    /// Spares each read the check of whether to record it. Only the file's owner may ask, and it is only an economy.
    pub fn skip_access_times(&self) {
        self.real().into_iter().for_each(os::skip_access_times);
    }

    /// Has its writes go past the page cache, where that can be had. Their addresses, positions and lengths must then be
    /// multiples of what this gives.
    pub fn bypass_cache(&self) -> Option<usize> {
        self.real().and_then(os::bypass_cache)
    }

    /// Syncs its contents and its length.
    pub fn sync_data(&self) -> io::Result<()> {
        self.either(std::fs::File::sync_data, |file| file.sync())
    }

    /// Syncs all of a file, or a folder's names.
    pub fn sync_all(&self) -> io::Result<()> {
        self.either(std::fs::File::sync_all, |file| file.sync())
    }

    /// Whether [`Self::sync_file_system`] is as good as a sync of each file, where this folder is.
    pub fn can_sync_file_system(&self) -> bool {
        self.real().is_none_or(os::can_sync_file_system)
    }

    /// Syncs all of the file system that has this folder. Fails if any write there has, since the last call with it.
    pub fn sync_file_system(&self) -> io::Result<()> {
        self.either(os::sync_file_system, |file| file.sync_file_system())
    }

    /// Locks it unless another process has, and says whether it did. It is unlocked when this process closes the file,
    /// by any handle.
    ///
    /// Kafka takes an `fcntl` lock, which `flock` and so `std`'s locks would not notice.
    pub fn try_lock(&self) -> io::Result<bool> {
        let Some(real) = self.real() else { return Ok(true) };
        match rustix::fs::fcntl_lock(real, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(true),
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(false),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Whether another process has locked it.
    pub fn is_locked(&self) -> bool {
        self.real().is_some_and(|real| matches!(fcntl_getlk(real, &FlockType::WriteLock.into()), Ok(Some(_))))
    }

    #[inline]
    pub(super) fn real(&self) -> Option<&std::fs::File> {
        if let Handle::Real(real) = &self.0 { Some(real) } else { None }
    }

    #[inline]
    pub(super) fn either<T>(
        &self,
        real: impl FnOnce(&std::fs::File) -> T,
        simulated: impl FnOnce(&dyn OpenFile) -> T,
    ) -> T {
        match &self.0 {
            Handle::Real(file) => real(file),
            Handle::Simulated(it) => simulated(&*it.file),
        }
    }

    fn stream(&mut self) -> &mut dyn Stream {
        match &mut self.0 {
            Handle::Real(file) => file,
            Handle::Simulated(file) => &mut **file,
        }
    }
}

trait Stream: Read + Write + Seek {}

impl<T: Read + Write + Seek> Stream for T {}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream().read(buffer)
    }

    fn read_to_end(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.stream().read_to_end(buffer)
    }
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.stream().seek(to)
    }
}

impl Read for SimulatedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&read| self.position += read as u64)
    }
}

impl Write for SimulatedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.appends {
            self.seek(SeekFrom::End(0))?;
        }
        self.file.write_all_at(bytes, self.position)?;
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for SimulatedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.file.attributes()?.len.checked_add_signed(distance),
        };
        self.position = position.ok_or(Errno::INVAL)?;
        Ok(self.position)
    }
}
