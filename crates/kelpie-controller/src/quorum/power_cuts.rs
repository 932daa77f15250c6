//! Power cuts at every step of what Raft does to its storage: votes, appends, truncations, snapshots and purges.
//!
//! Every moment of each step is given some cuts, and what each leaves must open as the state before the step or after
//! it. Now and then the history goes on from such a moment, after a cut or after a crash of the process alone.
//!
//! `KELPIE_LOG_SEEDS=500` runs that many histories.

use std::sync::Arc;

use fastrand::Rng;
use futures_util::stream;
use kelpie_blackout::{Disk, Moment};
use kelpie_metadata::records::TopicRecord;
use kelpie_wire::Uuid;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt, RaftStateMachine};
use openraft::{EntryPayload, LogIdOptionExt, RaftLogReader, StoredMembership};

use super::snapshot::Contents;
use super::tests::{layout, log_id, settings};
use super::types::{Entry, LogId, SnapshotMeta, Vote};
use super::*;

const SEEDS: u64 = 2;
const STEPS: usize = 40;
const CUTS_PER_MOMENT: usize = 3;

/// All that Raft has been told is durable.
#[derive(Debug, Clone, Default, PartialEq)]
struct State {
    vote: Option<Vote>,
    purged: Option<LogId>,
    entries: Vec<Entry>,
    /// Where it is, and its topics. Each entry makes one, and the entry's index is the record's offset.
    snapshot: Option<(LogId, Vec<String>)>,
}

struct Node {
    log: LogStore,
    machine: StateMachine,
    disk: Disk,
}

struct History {
    random: Rng,
    node: Node,
    state: State,
    term: u64,
    /// The entries before this index may have been applied, and so are never truncated.
    committed: u64,
}

#[tokio::test]
async fn a_power_cut_at_any_step_of_the_metadata_log_loses_no_vote_entry_or_snapshot() {
    let seeds = std::env::var("KELPIE_LOG_SEEDS").map_or(SEEDS, |text| text.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let node = Node::start(Disk::empty()).unwrap();
        let mut history =
            History { random: Rng::with_seed(seed), node, state: State::default(), term: 1, committed: 0 };
        let mut allowed = vec![State::default()];
        for _ in 0..STEPS {
            let (moments, last) = history.node.disk.moments();
            let mut moments: Vec<_> = moments.into_iter().map(|moment| (moment, allowed.clone())).collect();
            moments.push((last, vec![history.state.clone()]));
            for (moment, allowed) in moments.iter().flat_map(|moment| [moment; CUTS_PER_MOMENT]) {
                let left = moment.cut_power(&mut history.random);
                let (mut node, state) = recover(&left, Disk::unwatched, allowed).await;
                node.check_that_it_goes_on(state, history.term).await;
            }
            allowed = match moments.into_iter().nth(history.random.usize(..8)) {
                Some((moment, allowed)) => history.crash(&moment, allowed).await,
                None => vec![history.state.clone(), history.step().await],
            };
        }
    }
}

async fn recover(moment: &Moment, disk: fn(&Moment) -> Disk, allowed: &[State]) -> (Node, State) {
    let mut node = Node::start(disk(moment)).unwrap_or_else(|error| panic!("{error}, with {moment}"));
    let state = node.state().await;
    assert!(allowed.contains(&state), "{state:?}\nis none of {allowed:?},\nwith {moment}");
    (node, state)
}

fn topic_name(index: u64) -> String {
    // Long enough that an entry is torn in many places.
    format!("{index:0100}")
}

fn entry(term: u64, index: u64) -> Entry {
    let record = TopicRecord { name: topic_name(index).into(), topic_id: Uuid(u128::from(index + 9).to_be_bytes()) };
    let batch = encode_batch(&[record.into()], Offset(index.cast_signed()), epoch_of(term), Timestamp(1));
    Entry { log_id: log_id(term, index), payload: EntryPayload::Normal(Proposal(batch)) }
}

fn topics_of(image: &Image) -> Vec<String> {
    let mut names: Vec<_> = image.topics().map(|topic| topic.name.to_string()).collect();
    names.sort();
    names
}

impl State {
    fn last(&self) -> Option<LogId> {
        self.entries.last().map(|entry| entry.log_id).or(self.purged)
    }

    fn snapshot_id(&self) -> Option<LogId> {
        self.snapshot.as_ref().map(|&(id, _)| id)
    }

    fn note_snapshot(&mut self, last: LogId) {
        self.snapshot = Some((last, (0..=last.index).map(topic_name).collect()));
    }
}

impl Node {
    fn start(disk: Disk) -> Result<Self, ControllerError> {
        // With no backlog allowed, a snapshot is taken whenever one is offered.
        let settings = ClusterSettings { snapshot_bytes: 0, metadata_retention_bytes: 0, ..settings() };
        let (log, machine) = open(&layout(&disk.path().join("data")), &settings)?;
        Ok(Self { log, machine, disk })
    }

