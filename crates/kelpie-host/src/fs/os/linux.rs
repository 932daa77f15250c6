//! The tuned path.

#![expect(
    unsafe_code,
    reason = "mincore and cachestat have no safe wrapper, and preadv2 none that spares zeroing the buffer"
)]

use std::fs::File;
use std::io::{self, IoSlice};
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::ptr;

use rustix::fs::{Advice, FallocateFlags, OFlags};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::net::SendFlags;

pub(crate) use super::watch::Watch;

pub(crate) const CAN_SEND_FILES: bool = true;

pub(crate) fn read_cached(file: &File, range: Range<u64>, buffer: &mut Vec<u8>) -> bool {
    let len = (range.end - range.start) as usize;
    buffer.clear();
    buffer.reserve_exact(len);
    let target = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: len };
    // SAFETY: `target` is the buffer's own spare capacity, and the kernel writes no more than its length.
    let read = unsafe { libc::preadv2(file.as_raw_fd(), &target, 1, range.start as libc::off_t, libc::RWF_NOWAIT) };
    if read == len as isize {
        // SAFETY: the kernel has initialised that many bytes.
        unsafe { buffer.set_len(len) };
        return true;
    }
    // Some file systems, such as tmpfs, have no reads that refuse to wait.
    let unsupported = read < 0 && Errno::from_io_error(&io::Error::last_os_error()) == Some(Errno::OPNOTSUPP);
    if !(unsupported && is_cached(file, range.clone())) {
        return false;
    }
    buffer.resize(len, 0);
    file.read_exact_at(buffer, range.start).is_ok()
}

pub(crate) fn is_cached(file: &File, range: Range<u64>) -> bool {
    let page_bytes = rustix::param::page_size();
    let start = range.start - range.start % page_bytes as u64;
    let len = (range.end - start) as usize;
    let mut pages = vec![0_u8; len.div_ceil(page_bytes)];
    // SAFETY: the mapping is new, cannot be accessed, and is gone on return. `pages` has a byte for each of its pages.
    let answered = unsafe {
        let Ok(mapping) = rustix::mm::mmap(ptr::null_mut(), len, ProtFlags::empty(), MapFlags::SHARED, file, start)
        else {
            return false;
        };
        let answered = libc::mincore(mapping, len, pages.as_mut_ptr()) == 0;
        rustix::mm::munmap(mapping, len).is_ok() && answered
    };
    answered && pages.iter().all(|page| page & 1 == 1)
}

pub(crate) fn is_present(file: &File, range: Range<u64>) -> bool {
    const CACHESTAT: libc::c_long = 451;

    let page_bytes = rustix::param::page_size() as u64;
    let (query, mut counts) = ([range.start, range.end - range.start], [0_u64; 5]);
    // SAFETY: the arrays have the layouts of `cachestat_range` and `cachestat`, and outlive the call.
    let answered = unsafe { libc::syscall(CACHESTAT, file.as_raw_fd(), query.as_ptr(), counts.as_mut_ptr(), 0) } == 0;
    let pages = range.end.div_ceil(page_bytes) - range.start / page_bytes;
    if answered { counts[0] == pages } else { is_cached(file, range) }
}

/// Sending the range nowhere reads it without a copy.
pub(crate) fn page_in(file: &File, mut range: Range<u64>) -> io::Result<()> {
    let nowhere = File::options().write(true).open("/dev/null")?;
    while !range.is_empty() {
        send_file(file, &mut range, nowhere.as_fd())?;
    }
    Ok(())
}

pub(crate) fn evict(file: &File, range: Range<u64>) {
    if let Some(len) = NonZero::new(range.end - range.start) {
        // It is only advice.
        let _ = rustix::fs::fadvise(file, range.start, Some(len), Advice::DontNeed);
    }
}

pub(crate) fn skip_access_times(file: &File) {
    let _ = rustix::fs::fcntl_setfl(file, OFlags::NOATIME);
}

/// Linux tells the alignment since 6.1, and gives 0 where the file system has no direct IO.
pub(crate) fn bypass_cache(file: &File) -> Option<usize> {
    let facts = rustix::fs::statx(file, "", rustix::fs::AtFlags::EMPTY_PATH, rustix::fs::StatxFlags::DIOALIGN).ok()?;
    let alignment = NonZero::new(facts.stx_dio_offset_align)?.get().max(facts.stx_dio_mem_align);
    rustix::fs::fcntl_setfl(file, OFlags::DIRECT).ok().map(|()| alignment as usize)
}

pub(crate) fn allocate(file: &File, len: u64) -> io::Result<()> {
    match rustix::fs::fallocate(file, FallocateFlags::empty(), 0, len) {
        Err(Errno::OPNOTSUPP | Errno::INVAL) => super::write_zeros(file, len),
        result => Ok(result?),
    }
}

/// `syncfs` reports failed writes only since Linux 5.8, and a file system in user space or on a network may ignore it.
pub(crate) fn can_sync_file_system(folder: &File) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const TMPFS: u32 = 0x0102_1994;

    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    let is_known = rustix::fs::fstatfs(folder).is_ok_and(|it| [EXT4, XFS, BTRFS, TMPFS].contains(&(it.f_type as u32)));
    is_known && version[..] >= [5, 8][..]
}

pub(crate) fn sync_file_system(folder: &File) -> io::Result<()> {
    rustix::fs::syncfs(folder)?;
    // Without a journal, ext4 writes the inodes after it has flushed the disk's cache. This flushes it again.
    folder.sync_all()
}

pub(crate) fn write_at(file: &File, parts: [&[u8]; 2], mut position: u64) -> io::Result<()> {
    let mut parts = &mut parts.map(IoSlice::new)[..];
    while !parts.is_empty() {
        let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(file, parts, position))?;
        IoSlice::advance_slices(&mut parts, written);
        position += written as u64;
    }
    Ok(())
}

pub(crate) fn send_more(socket: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::net::send(socket, bytes, SendFlags::MORE | SendFlags::NOSIGNAL)?)
}

/// Sends as much of `range` as `target` takes, and moves its start past that.
pub(crate) fn send_file(file: &File, range: &mut Range<u64>, target: BorrowedFd<'_>) -> io::Result<usize> {
    let len = (range.end - range.start) as usize;
    match rustix::io::retry_on_intr(|| rustix::fs::sendfile(target, file, Some(&mut range.start), len))? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        sent => Ok(sent),
    }
}
