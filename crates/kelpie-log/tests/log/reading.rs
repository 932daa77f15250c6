//! Where a fetch's bytes come from.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use kelpie_log::{Append, Cursor, Io, Limit, Loaded};
use kelpie_wire::Offset;

use crate::fixture::*;

#[test]
fn readers_share_a_batch_in_the_tail_without_touching_the_file() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(2);
    log.put(batch(2), Append { keep_in_tail: true, ..PLAIN });
    cut(&disk.file(0, "log"), 0);
    let [first, second] = [(); 2].map(|()| {
        let (view, cursor) = (log.view(), &mut Cursor::default());
        let place = view.locate(Offset(2), view.end(), cursor, Io::CachedOnly).unwrap();
        view.load(place, EVERYTHING, cursor, Io::CachedOnly).unwrap().into_bytes().unwrap()
    });
    assert_eq!((first.as_ptr(), first.len() as u64), (second.as_ptr(), BATCH_BYTES));
}

#[test]
fn only_large_ranges_below_the_high_watermark_stay_in_the_file() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(50);
    log.put(batch(50), SYNCED);
    let is_in_file = |offset, max_bytes| {
        let limit = Limit { max_bytes, at_least_one: false };
        matches!(fetch(&log.view(), offset, limit, &mut Cursor::default()), Loaded::File(_))
    };
    assert!(is_in_file(0, 50_000));
    assert!(!is_in_file(0, 51_000), "it ends above the high watermark");
    assert!(!is_in_file(0, 10_000), "it is small");
    log.sync_through(Offset(51)).unwrap();
    assert!(is_in_file(0, 51_000));
}

#[test]
fn a_file_range_is_sent_in_slices_even_after_its_partition_is_deleted() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(50);
    let expected = disk.contents("log").remove(0).split_off(3000);
    let Loaded::File(mut range) = fetch(&log.view(), 3, EVERYTHING, &mut Cursor::default()) else { panic!("copied") };
    log.delete().unwrap();

    let ((sender, mut receiver), mut received) = (UnixStream::pair().unwrap(), Vec::new());
    while !range.is_empty() {
        let slice = range.prefix(4000);
        let sent =
            slice.if_warm().unwrap_or_else(|| slice.warm().unwrap()).send_after(&mut &[][..], sender.as_fd()).unwrap();
        (&mut receiver).take(sent as u64).read_to_end(&mut received).unwrap();
        range.advance(sent);
    }
    assert!(received == expected);
}
