//! Files that pass their checksums, and say what cannot be.

use std::fs;

use kelpie_wire::crc32c;

use crate::fixture::*;

/// Where some fields are in a summary.
const INDEXED_POSITION: usize = 50;
const OFFSET_INDEX_CHECKSUM: usize = 66;

fn set_in_summary(disk: &Disk, base: i64, field: usize, value: u32) {
    let mut summary = fs::read(disk.file(base, "kelpie")).unwrap();
    summary[field..][..4].copy_from_slice(&value.to_be_bytes());
    let (fields, checksum) = summary.split_last_chunk_mut().unwrap();
    *checksum = crc32c::of(fields).to_be_bytes();
    fs::write(disk.file(base, "kelpie"), summary).unwrap();
}

#[test]
fn a_summary_that_has_indexed_beyond_its_end_is_rebuilt() {
    let disk = Disk::with_segments_of(100);
    disk.filled(3).stop();
    set_in_summary(&disk, 0, INDEXED_POSITION, 1 << 20);
    let log = disk.open();
    log.fill(1);
    assert_holds(&log.view(), 0..4);
}

#[test]
fn an_index_that_does_not_rise_or_leaves_its_segment_is_not_believed() {
    for positions in [[2000, 1000, 3000], [1000, 2000, 9000_u32]] {
        let disk = Disk::with_segments_of(4);
        disk.filled(5).stop();
        let entries = (1_u32..).zip(positions).flat_map(|(offset, position)| [offset, position]);
        let index = Vec::from_iter(entries.flat_map(u32::to_be_bytes));
        fs::write(disk.file(0, "index"), &index).unwrap();
        set_in_summary(&disk, 0, OFFSET_INDEX_CHECKSUM, crc32c::of(&index));
        assert_holds(&disk.open().view(), 0..5);
    }
}
