//! Small files: writing them safely, and the text format that Kafka's checkpoints share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kelpie_host::fs::{self, File};

/// The suffix of a file that is being written.
pub(crate) const TEMPORARY: &str = "tmp";

/// Writes a temporary file that is to be synced and then renamed to `path`.
pub(crate) fn write_beside(path: &Path, contents: &[u8]) -> io::Result<(File, PathBuf)> {
    let temporary = path.with_added_extension(TEMPORARY);
    let mut file = File::create(&temporary)?;
    file.write_all(contents).map(|()| (file, temporary))
}

/// Makes `contents` the end of a file, from `position` on, without syncing. For files that have a checksum.
pub(crate) fn write_from(path: &Path, position: u64, contents: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all_at(contents, position)?;
    file.set_len(position + contents.len() as u64)
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if_present(fs::remove_file(path)).map(drop)
}

/// The names in a directory. One that is not UTF-8 is none of ours, and is left out.
pub(crate) fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().into_string().ok()));
    names.filter_map(Result::transpose).collect()
}

/// A checkpoint is a line with its version, 0, a line with the number of entries, and a line for each.
pub(crate) fn format_checkpoint(entries: impl ExactSizeIterator<Item = String>) -> Vec<u8> {
    let heading = format!("0\n{}\n", entries.len());
    entries.fold(heading, |text, entry| text + &entry + "\n").into_bytes()
}

/// Reads a checkpoint whose entries have `N` words each.
pub(crate) fn parse_checkpoint<T, const N: usize>(
    contents: &[u8],
    parse_entry: impl Fn([&str; N]) -> Option<T>,
) -> Option<Vec<T>> {
    let mut lines = str::from_utf8(contents).ok()?.strip_suffix('\n')?.lines();
    let (version, count) = (lines.next()?, lines.next()?.parse::<usize>().ok()?);
    let words = lines.map(|line| line.split(' ').collect::<Vec<_>>().try_into().ok());
    let entries: Vec<T> = words.map(|words| parse_entry(words?)).collect::<Option<_>>()?;
    (version == "0" && entries.len() == count).then_some(entries)
}
