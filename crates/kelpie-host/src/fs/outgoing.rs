//! Sending part of a file to a socket, without a copy where the system can.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::file::File;
use super::os;

/// Sends bytes that more will follow at once, so that they need no packet of their own.
#[inline]
pub fn send_more(socket: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    os::send_more(socket, bytes)
}

/// A range of a file that can go to a socket without waiting for the disk.
#[derive(Debug)]
pub struct Outgoing {
    file: Arc<File>,
    range: Range<u64>,
    /// Where the kernel cannot send the file, what the range had at first.
    copy: Vec<u8>,
}

impl Outgoing {
    /// The caller must know that it is cached: `sendfile` sleeps on a cold page even if the socket does not block.
    #[inline]
    pub fn cached(file: Arc<File>, range: Range<u64>) -> Option<Self> {
        sendable(&file).is_some().then(|| Self { file, range, copy: Vec::new() })
    }

    /// Waits until the range is in memory.
    pub fn blocking(file: Arc<File>, range: Range<u64>) -> io::Result<Self> {
        let mut copy = Vec::new();
        match sendable(&file) {
            Some(_) => file.page_in(range.clone())?,
            None => file.read_blocking(range.clone(), &mut copy)?,
        }
        Ok(Self { file, range, copy })
    }

    /// Whether all of it has been sent.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// Sends as much as the socket takes, and says how much that was.
    pub fn send(&mut self, socket: BorrowedFd<'_>) -> io::Result<usize> {
        if let Some(real) = sendable(&self.file) {
            return os::send_file(real, &mut self.range, socket);
        }
        let unsent = (self.range.end - self.range.start) as usize;
        let sent = rustix::io::write(socket, &self.copy[self.copy.len() - unsent..])?;
        self.range.start += sent as u64;
        Ok(sent)
    }
}

#[inline]
fn sendable(file: &File) -> Option<&std::fs::File> {
    file.real().filter(|_| os::CAN_SEND_FILES)
}
