//! A directory in which Kafka has run.

use std::fs;

use kelpie_log::{DataDir, DirectoryError};
use kelpie_wire::NodeId;

use crate::fixture::{BATCH_BYTES, Disk, cut};

fn after_kafka() -> Disk {
    let disk = Disk::with_segments_of(4);
    disk.filled(7).stop();
    for name in ["recovery-point-offset-checkpoint", "log-start-offset-checkpoint"] {
        fs::write(disk.root().join(name), "").unwrap();
    }
    disk
}

fn take_over(disk: &Disk) -> Result<(), DirectoryError> {
    let directory = DataDir::open_all(&[disk.root().to_owned()], NodeId(1), None, 4096)?.remove(0);
    Ok(directory.take_over(&directory.partitions()?)?)
}

#[test]
fn what_kafka_has_cut_is_not_taken_for_damage() {
    let disk = after_kafka();
    cut(&disk.file(4, "log"), BATCH_BYTES);
    fs::write(disk.file(0, "log.deleted"), "").unwrap();
    take_over(&disk).unwrap();
    assert!(!disk.folder().join("kelpie-epochs").exists(), "Kafka may have changed one bit of the epochs");
    assert_eq!(disk.open().offsets(), 0..5);
    assert!(!disk.file(0, "log.deleted").exists());

    take_over(&disk).unwrap();
    assert_eq!(disk.offsets_of("kelpie"), [0, 4], "it is done once");
}

#[test]
fn a_move_between_directories_must_be_finished_first() {
    let disk = after_kafka();
    fs::create_dir(disk.root().join("orders-1.0123-future")).unwrap();
    assert!(matches!(take_over(&disk), Err(DirectoryError::Moving(_))));
}

#[test]
fn an_empty_directory_beside_kafkas_is_not_formatted() {
    let (disk, unmounted) = (after_kafka(), tempfile::tempdir().unwrap());
    let opened = DataDir::open_all(&[disk.root().to_owned(), unmounted.path().to_owned()], NodeId(1), None, 4096);
    assert!(matches!(opened, Err(DirectoryError::Unformatted(_))));
}
