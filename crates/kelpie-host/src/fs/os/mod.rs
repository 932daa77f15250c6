//! The calls that differ between operating systems. This is the only place with `unsafe`.
//!
//! The methods of [`File`](super::File) say what each is for.

#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[path = "linux.rs"]
mod platform;
#[cfg(not(all(target_os = "linux", not(feature = "portable"))))]
#[path = "portable.rs"]
mod platform;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod watch;

use std::fs::File;
use std::io;

pub(super) use platform::{
    CAN_SEND_FILES, Watch, allocate, bypass_cache, can_sync_file_system, evict, is_cached, is_present, page_in,
    read_cached, send_file, send_more, skip_access_times, sync_file_system, write_at,
};

/// Fills a file with zeros, where space cannot be set aside without writing to it.
fn write_zeros(mut file: &File, len: u64) -> io::Result<()> {
    io::copy(&mut io::Read::take(io::repeat(0), len), &mut file).map(drop)
}
