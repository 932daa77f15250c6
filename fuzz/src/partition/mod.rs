//! The files of a data directory. An input is a byte of choices, a byte that picks a file of a directory that the
//! product wrote, and what that file holds instead. The directory is then inspected, opened, read and written to.

mod checksums;
mod directory;

use std::sync::LazyLock;

use directory::{Files, Outcome};

use crate::Target;

/// A segment.
pub const SEGMENTS: Target = Target { check: |input| check(SEGMENT_KINDS, input), seeds: || seeds(SEGMENT_KINDS) };

/// An index, a summary or a producers' snapshot. Unless its checksum is put right, no answer may change.
pub const INDEXES: Target = Target { check: |input| check(INDEX_KINDS, input), seeds: || seeds(INDEX_KINDS) };

/// The epoch file, a checkpoint, or another of the small files of text.
pub const CHECKPOINTS: Target = Target { check: |input| check(TEXT_KINDS, input), seeds: || seeds(TEXT_KINDS) };

const SEGMENT_KINDS: &[&str] = &[".log"];
const INDEX_KINDS: &[&str] = &["index", ".kelpie", ".snapshot"];
const TEXT_KINDS: &[&str] = &["-checkpoint", ".properties", ".metadata", "_cleanshutdown"];

/// The choice to put checksums right, as if the product had written the file.
const FORGED: u8 = 1;
/// The choice to leave out the record of a clean stop.
const CRASHED: u8 = 2;
/// The choice to leave out the summaries, so that every segment is scanned.
const UNSUMMARIZED: u8 = 4;

static ORIGINAL: LazyLock<Files> = LazyLock::new(directory::write);
static EXPECTED: LazyLock<Outcome> = LazyLock::new(|| directory::exercise(&ORIGINAL).expect("we wrote it"));

fn names(kinds: &[&str]) -> Vec<&'static String> {
    ORIGINAL.keys().filter(|name| kinds.iter().any(|kind| name.ends_with(kind))).collect()
}

fn check(kinds: &[&str], input: &[u8]) -> Option<()> {
    let (&[choices, pick], contents) = input.split_first_chunk()?;
    let (names, mut files) = (names(kinds), ORIGINAL.clone());
    let name = names[usize::from(pick) % names.len()];
    files.retain(|name, _| choices & CRASHED == 0 || !name.ends_with("_cleanshutdown"));
    files.retain(|name, _| choices & UNSUMMARIZED == 0 || !name.ends_with(".kelpie"));
    files.insert(name.clone(), contents.to_vec());
    if choices & FORGED != 0 {
        checksums::forge(&mut files, name);
    }
    let outcome = directory::exercise(&files);
    // A mutation may put one whole file in the place of another, and its checksum comes along.
    let is_authentic = |(other, whole): (&String, &Vec<u8>)| other != name && whole == contents;
    if kinds == INDEX_KINDS && choices & FORGED == 0 && !ORIGINAL.iter().any(is_authentic) {
        assert_eq!(outcome.as_ref(), Some(&*EXPECTED), "damage to {name} was not mended");
    }
    outcome.map(drop)
}

fn seeds(kinds: &[&str]) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (name, pick) in names(kinds).into_iter().zip(0..) {
        let all_choices = [0, FORGED, FORGED | CRASHED | UNSUMMARIZED];
        seeds.extend(all_choices.map(|choices| [&[choices, pick], &ORIGINAL[name][..]].concat()));
    }
    seeds
}
