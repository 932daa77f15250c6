//! What reads cost. The clock is paused, so only the store's delays make time pass.

use std::time::Duration;

use futures_util::future::join_all;
use kelpie_wire::Offset;
use tempfile::TempDir;
use tokio::time::Instant;

use super::fixture::*;
use super::weather::Forecast;

const DELAY: Duration = Duration::from_millis(30);
const BATCHES: usize = 1000;

/// With four times as much as its cache holds, and none of it there.
async fn slow_replica(store: &TempDir) -> Replica {
    let mut replica = Replica::new(store);
    replica.config.segment_bytes = 50_000;
    replica.fill(BATCHES);
    replica.settle().await.unwrap();
    replica.weather(Forecast::Slow(DELAY));
    replica
}

impl Replica {
    fn reads(&self) -> u64 {
        self.archive.tier.counts().reads
    }
}

#[tokio::test(start_paused = true)]
async fn a_cold_lookup_takes_two_reads_and_one_past_the_end_takes_none() {
    let store = scratch();
    let replica = slow_replica(&store).await;
    for (time, offset, reads) in [(500, Some(500), 2), (500, Some(500), 0), (501, Some(501), 1), (5000, None, 0)] {
        let (before, began) = (replica.reads(), Instant::now());
        assert_eq!(replica.find_time(time).await.unwrap().map(|found| found.offset.0), offset);
        assert_eq!((replica.reads() - before, began.elapsed()), (reads, DELAY * reads as u32), "time {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn readers_of_one_place_share_its_download_which_outlives_them() {
    let store = scratch();
    let replica = slow_replica(&store).await;
    let before = replica.reads();
    assert!(join_all((0..10).map(|_| replica.find_time(7))).await.iter().all(Result::is_ok));
    assert_eq!(replica.reads() - before, 2);

    let impatient = || replica.archive.read(Offset(300)..Offset(400)).is_ok();
    for expected in [false, false, true] {
        assert_eq!(impatient(), expected);
        tokio::time::sleep(2 * DELAY).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_is_downloaded_ahead_once_and_within_the_cache() {
    let store = scratch();
    let replica = slow_replica(&store).await;
    let (before, began) = (replica.archive.tier.counts(), Instant::now());
    assert_eq!(replica.replay(Offset(0), 4000).await.unwrap().len(), BATCHES);
    let after = replica.archive.tier.counts();
    assert!(began.elapsed() < DELAY * (after.reads - before.reads) as u32 / 4, "{:?}, {after:?}", began.elapsed());
    assert!(after.read_bytes < after.written_bytes && after.cache_bytes <= 256 << 10, "{after:?}");
}

#[tokio::test(start_paused = true)]
async fn more_readers_than_the_cache_has_room_for_all_get_through() {
    let store = scratch();
    let replica = slow_replica(&store).await;
    let replays = (0..40).map(|reader| replica.replay(Offset(25 * reader), 1 << 20));
    for (reader, batches) in join_all(replays).await.into_iter().enumerate() {
        assert_eq!(batches.unwrap().len(), BATCHES - 25 * reader);
    }
    assert!(replica.archive.tier.counts().cache_bytes <= 256 << 10);
}

#[tokio::test(start_paused = true)]
async fn uploads_and_downloads_keep_to_their_rates() {
    const RATE: u64 = 10_000;
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.archive.tier.set_limits(1, Some(RATE), Some(RATE));
    replica.config.segment_bytes = 50_000;
    replica.fill(BATCHES);
    let is_at_rate = |bytes: u64, since: Instant| (bytes * 4 / 5..=bytes).contains(&(since.elapsed().as_secs() * RATE));
    let began = Instant::now();
    replica.settle().await.unwrap();
    let (before, uploaded) = (replica.archive.tier.counts(), Instant::now());
    assert!(is_at_rate(before.written_bytes, began), "{before:?} in {:?}", began.elapsed());
    replica.replay(Offset(0), usize::MAX).await.unwrap();
    let read_bytes = replica.archive.tier.counts().read_bytes - before.read_bytes;
    assert!(is_at_rate(read_bytes, uploaded), "{read_bytes} in {:?}", uploaded.elapsed());
}
