//! A full disk, a failed directory and a failing store: where each shows, and which probes it leaves alone.

use std::fs;
use std::path::Path;

use kelpie_client::StorageTrouble::{self, DirectoryOffline, DiskFull, StoreFailing};
use kelpie_client::{Client, Settings};
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{ErrorCode, Timestamp};
use tempfile::TempDir;

use crate::fixture::{TestNode, eventually, producing};

/// What `kelpie cluster` is told.
async fn troubles(node: &TestNode) -> Vec<StorageTrouble> {
    let address = node.connect().await.0.peer_addr().unwrap().to_string().parse().unwrap();
    let client = Client::new(vec![address], Settings::default());
    let (_, broker) = client.all_metadata().await.unwrap().brokers.pop_first().unwrap();
    client.storage_troubles(&broker).await.unwrap()
}

async fn probes(node: &TestNode) -> [u16; 2] {
    [node.get("/live").await.0, node.get("/health").await.0]
}

async fn of_directory(node: &TestNode, metric: &str, directory: &Path) -> Option<f64> {
    node.metric(&format!("kelpie_log_dir_{metric}{{directory={directory:?}}}")).await
}

#[tokio::test]
async fn a_full_disk_shows_and_fails_no_probe() {
    let node = TestNode::start(&[]).await;
    assert_eq!(troubles(&node).await, []);
    eventually(async || of_directory(&node, "full", node.directory()).await == Some(0.0)).await;
    node.connect().await.create("t", &[]).await;

    // No disk has room for this reserve.
    let node = node.restart_with(|settings| settings.log_dir_reserve_bytes = 1 << 60).await;
    let write = producing("t", BatchBuilder::default(), Timestamp(1), 1);
    assert_eq!(node.connect().await.produce(&write, 12).await, ErrorCode::KAFKA_STORAGE_ERROR);
    assert_eq!(of_directory(&node, "full", node.directory()).await, Some(1.0));
    assert_eq!(troubles(&node).await, [DiskFull(node.directory().to_str().unwrap().into())]);
    assert_eq!(probes(&node).await, [200, 200]);
}

#[tokio::test]
async fn a_directory_that_failed_before_the_start_shows_though_it_had_no_partition() {
    let root = TempDir::new().unwrap();
    let [good, bad] = ["good", "bad"].map(|name| root.path().join(name));
    fs::write(&bad, "").unwrap();
    let node = TestNode::start(&[("log.dirs", &format!("{},{}", good.display(), bad.display()))]).await;
    assert_eq!(of_directory(&node, "offline", &good).await, Some(0.0));
    assert_eq!(of_directory(&node, "offline", &bad).await, Some(1.0));
    assert_eq!(of_directory(&node, "usable_bytes", &bad).await, None);
    assert_eq!(troubles(&node).await, [DirectoryOffline(bad.to_str().unwrap().into())]);
    assert_eq!(probes(&node).await, [200, 503]);
}

#[tokio::test]
async fn a_store_that_fails_shows_until_it_is_back_and_fails_no_probe() {
    let store = TempDir::new().unwrap();
    let url = format!("file://{}", store.path().display());
    let node = TestNode::start(&[
        ("cluster.id", "c"),
        ("remote.log.storage.url", &url),
        ("remote.log.manager.task.interval.ms", "20"),
    ])
    .await;
    let (identity, is_failing) = (store.path().join("c/kelpie-store"), "kelpie_tier_store_failing");
    eventually(async || node.metric(is_failing).await == Some(0.0) && identity.is_file()).await;

    // A link to itself can be neither read nor found missing.
    let (folder, away) = (store.path().join("c"), store.path().join("away"));
    fs::rename(&folder, &away).unwrap();
    std::os::unix::fs::symlink(&folder, &folder).unwrap();
    eventually(async || node.metric(is_failing).await == Some(1.0)).await;
    assert!(matches!(troubles(&node).await[..], [StoreFailing(_)]));
    assert_eq!(probes(&node).await, [200, 200]);

    fs::remove_file(&folder).and_then(|()| fs::rename(&away, &folder)).unwrap();
    eventually(async || node.metric(is_failing).await == Some(0.0) && troubles(&node).await.is_empty()).await;
}
