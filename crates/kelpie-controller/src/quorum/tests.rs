//! The storage under Raft: openraft's own suite, and what crashes and damage do to the journal.

use std::fs;
use std::path::Path;

use futures_util::stream;
use kelpie_log::DataDir;
use kelpie_metadata::records::TopicRecord;
use kelpie_wire::batch::Batch;
use kelpie_wire::{NodeId, Offset, Uuid};
use openraft::storage::{RaftLogStorage, RaftLogStorageExt, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::vote::leader_id_std::CommittedLeaderId;
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use super::types::{Entry, LogId, Vote};
use super::*;

impl From<u64> for Voter {
    fn from(id: u64) -> Self {
        Self { node_id: NodeId(id as i32), directory_id: Uuid::ZERO }
    }
}

pub(super) fn layout(path: &Path) -> Layout {
    Layout::new(DataDir::open_all(&[path.to_owned()], NodeId(1), None, 0).unwrap().remove(0))
}

pub(super) fn settings() -> ClusterSettings {
    Settings::new([]).unwrap().0.cluster
}

pub(super) fn log_id(term: u64, index: u64) -> LogId {
    LogId::new(CommittedLeaderId::new(term), index)
}

/// A batch that creates a topic, as decided in the term `decided_in`.
fn batch(base_offset: Offset, decided_in: u64) -> Batch {
    let record = TopicRecord { name: "t".into(), topic_id: Uuid([1; 16]) };
    encode_batch(&[record.into()], base_offset, epoch_of(decided_in), Timestamp(1))
}

fn entry(log_id: LogId, decided_in: u64) -> Entry {
    Entry { log_id, payload: EntryPayload::Normal(Proposal(batch(Offset(0), decided_in))) }
}

async fn append(log: &mut LogStore, term: u64, index: u64) {
    log.blocking_append([entry(log_id(term, index), term)]).await.unwrap();
}

async fn log_ids(log: &mut LogStore) -> Vec<LogId> {
    log.try_get_log_entries(..).await.unwrap().iter().map(|entry| entry.log_id).collect()
}

/// The journal after one entry and after two, and the span of the bytes that differ.
async fn before_and_after_an_append(layout: &Layout) -> (Vec<u8>, Vec<u8>, std::ops::Range<usize>) {
    let mut log = LogStore::open(layout).unwrap();
    append(&mut log, 1, 0).await;
    let before = fs::read(layout.journal()).unwrap();
    append(&mut log, 1, 1).await;
    let after = fs::read(layout.journal()).unwrap();
    let differs = |position: &usize| before[*position] != after[*position];
    let span = (0..after.len()).find(differs).unwrap()..(0..after.len()).rfind(differs).unwrap() + 1;
    (before, after, span)
}

struct FreshStores;

impl StoreBuilder<Types, LogStore, StateMachine, TempDir> for FreshStores {
    async fn build(&self) -> Result<(TempDir, LogStore, StateMachine), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let (log, machine) = open(&layout(dir.path()), &settings()).unwrap();
        Ok((dir, log, machine))
    }
}

// The suite sleeps, which takes no time on a paused clock.
#[tokio::test(start_paused = true)]
async fn the_stores_pass_openrafts_suite() {
    Suite::test_all(FreshStores).await.unwrap();
}

#[tokio::test]
async fn votes_truncations_and_purges_outlive_a_restart() {
    let dir = TempDir::new().unwrap();
    let layout = layout(dir.path());
    let mut log = LogStore::open(&layout).unwrap();
    let vote = Vote::new_committed(2, Voter::from(1));
    log.save_vote(&vote).await.unwrap();
    for index in 0..4 {
        append(&mut log, 1, index).await;
    }
    log.purge(log_id(1, 0)).await.unwrap();
    log.truncate_after(Some(log_id(1, 2))).await.unwrap();
    // A directory in its place makes the next rewrite fail, as a full disk would.
    fs::create_dir(layout.raft().join("journal.part")).unwrap();
    log.purge(log_id(1, 1)).await.unwrap();
    append(&mut log, 2, 3).await;

    let mut log = LogStore::open(&layout).unwrap();
    assert_eq!(log.read_vote().await.unwrap(), Some(vote));
    assert_eq!(log.last_purged(), Some(log_id(1, 1)));
    assert_eq!(log_ids(&mut log).await, [log_id(1, 2), log_id(2, 3)]);
}

