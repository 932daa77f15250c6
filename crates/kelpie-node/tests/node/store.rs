//! The store may be the only copy, and outlives whatever happens to a node's disk.

use std::fs;
use std::path::{Path, PathBuf};

use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::messages::delete_topics::DeleteTopicsRequest;
use kelpie_wire::{ErrorCode, Offset, Timestamp};
use tempfile::TempDir;

use crate::fixture::{TestNode, eventually, producing};

const TIERED: [(&str, &str); 4] = [
    ("remote.storage.enable", "true"),
    ("local.retention.bytes", "1"),
    ("retention.ms", "-1"),
    ("internal.segment.bytes", "1500"),
];

fn url_of(store: &Path) -> String {
    format!("file://{}", store.display())
}

fn settings_for(url: &str) -> [(&str, &str); 3] {
    [("cluster.id", "c"), ("remote.log.storage.url", url), ("remote.log.manager.task.interval.ms", "20")]
}

async fn node_over(store: &Path) -> TestNode {
    TestNode::start(&settings_for(&url_of(store))).await
}

/// Appends records that take a segment each.
async fn append(node: &TestNode, topic: &str, count: usize) {
    for _ in 0..count {
        node.connect().await.append(topic, Timestamp(1), 1000).await;
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn segments_in(folder: &Path) -> usize {
    files(folder).iter().filter(|path| path.extension().is_some_and(|it| it == "log")).count()
}

/// Waits until the topic's one partition has only its active segment on disk.
async fn offloaded(node: &TestNode, topic: &str) {
    let folder = node.directory().join(format!("{topic}-0"));
    eventually(async || node.get("/health").await.0 == 200 && segments_in(&folder) == 1).await;
}

async fn check_readable(node: &TestNode, topic: &str, end: i64) {
    for offset in 0..end {
        eventually(async || {
            let answer = node.connect().await.fetch(topic, offset, 12).await;
            assert_ne!(answer.error_code, ErrorCode::OFFSET_OUT_OF_RANGE, "offset {offset}");
            answer.high_watermark == Some(Offset(end))
                && answer.records.and_then(kelpie_wire::Records::into_bytes).is_some_and(|bytes| !bytes.is_empty())
        })
        .await;
    }
}

fn copy_tree(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

/// Restarts the node with a copy of another directory in place of its own.
async fn restore(node: TestNode, backup: &Path) -> TestNode {
    let directory = node.directory().to_owned();
    node.restart("", |_| {
        fs::remove_dir_all(&directory).unwrap();
        copy_tree(backup, &directory);
    })
    .await
}

async fn back_up(node: TestNode, backup: &Path) -> TestNode {
    let directory = node.directory().to_owned();
    node.restart("", |_| copy_tree(&directory, backup)).await
}

#[tokio::test]
async fn a_start_from_an_older_backup_adopts_the_store_and_keeps_newer_topics() {
    for later_restarts in [0, 2] {
        let (store, backup) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let node = node_over(store.path()).await;
        node.connect().await.create("old", &TIERED).await;
        append(&node, "old", 2).await;
        let mut node = back_up(node, backup.path()).await;
        for _ in 0..later_restarts {
            node = node.restart("", drop).await;
        }
        node.connect().await.create("new", &TIERED).await;
        for topic in ["old", "new"] {
            append(&node, topic, 4).await;
            offloaded(&node, topic).await;
        }

        let node = restore(node, backup.path()).await;
        check_readable(&node, "old", 5).await;
        append(&node, "old", 2).await;
        offloaded(&node, "old").await;
        check_readable(&node, "old", 7).await;
        assert_eq!(segments_in(store.path()), 6 + 3);
    }
}

#[tokio::test]
async fn while_the_store_is_away_a_restart_takes_writes_and_a_backup_takes_none() {
    let (parent, backup) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (store, share) = (parent.path().join("mount"), parent.path().join("share"));
    let node = node_over(&store).await;
    node.connect().await.create("t", &TIERED).await;
    append(&node, "t", 2).await;
    offloaded(&node, "t").await;
    let node = back_up(node, backup.path()).await;
    append(&node, "t", 4).await;
    offloaded(&node, "t").await;

    let mut node = node.restart("", |_| fs::rename(&store, &share).unwrap()).await;
    append(&node, "t", 1).await;

    node = restore(node, backup.path()).await;
    // A restart does not make it forget.
    node = node.restart("", drop).await;
    eventually(async || node.metric("kelpie_tier_held_up_partitions").await == Some(1.0)).await;
    let write = producing("t", BatchBuilder::default(), Timestamp(1), 1);
    assert_eq!(node.connect().await.produce(&write, 12).await, ErrorCode::NOT_LEADER_OR_FOLLOWER);

    fs::rename(&share, &store).unwrap();
    check_readable(&node, "t", 5).await;
    append(&node, "t", 2).await;
    offloaded(&node, "t").await;
    node = node.restart("", |_| fs::rename(&store, &share).unwrap()).await;
    append(&node, "t", 1).await;
}

#[tokio::test]
async fn only_the_record_of_its_deletion_takes_a_topic_out_of_the_store() {
    let (store, volume, empty) = (TempDir::new().unwrap(), TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut node = node_over(store.path()).await;
    node.connect().await.create("kept", &TIERED).await;
    append(&node, "kept", 4).await;
    offloaded(&node, "kept").await;
    node = restore(back_up(node, volume.path()).await, empty.path()).await;

    // The search that removes this topic has seen the other too.
    node.connect().await.create("doomed", &TIERED).await;
    append(&node, "doomed", 9).await;
    offloaded(&node, "doomed").await;
    let deletion = DeleteTopicsRequest { topic_names: vec!["doomed".into()], ..Default::default() };
    assert_eq!(node.connect().await.call(&deletion, 5).await.responses[0].error_code, ErrorCode::NONE);
    eventually(async || node.get("/health").await.0 == 200 && segments_in(store.path()) <= 3).await;

    check_readable(&restore(node, volume.path()).await, "kept", 4).await;
}

#[tokio::test]
async fn the_cluster_remembers_its_store_and_finishes_a_deletion_when_that_is_back() {
    let parent = TempDir::new().unwrap();
    let (store, share) = (parent.path().join("mount"), parent.path().join("share"));
    let node = node_over(&store).await;
    node.connect().await.create("doomed", &TIERED).await;
    append(&node, "doomed", 9).await;
    offloaded(&node, "doomed").await;
    fs::rename(&store, &share).unwrap();
    let deletion = DeleteTopicsRequest { topic_names: vec!["doomed".into()], ..Default::default() };
    node.connect().await.call(&deletion, 5).await;

    // No log is left that knows of the store.
    let node = node.restart("", drop).await;
    node.connect().await.create("t", &TIERED).await;
    append(&node, "t", 3).await;
    for metric in ["kelpie_tier_wrong_store", "kelpie_tier_held_up_partitions"] {
        eventually(async || node.metric(metric).await == Some(1.0)).await;
    }
    assert_eq!((files(&store).len(), segments_in(&node.directory().join("t-0"))), (0, 3));

    fs::rename(&share, &store).unwrap();
    offloaded(&node, "t").await;
    eventually(async || node.metric("kelpie_tier_wrong_store").await == Some(0.0) && segments_in(&store) == 2).await;
    check_readable(&node, "t", 3).await;
}

/// `tests/stored` is from the release before stores had ids. Two of its topic's three records are in the store alone.
#[tokio::test]
async fn a_store_from_before_ids_opens_whole_once_it_is_mounted() {
    let (stored, store) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"), TempDir::new().unwrap());
    let node =
        TestNode::start_with(&settings_for(&url_of(store.path())), |own| copy_tree(&stored.join("data"), own)).await;
    eventually(async || node.metric("kelpie_tier_wrong_store").await == Some(1.0)).await;

    let share = TempDir::new().unwrap();
    copy_tree(&stored.join("store"), share.path());
    fs::rename(share.path().join("c"), store.path().join("c")).unwrap();
    append(&node, "old", 2).await;
    offloaded(&node, "old").await;
    check_readable(&node, "old", 5).await;
}
