//! Putting checksums right after a mutation, so that what lies behind them is fuzzed too.

use kelpie_wire::crc32c;

use super::directory::Files;
use crate::batches::reseal;

/// A summary ends with a length and a checksum for each of these, and then its own checksum.
const INDEXES: [&str; 3] = ["index", "timeindex", "txnindex"];
const EXTENT_BYTES: usize = 8;

pub(super) fn forge(files: &mut Files, name: &str) -> Option<()> {
    let (stem, kind) = name.split_once('.')?;
    let contents = files.get_mut(name)?;
    match kind {
        "log" => reseal(contents),
        "kelpie" => seal_summary(contents)?,
        "snapshot" => {
            let ([_, _, checksum @ ..], entries) = contents.split_first_chunk_mut::<6>()?;
            *checksum = crc32c::of(entries).to_be_bytes();
        }
        _ => {
            let from_end = 4 + EXTENT_BYTES * (INDEXES.len() - INDEXES.iter().position(|&index| index == kind)?);
            let extent = [contents.len() as u32, crc32c::of(contents)].map(u32::to_be_bytes);
            let summary = files.get_mut(&format!("{stem}.kelpie"))?;
            let at = summary.len() - from_end;
            summary[at..at + EXTENT_BYTES].copy_from_slice(extent.as_flattened());
            seal_summary(summary)?;
        }
    }
    Some(())
}

fn seal_summary(summary: &mut [u8]) -> Option<()> {
    let (fields, checksum) = summary.split_last_chunk_mut()?;
    *checksum = crc32c::of(fields).to_be_bytes();
    Some(())
}
