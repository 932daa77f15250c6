//! The names of a segment's files: its base offset in twenty digits, and then the kind.

use std::path::{Path, PathBuf};

use kelpie_wire::Offset;

pub(crate) const LOG: &str = "log";
pub(crate) const OFFSET_INDEX: &str = "index";
pub(crate) const TIME_INDEX: &str = "timeindex";
pub(crate) const ABORT_INDEX: &str = "txnindex";
pub(crate) const SUMMARY: &str = "kelpie";
pub(crate) const BLOCK_INDEX: &str = "blocks";
pub(crate) const SNAPSHOT: &str = "snapshot";
/// The files that describe one segment.
pub(crate) const DERIVED: [&str; 5] = [OFFSET_INDEX, TIME_INDEX, ABORT_INDEX, BLOCK_INDEX, SUMMARY];

/// The file of the given kind for an offset, in a partition's folder.
pub(crate) fn path_for(folder: &Path, offset: Offset, kind: &str) -> PathBuf {
    folder.join(format!("{:020}.{kind}", offset.0))
}

/// The offset and the kind in a file's name.
pub(crate) fn parse_name(name: &str) -> Option<(Offset, &str)> {
    let (digits, kind) = name.split_once('.')?;
    let is_offset = digits.len() == 20 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((Offset(digits.parse().ok().filter(|_| is_offset)?), kind))
}
