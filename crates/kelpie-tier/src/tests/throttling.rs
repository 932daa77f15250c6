//! A store that answers 503 for a while costs an upload time, and none of its work.

use std::time::Duration;

use fastrand::Rng;
use kelpie_wire::Offset;
use tokio::time::{Instant, timeout};

use super::fixture::*;
use super::weather::Forecast;
use crate::retry::UPLOAD_RETRY_TIMEOUT;

/// A leader whose next round uploads a segment of two parts.
async fn about_to_upload(store: &tempfile::TempDir) -> Replica {
    let mut replica = Replica::new(store);
    replica.settle().await.unwrap();
    replica.config.segment_bytes = 40_000;
    replica.fill(37);
    replica.config = CONFIG;
    replica.fill(1);
    replica
}

#[tokio::test(start_paused = true)]
async fn no_object_is_written_twice_whichever_request_is_throttled() {
    let mut unthrottled_bytes = None;
    // The store's id, two parts, the index, the producers, the id again, and the manifest.
    for after in [usize::MAX, 0, 1, 2, 3, 4, 5, 6] {
        let store = scratch();
        let mut replica = about_to_upload(&store).await;
        replica.weather(Forecast::Throttling { after, requests: 12 });
        replica.settle().await.unwrap();
        let bytes = replica.archive.tier.counts().written_bytes;
        assert_eq!(bytes, *unthrottled_bytes.get_or_insert(bytes), "after {after} requests");
        assert_eq!((replica.starts(), replica.archive.is_held_up()), ([0, 37], false));
        replica.check(&mut Rng::with_seed(0)).await;
        replica.check_nothing_leaks();
    }
}

#[tokio::test(start_paused = true)]
async fn an_upload_backs_off_shows_that_it_is_held_up_and_gives_up_in_the_end() {
    let store = scratch();
    let mut replica = about_to_upload(&store).await;
    replica.weather(Forecast::Throttling { after: 2, requests: usize::MAX });
    let (archive, start) = (replica.archive.clone(), Instant::now());
    let mut round = std::pin::pin!(replica.settle());
    assert!(timeout(Duration::from_secs(1), &mut round).await.is_err() && archive.is_held_up());
    assert!(round.await.is_err() && start.elapsed() >= UPLOAD_RETRY_TIMEOUT);
    assert!(archive.tier.counts().failures < 60);
}

#[tokio::test(start_paused = true)]
async fn neither_a_reader_nor_a_new_leader_waits_for_a_throttling_store() {
    let store = scratch();
    let mut replica = about_to_upload(&store).await;
    replica.settle().await.unwrap();
    let start = Instant::now();
    replica.weather(Forecast::Throttling { after: 0, requests: usize::MAX });
    assert!(replica.replay(Offset(0), 1).await.is_err());
    let mut replica = replica.crash();
    replica.weather(Forecast::Throttling { after: 0, requests: usize::MAX });
    assert!(replica.settle().await.is_err() && start.elapsed() < Duration::from_secs(1));
}
