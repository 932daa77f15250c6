//! The manifests and the indexes in an object store.
//!
//! Their modules are compiled here by themselves, which spares the build the clients of every cloud.

#![expect(dead_code, reason = "only the reading side is used")]

#[path = "../../../crates/kelpie-tier/src/frame.rs"]
mod frame;
#[path = "../../../crates/kelpie-tier/src/index.rs"]
mod index;
#[path = "../../../crates/kelpie-tier/src/manifest.rs"]
mod manifest;

use std::time::Duration;

use index::Index;
use kelpie_log::Retention;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{Bytes, Message, Offset, Timestamp};
use manifest::{Entry, RemoteManifest, Run};

use crate::Target;

/// The fields of a manifest or of an index, to which a version and a checksum are added. One that opens must survive
/// being written again, and answer every lookup.
pub const TIER: Target = Target { check, seeds };

fn check(input: &[u8]) -> Option<()> {
    let mut contents = [&[0, 0], input].concat();
    contents.extend(kelpie_wire::crc32c::of(&contents).to_be_bytes());
    let contents = Bytes::from(contents);
    check_manifest(&contents).into_iter().chain(check_index(&contents)).last()
}

fn check_manifest(contents: &Bytes) -> Option<()> {
    let mut manifest: RemoteManifest = frame::open(contents).ok()?;
    assert_eq!(frame::open(&frame::seal(&manifest)).as_ref(), Ok(&manifest));
    for entry in &manifest.entries {
        manifest.entries_from(entry.base);
    }
    let retention = Retention { age: Some(Duration::from_secs(1)), bytes: Some(100) };
    let start = manifest.retained_start(retention, 10, Timestamp(5000));
    manifest.delete_before(start);
    assert!(manifest.start <= manifest.end());
    Some(())
}

fn check_index(contents: &Bytes) -> Option<()> {
    let index = frame::open(contents).and_then(Index::checked).ok()?;
    assert_eq!(frame::open::<Index>(&frame::seal(&index)).map(|it| it.to_bytes(0)), Ok(index.to_bytes(0)));
    let size = index.size() as usize;
    for (number, stretch) in index.stretches.iter().enumerate() {
        index.stretch_of(stretch.end);
        // A reader downloads the chunk, and cuts the stretch out of it.
        let chunk = index.chunk_of(number);
        let (outer, inner) = (index.bytes_of(&chunk), stretch.bytes());
        assert!(outer.start <= inner.start && inner.end <= outer.end && outer.end <= size);
        let downloaded = index.bytes_in_part(&chunk).len();
        assert_eq!(downloaded, index.stretches[chunk].iter().map(|it| it.size as usize).sum::<usize>());
    }
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let entry = |base, end| {
        let (base, end) = (Offset(base), Offset(end));
        Entry { base, end, size: 100, runs: vec![Run { base, end, ..Run::default() }], ..Entry::default() }
    };
    let manifest = RemoteManifest { number: 1, entries: vec![entry(0, 5), entry(5, 9)], ..RemoteManifest::default() };
    let (mut index, mut header) = (Index::default(), BatchBuilder::default().finish().header);
    for base in 1..4 {
        header.base_offset = Offset(base);
        index.push(&header, &vec![0; 1 << 20]);
    }
    vec![manifest.to_bytes(0), index.to_bytes(0)]
}
