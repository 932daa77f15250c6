//! The believed time on disk, by which a start can tell that the wall clock has jumped while the node was down.
//!
//! Each data directory has a file `kelpie.clock` with one line: milliseconds since 1970, and the CRC-32C of their digits.
//! It is never synced, because an older time only makes the next start more wary.

use std::io::{self, Write};
use std::path::Path;

use kelpie_host::fs::{self, File};
use kelpie_wire::{Timestamp, crc32c};

const FILE: &str = "kelpie.clock";

/// The latest time on record. Without one, the time at which the first of the directories was made. Blocks.
pub(crate) fn recall(directories: &[&Path]) -> Option<Timestamp> {
    let formatted = |directory: &&Path| {
        let seconds = fs::metadata(directory.join("meta.properties")).ok()?.ctime();
        Some(Timestamp(seconds.saturating_mul(1000)).min(super::wall()))
    };
    let recorded = directories.iter().copied().filter_map(read).max();
    recorded.or_else(|| directories.iter().filter_map(formatted).min())
}

/// Writes in place, which a full disk allows. Blocks.
pub(crate) fn write(directory: &Path, time: Timestamp) -> io::Result<()> {
    let (mut file, line) =
        (File::options().write(true).create(true).truncate(false).open(directory.join(FILE))?, line(time));
    file.write_all(line.as_bytes())?;
    file.set_len(line.len() as u64)
}

fn read(directory: &Path) -> Option<Timestamp> {
    let text = fs::read_to_string(directory.join(FILE)).ok()?;
    let time = Timestamp(text.split_once(' ')?.0.parse().ok()?);
    (text == line(time)).then_some(time)
}

fn line(time: Timestamp) -> String {
    let digits = time.0.to_string();
    format!("{digits} {:08x}\n", crc32c::of(digits.as_bytes()))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn a_time_on_record_is_recalled_unless_it_is_damaged() {
        let disks = [(); 2].map(|()| TempDir::new().unwrap());
        let [old, new] = disks.each_ref().map(TempDir::path);
        fs::write(new.join("meta.properties"), "").unwrap();
        write(old, Timestamp(1_234_567)).unwrap();
        write(old, Timestamp(500)).unwrap();
        assert_eq!(recall(&[old, new]), Some(Timestamp(500)), "a new disk knows nothing");

        fs::write(old.join(FILE), line(Timestamp(500)).replacen('5', "7", 1)).unwrap();
        assert_eq!(recall(&[old]), None);
        assert!(recall(&[old, new]) > Some(Timestamp(700)));
    }
}
