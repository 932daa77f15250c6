//! Checking a directory without opening it.

use kelpie_log::{Audit, Survey};

use crate::fixture::{BATCH_BYTES, Disk, EPOCHS, cut, flip};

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
