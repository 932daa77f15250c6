//! The block index, held against the records themselves.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use kelpie_log::blocks::{Query, Search};
use kelpie_log::{Backlog, View};
use kelpie_wire::batch::{Batch, BatchBuilder};
use kelpie_wire::messages::find_candidates::{Candidate, MAY_HAVE_SCHEMA, Sought};
use kelpie_wire::{Offset, Timestamp};

use crate::fixture::{Disk, PLAIN, TestLog, cut, flip};

const MINUTE: i64 = 60_000;

/// Eight records in 32 kB. Each has about its minute as its time, and a few are hours late.
fn batch(random: &mut Rng, minute: i64) -> Batch {
    let mut builder = BatchBuilder::default();
    for _ in 0..8 {
        let time = (1000 + minute - if random.u8(..20) == 0 { random.i64(0..600) } else { 0 }) * MINUTE;
        let key = random.u16(..2000).to_string();
        builder.push(Timestamp(time), Some(key.as_bytes()).filter(|_| random.u8(..) > 9), Some(&[0; 4000]));
    }
    builder.finish()
}

fn fill(log: &TestLog, random: &mut Rng, batches: i64) {
    (0..batches).for_each(|_| _ = log.put(batch(random, log.view().end().offset().0 / 8), PLAIN));
    log.commit(log.view().end().offset().0);
}

fn index(log: &TestLog) {
    while log.view().index_blocks(Offset(0), Backlog::Read).is_some() {}
}

fn minutes(minutes: Range<i64>) -> Sought {
    let [from, until] = [minutes.start, minutes.end].map(|minute| Timestamp((1000 + minute) * MINUTE));
    Sought { from, until, ..Sought::default() }
}

fn key(key: &str) -> Sought {
    Sought { keys: vec![key.to_owned().into()], ..minutes(-1000..1_000_000) }
}

/// Gives the candidates, and whether an index was missed.
fn search(view: &View, sought: &Sought, from: i64) -> (Vec<Candidate>, bool) {
    let mut search = Search::new(Arc::new(Query::new(sought, 0)), Offset(from)..view.high_watermark().offset());
    let is_missed = view.search_blocks(&mut search).is_some();
    assert!(search.rest().is_empty());
    (search.finish().0, is_missed)
}

fn share(view: &View, sought: &Sought) -> f64 {
    search(view, sought, 0).0.iter().map(|it| it.bytes as f64).sum::<f64>() / view.size() as f64
}

#[test]
fn no_record_is_missed_whatever_happens_to_the_log_or_its_indexes() {
    for seed in 0..12 {
        let (disk, random) = (Disk::with_segments_of(500), &mut Rng::with_seed(seed));
        let mut log = disk.replica();
        for _ in 0..12 {
            let batches = random.i64(0..20);
            fill(&log, random, batches);
            let (end, indexes) = (log.view().end().offset().0, disk.offsets_of("blocks"));
            match random.u8(..6) {
                0 => log.cut_at(random.i64(end / 2..=end)),
                1 => {
                    log.crash_after_sync();
                    log = disk.open_replica();
                }
                2 if !indexes.is_empty() => {
                    let [path, other] = [(); 2].map(|()| disk.file(*random.choice(&indexes).unwrap(), "blocks"));
                    let position = random.u64(..path.metadata().unwrap().len());
                    match random.u8(..4) {
                        0 => std::fs::remove_file(path).unwrap(),
                        1 => cut(&path, position + 1),
                        2 => std::fs::write(path, std::fs::read(other).unwrap()).unwrap(),
                        _ => flip(&path, position),
                    }
                }
                _ => index(&log),
            }
            // Other records take the places of those that were cut, before anything looks at the index.
            fill(&log, random, 6);
            let view = log.view();
            let records = Vec::from_iter(view.batches(Offset(0)).flat_map(|batch| batch.unwrap().records().unwrap()));
            for record in records.iter().step_by(7) {
                let minute = record.timestamp.0 / MINUTE - 1000;
                let by_key = record.key.as_deref().map(|own| key(str::from_utf8(own).unwrap()));
                for sought in by_key.into_iter().chain([minutes(minute..minute + 1)]) {
                    let (candidates, _) = search(&view, &sought, random.i64(0..=record.offset.0));
                    let holds = |it: &Candidate| (it.start_offset..it.end_offset).contains(&record.offset);
                    assert!(candidates.iter().any(holds), "seed {seed}: {} is not in {candidates:?}", record.offset);
                }
            }
        }
    }
}

#[test]
fn a_minute_or_a_key_takes_little_of_a_log_with_late_records() {
    let (disk, random) = (Disk::with_segments_of(4000), &mut Rng::with_seed(0));
    let log = disk.replica();
    fill(&log, random, 600);
    assert_eq!(share(&log.view(), &key("451")), 1.0);
    index(&log);
    assert!(share(&log.view(), &minutes(100..101)) < 0.05 && share(&log.view(), &key("451")) < 0.05);
    assert!(disk.contents("blocks").concat().len() < log.view().size() as usize / 50);

    flip(&disk.file(0, "blocks"), 5);
    assert!(search(&log.view(), &key("451"), 0).1, "the damage is noticed");
    index(&log);
    assert!(!search(&log.view(), &key("451"), 0).1 && share(&log.view(), &key("451")) < 0.05);
}

#[test]
fn a_key_that_may_have_a_schema_is_a_candidate_if_that_is_asked_for() {
    let disk = Disk::with_segments_of(4000);
    let log = disk.replica();
    let mut builder = BatchBuilder::default();
    builder.push(Timestamp(0), Some(b"\0\0\0\0\x01\x06451"), Some(&[0; 200_000]));
    log.put(builder.finish(), PLAIN);
    log.commit(1);
    index(&log);
    let shares =
        [0, MAY_HAVE_SCHEMA].map(|doubtful_traits| share(&log.view(), &Sought { doubtful_traits, ..key("451") }));
    assert_eq!(shares, [0.0, 1.0]);
}
