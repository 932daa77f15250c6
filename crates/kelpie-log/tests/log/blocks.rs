//! The block index, held against the records themselves.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use kelpie_log::blocks::{Digest, Notes, Query, Search};
use kelpie_log::{Backlog, Log, View};
use kelpie_wire::batch::{self, Batch, BatchBuilder, Codec, Header, ProducerStamp, Rules};
use kelpie_wire::messages::find_candidates::{Candidate, MAY_HAVE_SCHEMA, Sought};
use kelpie_wire::{Offset, ProducerId, Timestamp};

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

/// Appends as a leader does.
fn produce(log: &TestLog, notes: &Arc<Notes>, sent: &Batch, append_time: Option<Timestamp>) {
    let rules = Rules {
        max_batch_bytes: usize::MAX,
        max_record_bytes: usize::MAX,
        compression: None,
        append_time,
        timestamps: Timestamp(0)..=Timestamp(i64::MAX),
        keys_required: false,
        zstd_allowed: true,
    };
    let (before, mut digest) = (log.view(), Digest::default());
    let batch = batch::validate_observed(sent.to_vec().into(), &rules, &mut digest).unwrap();
    let header = Header { leader_epoch: PLAIN.leader_epoch, ..batch.header };
    before.note_append(notes, Header { base_offset: log.put(batch, PLAIN).base_offset, ..header }, digest);
    log.commit(log.view().end().offset().0);
}

/// Most batches are noted, and a few of those are stamped.
fn fill(log: &TestLog, notes: &Arc<Notes>, random: &mut Rng, batches: i64) {
    for _ in 0..batches {
        let batch = batch(random, log.view().end().offset().0 / 8);
        match random.u8(..20) {
            0 => _ = log.put(batch, PLAIN),
            1 => produce(log, notes, &batch, Some(Timestamp(MINUTE))),
            _ => produce(log, notes, &batch, None),
        }
    }
    log.commit(log.view().end().offset().0);
}

fn index(log: &Log, notes: &Notes) {
    while log.view().index_blocks(Offset(0), notes, Backlog::Read).is_some() {}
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
        let (mut log, notes) = (disk.replica(), &Arc::default());
        for _ in 0..12 {
            let batches = random.i64(0..20);
            fill(&log, notes, random, batches);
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
                _ => index(&log, notes),
            }
            // Other records take the places of those that were cut, before anything looks at the index.
            fill(&log, notes, random, 6);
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
    let (log, notes) = (disk.replica(), &Arc::default());
    fill(&log, notes, random, 600);
    assert_eq!(share(&log.view(), &key("451")), 1.0);
    index(&log, notes);
    assert!(share(&log.view(), &minutes(100..101)) < 0.05 && share(&log.view(), &key("451")) < 0.05);
    assert!(disk.contents("blocks").concat().len() < log.view().size() as usize / 50);

    flip(&disk.file(0, "blocks"), 5);
    assert!(search(&log.view(), &key("451"), 0).1, "the damage is noticed");
    index(&log, notes);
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
    index(&log, &Notes::default());
    let shares =
        [0, MAY_HAVE_SCHEMA].map(|doubtful_traits| share(&log.view(), &Sought { doubtful_traits, ..key("451") }));
    assert_eq!(shares, [0.0, 1.0]);
}

#[test]
fn notes_make_the_index_that_reading_makes_and_nothing_is_read_for_it() {
    for codec in Codec::ALL {
        let (disks, random) = ([(); 2].map(|()| Disk::with_segments_of(4000)), &mut Rng::with_seed(1));
        let ([noted, read], notes) = (disks.each_ref().map(Disk::replica), &Arc::default());
        for minute in 0..6 {
            let mut builder = BatchBuilder::default();
            for _ in 0..30 {
                // Some keys straddle the decompressor's buffers.
                let key = Vec::from_iter((0..random.usize(..6000)).map(|_| random.u8(..)));
                builder.push(Timestamp(minute * MINUTE + random.i64(0..9000)), Some(&key), None);
            }
            let (batch, append_time) = (builder.finish_compressed(codec.into()), (minute == 2).then_some(Timestamp(7)));
            produce(&noted, notes, &batch, append_time);
            produce(&read, &Arc::default(), &batch, append_time);
        }
        flip(&disks[0].file(0, "log"), 100);
        index(&noted, notes);
        index(&read, &Notes::default());
        assert_eq!(disks[0].contents("blocks"), disks[1].contents("blocks"), "{codec:?}");
        assert_eq!(share(&noted.view(), &minutes(5000..5001)), 0.0);
        assert!(share(&noted.view(), &key("451")) < 0.2);
    }
}

#[test]
fn a_retry_with_other_records_does_not_hide_the_first() {
    let disk = Disk::with_segments_of(4000);
    let (log, notes) = (disk.replica(), &Arc::default());
    for key in ["first", "other"] {
        let producer = ProducerStamp { id: ProducerId(1), epoch: 0, base_sequence: 0 };
        let mut builder = BatchBuilder::new(Default::default(), producer);
        builder.push(Timestamp(0), Some(key.as_bytes()), Some(&[0; 200_000]));
        produce(&log, notes, &builder.finish(), None);
    }
    index(&log, notes);
    assert_eq!(["first", "other"].map(|name| share(&log.view(), &key(name))), [1.0, 0.0]);
}

#[test]
fn notes_that_outgrow_their_budget_are_dropped_and_their_batches_read() {
    let mut disk = Disk::with_segments_of(4000);
    disk.limits.index_bytes = 8000;
    let (log, notes, random) = (disk.replica(), &Arc::default(), &mut Rng::with_seed(0));
    (0..100).for_each(|minute| produce(&log, notes, &batch(random, minute), None));
    flip(&disk.file(0, "log"), 100);
    index(&log, notes);
    assert_eq!(share(&log.view(), &key("none")), 1.0, "the first batch had to be read");
    flip(&disk.file(0, "log"), 100);
    index(&log, notes);
    assert!(share(&log.view(), &key("none")) < 0.1);
}
