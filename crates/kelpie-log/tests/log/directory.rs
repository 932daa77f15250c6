//! Which directories a node takes, and what it finds in them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kelpie_log::{DataDir, DirectoryError, StorageError};
use kelpie_wire::NodeId;

use crate::fixture::*;

fn open(paths: &[&Path], node: i32, cluster: Option<&str>) -> Result<Vec<Arc<DataDir>>, DirectoryError> {
    DataDir::open_all(&paths.iter().map(PathBuf::from).collect::<Vec<_>>(), NodeId(node), cluster, 0)
}

#[test]
fn a_directory_that_is_not_ours_is_refused_untouched() {
    for (file, contents, expected) in [
        ("thesis.tex", "", "is not a data directory"),
        ("meta.properties", "version=0\ncluster.id=a\nbroker.id=1\n", "uses ZooKeeper"),
        ("meta.properties", "kelpie.format=2\n", "needs a newer version"),
        ("meta.properties", "kelpie.format=1\n", "is damaged"),
    ] {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join(file), contents).unwrap();
        let refusal = open(&[root.path()], 1, None).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}

#[test]
fn directories_belong_to_one_node_of_one_cluster_and_are_distinct() {
    let root = tempfile::tempdir().unwrap();
    let [first, second, other, copy] = ["first", "second", "other", "copy"].map(|name| root.path().join(name));
    fs::create_dir_all(first.join("lost+found")).unwrap();
    open(&[&first], 1, Some("ours")).unwrap();
    open(&[&other], 1, Some("theirs")).unwrap();
    fs::create_dir(&copy).unwrap();
    fs::copy(first.join("meta.properties"), copy.join("meta.properties")).unwrap();

    assert_eq!(open(&[&second, &first], 1, None).unwrap()[0].cluster_id(), "ours");
    assert!(matches!(open(&[&first], 2, None), Err(DirectoryError::OtherNode { .. })));
    assert!(matches!(open(&[&first], 1, Some("theirs")), Err(DirectoryError::OtherCluster { .. })));
    assert!(matches!(open(&[&first, &other], 1, None), Err(DirectoryError::OtherCluster { .. })));
    assert!(matches!(open(&[&first, &first], 1, None), Err(DirectoryError::Duplicate(..))));
    assert!(matches!(open(&[&first, &copy], 1, None), Err(DirectoryError::Duplicate(..))));
}

#[test]
fn damaged_log_starts_stop_the_start() {
    let disk = Disk::with_segments_of(100);
    disk.filled(5).delete_records(2);
    cut(&disk.root().join("log-start-offset-checkpoint"), 8);
    assert!(matches!(open(&[disk.root()], 1, None), Err(DirectoryError::Damaged(_))));
}

#[test]
fn a_clean_stop_counts_for_one_start() {
    let disk = Disk::with_segments_of(100);
    disk.create().stop();
    assert_eq!(disk.open().directory().clean_stop_epoch(), Some(1));
    assert_eq!(disk.open().directory().clean_stop_epoch(), None);
}

#[test]
fn listing_finishes_deletions_and_passes_over_strays() {
    let disk = Disk::with_segments_of(100);
    let (directory, half_deleted) = (Arc::clone(disk.filled(1).directory()), disk.root().join("old-0.1f-delete"));
    fs::create_dir(&half_deleted).unwrap();
    assert_eq!(directory.partitions().unwrap(), [name()]);
    assert!(!half_deleted.exists());

    let stray = directory.set_aside(&name()).unwrap();
    assert_eq!(directory.partitions().unwrap(), []);
    assert!(stray.exists());
}

#[test]
fn only_a_folder_without_synced_records_may_lack_its_topic_id() {
    let disk = Disk::with_segments_of(100);
    let log = disk.create();
    assert_eq!(log.directory().topic_id(&name()).unwrap(), Some(TOPIC_ID));
    cut(&disk.folder().join("partition.metadata"), 0);
    assert_eq!(log.directory().topic_id(&name()).unwrap(), None);
    log.fill(1);
    assert_eq!(log.directory().topic_id(&name()).unwrap(), None);
    log.checkpoint().unwrap();
    assert!(matches!(log.directory().topic_id(&name()), Err(StorageError::Damaged { .. })));
}
