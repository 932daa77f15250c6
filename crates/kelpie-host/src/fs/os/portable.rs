//! What every Unix can do.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::fs::simulated::Visits;

pub(crate) const CAN_SEND_FILES: bool = false;

pub(crate) fn read_cached(_: &File, _: Range<u64>, _: &mut Vec<u8>) -> bool {
    false
}

pub(crate) fn is_cached(_: &File, _: Range<u64>) -> bool {
    false
}

pub(crate) fn is_present(_: &File, _: Range<u64>) -> bool {
    false
}

/// There is none, so every read is checked.
#[derive(Debug)]
pub(crate) enum Watch {}

impl Watch {
    pub(crate) fn new(_: &File, _: Arc<Visits>) -> Option<Self> {
        None
    }

    pub(crate) fn catch_up(&self) {
        match *self {}
    }
}

/// The kernel's own read-ahead has to do.
pub(crate) fn page_in(_: &File, _: Range<u64>) -> io::Result<()> {
    Ok(())
}

/// The kernel's own replacement policy has to do.
pub(crate) fn evict(_: &File, _: Range<u64>) {}

pub(crate) fn skip_access_times(_: &File) {}

pub(crate) fn bypass_cache(_: &File) -> Option<usize> {
    None
}

pub(crate) fn allocate(file: &File, len: u64) -> io::Result<()> {
    super::write_zeros(file, len)
}

pub(crate) fn can_sync_file_system(_: &File) -> bool {
    false
}

pub(crate) fn sync_file_system(_: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn write_at(file: &File, parts: [&[u8]; 2], position: u64) -> io::Result<()> {
    file.write_all_at(&parts.concat(), position)
}

pub(crate) fn send_more(socket: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::io::write(socket, bytes)?)
}

pub(crate) fn send_file(_: &File, _: &mut Range<u64>, _: BorrowedFd<'_>) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}