    async fn state(&mut self) -> State {
        let snapshot = self.machine.get_current_snapshot().await.unwrap();
        State {
            vote: self.log.read_vote().await.unwrap(),
            purged: self.log.last_purged(),
            entries: self.log.try_get_log_entries(..).await.unwrap(),
            snapshot: snapshot.map(|it| (it.meta.last_log_id.unwrap(), topics_of(&it.snapshot.image))),
        }
    }

    /// Applies the entries before `end` that it has yet to, and gives the last that it has applied.
    async fn apply(&mut self, state: &State, end: u64) -> Option<LogId> {
        let due = self.machine.applied_state().await.unwrap().0.next_index()..end;
        let entries = state.entries.iter().filter(|entry| due.contains(&entry.log_id.index));
        let entries: Vec<_> = entries.map(|entry| Ok((entry.clone(), None))).collect();
        self.machine.apply(stream::iter(entries)).await.unwrap();
        self.machine.applied_state().await.unwrap().0
    }

    /// Commits one more entry. The image then has every topic, and the log that brokers fetch has no gap.
    async fn check_that_it_goes_on(&mut self, mut state: State, term: u64) {
        let index = state.last().next_index().max(state.snapshot_id().next_index());
        state.entries.push(entry(term, index));
        self.log.blocking_append([entry(term, index)]).await.unwrap();
        self.apply(&state, u64::MAX).await;
        assert_eq!(topics_of(&self.machine.images().borrow()), Vec::from_iter((0..=index).map(topic_name)));

        let view = self.machine.derived().views().borrow().clone().expect("the derived log should be open");
        let served: Vec<_> = view.batches(view.start()).map(|batch| batch.unwrap()).collect();
        let start = view.start().0.cast_unsigned();
        assert!(start <= state.snapshot_id().next_index(), "no snapshot has what is before {start}");
        assert!(served.iter().map(|batch| batch.header.base_offset.0.cast_unsigned()).eq(start..=index));
        for Entry { log_id, payload } in state.entries.iter().filter(|entry| entry.log_id.index >= start) {
            assert_eq!(*payload, EntryPayload::Normal(Proposal(served[(log_id.index - start) as usize].clone())));
        }
    }
}

impl History {
    /// Goes on from `moment`. Raft acts on whatever a start finds, so that must outlast the next cut.
    async fn crash(&mut self, moment: &Moment, allowed: Vec<State>) -> Vec<State> {
        let left = if self.random.u8(..3) == 0 { moment.cut_power(&mut self.random) } else { moment.clone() };
        println!("go on from {left}");
        (self.node, self.state) = recover(&left, Disk::watched, &allowed).await;
        allowed
    }

    /// Gives the state after it.
    async fn step(&mut self) -> State {
        let Self { random, node, state, term, committed } = self;
        let (end, snapshot_id) = (state.last().next_index(), state.snapshot_id());
        match random.u8(..10) {
            _ if snapshot_id > state.purged && (snapshot_id.next_index() > end || random.bool()) => {
                println!("purge");
                node.log.purge(snapshot_id.unwrap()).await.unwrap();
                state.purged = snapshot_id;
                state.entries.retain(|entry| entry.log_id.index >= snapshot_id.next_index());
            }
            0..4 => {
                println!("append from {end}");
                let entries: Vec<_> = (end..end + random.u64(1..4)).map(|index| entry(*term, index)).collect();
                // Sometimes enough to make the file grow.
                node.log.make_room(random.choice([0, 0, 0, 50_000]).unwrap()).await.unwrap();
                node.log.blocking_append(entries.clone()).await.unwrap();
                state.entries.extend(entries);
            }
            4 => {
                *term += 1;
                println!("vote in term {term}");
                let vote = Vote::new(*term, Voter::from(random.u64(1..4)));
                node.log.save_vote(&vote).await.unwrap();
                state.vote = Some(vote);
            }
            5 => {
                let from = random.u64((*committed).min(end)..=end);
                println!("truncate from {from}");
                state.entries.retain(|entry| entry.log_id.index < from);
                node.log.truncate_after(state.last()).await.unwrap();
                *term += 1;
            }
            6..9 => {
                *committed = random.u64((*committed).min(end)..=end);
                println!("apply until {committed}");
                if let Some(last) = node.apply(state, *committed).await.filter(|_| random.bool()) {
                    println!("take a snapshot");
                    node.machine.try_create_snapshot_builder(false).await.unwrap();
                    state.note_snapshot(last);
                }
            }
            _ => {
                let (last, mut image) = (log_id(*term, end + 2), Image::default());
                println!("install a snapshot at {last}");
                for index in 0..=last.index {
                    let EntryPayload::Normal(Proposal(batch)) = entry(*term, index).payload else { unreachable!() };
                    image.replay(&batch).unwrap();
                }
                let contents =
                    Contents { image: Arc::new(image), last_epoch: epoch_of(*term), last_time: Timestamp(1) };
                let meta = SnapshotMeta { last_log_id: Some(last), last_membership: StoredMembership::default() };
                node.machine.install_snapshot(&meta, contents).await.unwrap();
                state.note_snapshot(last);
            }
        }
        *committed = state.snapshot_id().next_index().max(*committed);
        state.clone()
    }
}
