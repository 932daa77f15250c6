//! A place that is not the cluster's store gets nothing, and costs no segment.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use kelpie_log::Retention;

use super::fixture::*;
use crate::{Expected, TierError};

const ID: &str = "c/kelpie-store";

/// Leaves the mount point empty, until the function that it gives is called.
fn unmount(store: &Path) -> impl FnOnce() {
    let elsewhere = scratch();
    fs::rename(store.join("c"), elsewhere.path().join("c")).unwrap();
    move || {
        let _ = fs::remove_dir_all(store.join("c"));
        fs::rename(elsewhere.path().join("c"), store.join("c")).unwrap();
    }
}

#[tokio::test]
async fn an_empty_mount_point_or_another_clusters_store_is_left_alone() {
    for (is_foreign, restarts) in [(false, false), (false, true), (true, false), (true, true)] {
        let store = scratch();
        let mut replica = Replica::new(&store);
        replica.params.local_retention = Some(Retention::default());
        replica.fill(5);
        replica.settle().await.unwrap();
        let (id, mount) = (replica.archive.tier.identify().await.unwrap(), unmount(store.path()));
        if is_foreign {
            Replica::new(&store).archive.tier.identify().await.unwrap();
        }
        if restarts {
            replica = replica.crash();
            replica.archive.tier.expect(Expected::Id(id));
        }
        replica.fill(4);
        for retention in [Retention::default(), KEEP_LITTLE] {
            replica.params.local_retention = Some(retention);
            assert!(matches!(replica.settle().await, Err(TierError::WrongStore { expected, .. }) if expected == id));
        }
        assert!(matches!(replica.manager.follow(replica.params).await, Err(TierError::WrongStore { .. })));
        assert_eq!((replica.starts(), replica.files().len(), store.path().join(ID).exists()), ([0, 0], 0, is_foreign));

        mount();
        replica.settle().await.unwrap();
        assert_eq!(replica.starts(), [0, 8]);
        replica.check(&mut Rng::with_seed(0)).await;
    }
}

#[tokio::test]
async fn a_store_from_before_ids_is_given_one_but_its_mount_point_is_not() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(5);
    replica.settle().await.unwrap();
    fs::remove_file(store.path().join(ID)).unwrap();
    let (mut replica, mount) = (replica.crash(), unmount(store.path()));
    replica.archive.tier.expect(Expected::Used);
    assert!(matches!(replica.settle().await, Err(TierError::WrongStore { found: None, .. })));

    mount();
    replica.settle().await.unwrap();
    assert!(store.path().join(ID).exists());
    replica.check(&mut Rng::with_seed(0)).await;
}

#[tokio::test]
async fn brokers_that_begin_at_once_agree_on_one_id() {
    let store = scratch();
    let replicas = [(); 4].map(|()| Replica::new(&store));
    let ids = futures_util::future::try_join_all(replicas.iter().map(|it| it.archive.tier.identify())).await.unwrap();
    assert!(ids.iter().all(|&id| id == ids[0]), "{ids:?}");
}

#[tokio::test]
async fn the_error_says_how_to_have_a_new_store_take_the_old_ones_place() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    let id = replica.archive.tier.identify().await.unwrap();
    replica.fill(3);
    for harm in [|path| fs::write(path, "garbage"), |path| fs::remove_file(path)] {
        harm(store.path().join(ID)).unwrap();
        let error = replica.settle().await.unwrap_err().to_string();
        assert!(error.contains(ID) && error.contains(&id.to_string()), "{error}");
    }
    fs::write(store.path().join(ID), format!("{id}\n")).unwrap();
    replica.settle().await.unwrap();
    assert_eq!(replica.starts(), [0, 2]);
}
