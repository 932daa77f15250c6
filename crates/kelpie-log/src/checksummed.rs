//! The format of Kelpie's own small files: an int16 version, the fields of a message, and a CRC-32C of both.
//!
//! These bytes are on disks already, so no library's own framing can take their place. The checksum itself is
//! `crc-fast`'s, by way of [`crc32c`].

use std::path::Path;

use kelpie_host::fs;
use kelpie_wire::{Bytes, Message, crc32c};

/// `None` if the file is missing, unreadable, damaged or of another version.
pub(crate) fn read<T: Message>(path: &Path, version: i16) -> Option<T> {
    decode(fs::read(path).ok()?.into(), version)
}

pub(crate) fn decode<T: Message>(contents: Bytes, version: i16) -> Option<T> {
    let (checked, checksum) = contents.split_last_chunk()?;
    let fields = checked.strip_prefix(&version.to_be_bytes())?;
    let intact = crc32c::of(checked) == u32::from_be_bytes(*checksum);
    T::from_bytes(&contents.slice_ref(fields), version).ok().filter(|_| intact)
}

pub(crate) fn encode(message: &impl Message, version: i16) -> Vec<u8> {
    let mut contents = [&version.to_be_bytes()[..], &message.to_bytes(version)].concat();
    contents.extend(crc32c::of(&contents).to_be_bytes());
    contents
}
