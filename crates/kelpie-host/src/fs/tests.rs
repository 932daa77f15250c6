//! Real files. The simulated ones are tested with `kelpie-blackout`.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::*;

fn numbered_file() -> (File, Vec<u8>) {
    let (file, contents) =
        (File(file::Handle::Real(tempfile::tempfile().unwrap())), (0..20_000_u32).map(|n| n as u8).collect::<Vec<_>>());
    file.write_parts_at([&contents[..61], &contents[61..]], 0).unwrap();
    (file, contents)
}

#[test]
fn a_cached_read_gives_the_whole_range_or_nothing() {
    let ((file, contents), mut buffer) = (numbered_file(), vec![9; 3]);
    assert_eq!(file.read_cached(5..10_000, &mut buffer), file.is_cached(5..10_000));
    assert!(!file.read_cached(19_000..20_001, &mut buffer), "past the end");
    file.read_blocking(5..10_000, &mut buffer).unwrap();
    assert_eq!(buffer, contents[5..10_000]);
}

#[test]
fn an_evicted_range_can_be_paged_in_and_sent() {
    let (file, contents) = numbered_file();
    file.sync_all().unwrap();
    file.evict(0..20_000);
    let mut outgoing = Outgoing::blocking(Arc::new(file), 100..15_000).unwrap();
    let (sender, mut receiver) = UnixStream::pair().unwrap();
    let mut received = vec![0; outgoing.send(sender.as_fd()).unwrap()];
    receiver.read_exact(&mut received).unwrap();
    assert_eq!(received, contents[100..100 + received.len()]);
}