#[tokio::test]
async fn a_torn_last_write_is_dropped_and_the_journal_goes_on() {
    let dir = TempDir::new().unwrap();
    let layout = layout(dir.path());
    let (before, after, span) = before_and_after_an_append(&layout).await;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let cut = random.usize(span.start + 1..span.end);
        let (end_lost, start_lost) =
            ([&after[..cut], &before[cut..]].concat(), [&before[..cut], &after[cut..]].concat());
        for torn in [end_lost, start_lost, after[..cut].to_vec()] {
            fs::write(layout.journal(), torn).unwrap();
            append(&mut LogStore::open(&layout).unwrap(), 2, 1).await;
            assert_eq!(log_ids(&mut LogStore::open(&layout).unwrap()).await, [log_id(1, 0), log_id(2, 1)], "{cut}");
        }
    }
}

#[tokio::test]
async fn damage_before_the_last_write_is_reported_and_not_cut() {
    let dir = TempDir::new().unwrap();
    let layout = layout(dir.path());
    let (_, intact, span) = before_and_after_an_append(&layout).await;
    // The last frame starts with its length, whose first bytes are zeros and so are outside the span.
    for position in 0..span.start - 3 {
        let mut damaged = intact[..span.end + 100].to_vec();
        damaged[position] ^= 0x40;
        fs::write(layout.journal(), &damaged).unwrap();
        assert!(matches!(LogStore::open(&layout), Err(ControllerError::Damaged { .. })), "{position}");
        assert!(fs::read(layout.journal()).unwrap() == damaged);
    }
}

#[tokio::test]
async fn a_flipped_bit_in_the_last_write_is_mended() {
    let dir = TempDir::new().unwrap();
    let layout = layout(dir.path());
    let (_, intact, span) = before_and_after_an_append(&layout).await;
    let intact = &intact[..span.end + 100];
    for position in span.start - 3..span.end.min(span.start + 40) {
        let mut damaged = intact.to_vec();
        damaged[position] ^= 1 << (position % 8);
        fs::write(layout.journal(), &damaged).unwrap();
        assert_eq!(log_ids(&mut LogStore::open(&layout).unwrap()).await.len(), 2, "{position}");
        assert!(fs::read(layout.journal()).unwrap() == intact);
    }
}

#[tokio::test]
async fn an_entry_that_was_decided_in_another_term_applies_as_nothing() {
    let dir = TempDir::new().unwrap();
    let (_, mut machine) = open(&layout(dir.path()), &settings()).unwrap();
    for (index, decided_in, is_applied) in [(0, 1, false), (1, 3, true)] {
        machine.apply(stream::iter([Ok((entry(log_id(3, index), decided_in), None))])).await.unwrap();
        assert_eq!(machine.images().borrow().topic("t").is_some(), is_applied);
    }
}

#[tokio::test]
async fn a_batch_that_the_derived_log_cannot_take_is_written_later() {
    let dir = TempDir::new().unwrap();
    let layout = layout(dir.path());
    let obstacle = layout.root().join("partition.metadata");
    fs::create_dir_all(&obstacle).unwrap();
    let derived = DerivedLog::open(layout, &settings(), Offset(0));
    derived.append(vec![batch(Offset(0), 1)]).await;
    assert_eq!(derived.end_offset(), None);

    fs::remove_dir(obstacle).unwrap();
    let mut views = derived.views();
    tokio::select! {
        never = derived.keep_trying() => match never {},
        _ = views.wait_for(Option::is_some) => assert_eq!(derived.end_offset(), Some(Offset(1))),
    }
    assert!(dir.path().join("__cluster_metadata-0/00000000000000000000.log").exists());
}
