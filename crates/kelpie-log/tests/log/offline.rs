//! Checking and repairing a directory without opening it.

use kelpie_log::{Audit, CacheLimits, Caches, DataDir, Log, Repair, Survey};
use kelpie_wire::{NodeId, Offset};

use crate::fixture::{BATCH_BYTES, Disk, EPOCHS, NOW, PLAIN, TOPIC_ID, batch, cut, flip, name};

fn audit(disk: &Disk) -> Audit {
    let survey = Survey::of(disk.root()).unwrap();
    survey.audit(&survey.partitions[0])
}

fn stopped() -> Disk {
    let disk = Disk::with_segments_of(4);
    let log = disk.filled(10);
    log.delete_records(2);
    log.stop();
    disk
}

#[test]
fn a_sound_log_is_counted_and_has_no_faults() {
    let Audit { segments, bytes, start, end, faults, .. } = audit(&stopped());
    assert_eq!((segments, bytes, start.0, end.0), (3, 10 * BATCH_BYTES, 2, 10));
    assert!(faults.is_empty(), "{faults:?}");
}

#[test]
fn a_flipped_bit_is_blamed_on_its_file_and_is_fatal_only_where_a_start_would_fail() {
    for (offset, kind) in
        [(4, "log"), (8, "log"), (4, "index"), (4, "timeindex"), (4, "kelpie"), (8, "snapshot"), (0, EPOCHS)]
    {
        let disk = stopped();
        let path = if kind == EPOCHS { disk.folder().join(EPOCHS) } else { disk.file(offset, kind) };
        flip(&path, path.metadata().unwrap().len() - 1);
        let [fault] = &audit(&disk).faults[..] else { panic!("{kind}: {:?}", audit(&disk).faults) };
        assert!(fault.text.contains(path.to_str().unwrap()), "{fault:?}");
        assert_eq!(fault.is_fatal, kind == "log", "{fault:?}");
    }
}

#[test]
fn a_torn_end_is_mendable_after_a_crash() {
    let disk = Disk::with_segments_of(4);
    disk.filled(6).crash();
    cut(&disk.file(4, "log"), BATCH_BYTES + 100);
    let Audit { end, faults, .. } = audit(&disk);
    assert!(matches!(&faults[..], [fault] if !fault.is_fatal), "{faults:?}");
    assert_eq!(disk.open().offsets().end, end.0);
}

#[test]
fn after_a_crash_an_audit_and_a_repair_agree_with_a_start() {
    type Harm = fn(&std::path::Path);
    // The last segment has the offsets from 6 to 10, of which 9 and 10 were not synced.
    let cases: [(Harm, _, _); 7] = [
        (|path| flip(path, 3 * BATCH_BYTES + 500), None, 9),
        (|path| cut(path, 3 * BATCH_BYTES), None, 9),
        (|path| flip(path, 500), Some(6..7), 11),
        (|path| flip(path, 2 * BATCH_BYTES + 500), Some(8..9), 11),
        (|path| cut(path, 2 * BATCH_BYTES + 500), Some(8..9), 9),
        (|path| cut(path, BATCH_BYTES), Some(7..9), 9),
        (|path| std::fs::remove_file(path).unwrap(), Some(6..9), 9),
    ];
    for (harm, lost, end) in cases {
        let disk = Disk::with_segments_of(6);
        let log = disk.filled(9);
        log.sync_through(Offset(9)).unwrap();
        log.fill(2);
        log.crash();
        harm(&disk.file(6, "log"));

        assert_eq!(audit(&disk).faults.iter().any(|fault| fault.is_fatal), lost.is_some(), "{lost:?}");
        assert!(lost.is_none() || disk.refusal().is_damage());
        let repair = Repair::plan(disk.root(), &name()).unwrap();
        let offsets: Vec<_> = repair.losses.iter().map(|loss| loss.offsets.start.0..loss.offsets.end.0).collect();
        assert_eq!(offsets, Vec::from_iter(lost));
        repair.execute().unwrap();
        assert!(!audit(&disk).faults.iter().any(|fault| fault.is_fatal));
        assert_eq!(disk.open().offsets(), 0..end);
    }
}

