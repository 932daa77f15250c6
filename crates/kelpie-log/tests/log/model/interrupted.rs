//! Turning a finished pass of compaction back into one that a crash interrupted.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use crate::fixture::{CLEANER_CHECKPOINT, Disk};

/// The files that compaction changes.
pub(super) struct Files {
    /// By the offset and the kind in their names.
    numbered: BTreeMap<(i64, &'static str), Vec<u8>>,
    checkpoint: (PathBuf, Vec<u8>),
}

impl Files {
    pub(super) fn of(disk: &Disk) -> Self {
        let of_kind =
            |kind| disk.offsets_of(kind).into_iter().map(move |offset| (offset, kind)).zip(disk.contents(kind));
        let numbered = ["log", "index", "timeindex", "txnindex", "kelpie", "snapshot"].into_iter().flat_map(of_kind);
        let path = disk.root().join(CLEANER_CHECKPOINT);
        let contents = fs::read(&path).unwrap_or(b"0\n0\n".into());
        Self { numbered: numbered.collect(), checkpoint: (path, contents) }
    }

    /// Takes the disk back to some step of some swap of the one pass that began with these files.
    pub(super) fn interrupt(mut self, disk: &Disk, random: &mut Rng) {
        let (mut after, bases) = (Self::of(disk).numbered, disk.offsets_of("log"));
        after.keys().for_each(|&(offset, kind)| fs::remove_file(disk.file(offset, kind)).unwrap());
        let number = random.usize(..bases.len());
        let (base, end) = (bases[number], bases.get(number + 1).copied().unwrap_or(i64::MAX));
        let old = self.numbered.keys().filter(|(offset, kind)| *kind == "log" && (base..end).contains(offset));
        let old: Vec<_> = old.map(|&(offset, _)| offset).collect();
        let new: Vec<_> = after.split_off(&(base, "")).into_iter().filter(|&((offset, _), _)| offset == base).collect();
        let mut files = after;
        files.append(&mut self.numbered.split_off(&(base, "")));

        // Step 0 writes the draft. Step 1 commits it, and the next ones each remove a segment. The last renames it.
        let step = if end == i64::MAX { 0 } else { random.usize(..old.len() + 3) };
        let removed = &old[..step.saturating_sub(1).min(old.len())];
        files.retain(|(offset, kind), _| {
            !(removed.contains(offset) || step > 0 && *kind == "snapshot" && *offset < end)
        });
        for ((_, kind), mut contents) in new.into_iter().filter(|&((_, kind), _)| kind != "snapshot") {
            let name = match kind {
                "log" if step == old.len() + 2 => "log".into(),
                "log" if step > 0 => "log.swap".into(),
                _ => {
                    contents.truncate(random.usize(..=contents.len()));
                    format!("{kind}.cleaned")
                }
            };
            fs::write(disk.file(base, &name), contents).unwrap();
        }
        files.into_iter().for_each(|((offset, kind), contents)| fs::write(disk.file(offset, kind), contents).unwrap());
        fs::write(self.checkpoint.0, self.checkpoint.1).unwrap();
    }
}
