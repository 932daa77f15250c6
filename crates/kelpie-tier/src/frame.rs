//! The form of a manifest or an index in the store: an int16 version, 0, the fields, and a CRC-32C of both.
//!
//! Stores already hold objects in this form, so a library's framing cannot replace it. The encoding and the checksum
//! are those of `kelpie-wire`.

use kelpie_wire::{Bytes, Message, Reader, crc32c};

const VERSION: i16 = 0;

pub(crate) fn seal(message: &impl Message) -> Bytes {
    let mut contents = [&VERSION.to_be_bytes()[..], &message.to_bytes(VERSION)].concat();
    contents.extend(crc32c::of(&contents).to_be_bytes());
    contents.into()
}

pub(crate) fn open<M: Message>(contents: &Bytes) -> Result<M, String> {
    let (checked, checksum) = contents.split_last_chunk().ok_or("it is too short")?;
    if crc32c::of(checked) != u32::from_be_bytes(*checksum) {
        return Err("its checksum is wrong".into());
    }
    let fields = checked.strip_prefix(&VERSION.to_be_bytes()).ok_or("it is in the format of a later release")?;
    let fields = contents.slice_ref(fields);
    Reader::of_own(&fields).message(VERSION).map_err(|error| error.to_string())
}