#[test]
fn a_repair_loses_what_it_says_and_no_offset_is_used_again() {
    const OFFSET: u64 = 6;
    const LENGTH: u64 = 9;
    type Harm = fn(&std::path::Path);
    let cases: [(i64, Harm, _); 9] = [
        (4, |path| [500, BATCH_BYTES + 500].into_iter().for_each(|position| flip(path, position)), 4..6),
        (4, |path| flip(path, BATCH_BYTES + OFFSET), 5..6),
        (4, |path| flip(path, 3 * BATCH_BYTES + OFFSET), 7..8),
        (8, |path| flip(path, BATCH_BYTES + OFFSET), 9..10),
        (4, |path| flip(path, BATCH_BYTES + 500), 5..6),
        (4, |path| flip(path, BATCH_BYTES + LENGTH), 5..8),
        (4, |path| cut(path, 2 * BATCH_BYTES), 6..8),
        (8, |path| flip(path, BATCH_BYTES + 500), 9..10),
        (8, |path| cut(path, 0), 8..10),
    ];
    for (base, harm, lost) in cases {
        let disk = stopped();
        harm(&disk.file(base, "log"));
        let (name, before) = (Survey::of(disk.root()).unwrap().partitions.remove(0), disk.contents("log"));
        let repair = Repair::plan(disk.root(), &name).unwrap();
        let offsets: Vec<_> = repair.losses.iter().map(|loss| loss.offsets.start.0..loss.offsets.end.0).collect();
        assert_eq!(offsets, std::slice::from_ref(&lost));
        assert!(disk.contents("log") == before);

        repair.execute().unwrap();
        let Audit { bytes, faults, .. } = audit(&disk);
        assert!(faults.is_empty(), "{faults:?}");
        assert_eq!(bytes, (10 - lost.clone().count() as u64) * BATCH_BYTES);
        let log = disk.open();
        assert_eq!((log.offsets(), log.repaired_before()), (2..10, Some(Offset(lost.end))));
    }
    assert_eq!(stopped().open().repaired_before(), None);
}

#[test]
fn a_power_cut_at_any_step_of_a_repair_leaves_a_log_that_a_second_repair_mends() {
    let (disk, config) = (kelpie_blackout::Disk::empty(), Disk::with_segments_of(4).config);
    let directory = DataDir::open_all(&[disk.path().to_owned()], NodeId(1), None, 0).unwrap().remove(0);
    let caches = Caches::new(CacheLimits { open_files: 10, index_bytes: 1 << 20, tail_bytes: 0 });
    let log = Log::create(&directory, name(), TOPIC_ID, &caches, NOW).unwrap();
    (0..6).for_each(|time| assert!(log.append(batch(time), PLAIN, &config).is_ok()));
    log.close(&config).unwrap();
    assert!(disk.flip_bit(directory.folder(&name()).join(format!("{:020}.log", 0)), 8 * (BATCH_BYTES + 500)));
    disk.cut_power();
    disk.restart();
    let audit = |disk: &kelpie_blackout::Disk| Survey::of(disk.path()).unwrap().audit(&name());
    assert!(audit(&disk).faults.iter().any(|fault| fault.is_fatal));

    disk.moments();
    Repair::plan(disk.path(), &name()).unwrap().execute().unwrap();
    let ((mut moments, last), mut random) = (disk.moments(), fastrand::Rng::with_seed(1));
    moments.push(last);
    for moment in moments.iter().flat_map(|moment| [moment; 10]) {
        let moment = moment.cut_power(&mut random);
        let left = kelpie_blackout::Disk::unwatched(&moment);
        Repair::plan(left.path(), &name()).unwrap().execute().unwrap();
        let Audit { bytes, end, faults, .. } = audit(&left);
        assert!(!faults.iter().any(|fault| fault.is_fatal), "{faults:?}, with {moment}");
        assert_eq!((bytes, end), (5 * BATCH_BYTES, Offset(6)), "{moment}");
    }
}

#[test]
fn a_log_whose_end_was_given_up_gets_a_batch_that_followers_can_reach() {
    let disk = stopped();
    flip(&disk.file(8, "log"), BATCH_BYTES + 500);
    Repair::plan(disk.root(), &name()).unwrap().execute().unwrap();
    let log = disk.open();
    let mark = || log.mark_end_after_gap(PLAIN.leader_epoch, &disk.config, NOW).unwrap();
    assert_eq!([mark(), mark()], [true, false]);
    let view = log.view();
    assert_eq!(view.batches(Offset(9)).next().unwrap().unwrap().header.next_offset(), view.end().offset());
}
