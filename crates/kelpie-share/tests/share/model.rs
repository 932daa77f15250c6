//! Members, locks that run out, changes of leader, and writes that are late or repeated, all at random.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use kelpie_share::{Acquisition, FetchedBatch, Rules, SharePartition};
use kelpie_wire::messages::share_acknowledge::{ACCEPT, AcknowledgementBatch, REJECT, RELEASE, RENEW};
use kelpie_wire::messages::share_group_state::WritePartition;
use kelpie_wire::{LeaderEpoch, Offset};

use crate::host::{Host, RULES};

const MEMBERS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Available,
    Held(&'static str, Instant),
    AwaitingLetter,
    Finished,
}

/// Each deliverable record's state and delivery count.
type Model = BTreeMap<i64, (State, i16)>;

struct World {
    random: Rng,
    rules: Rules,
    now: Instant,
    log: Vec<FetchedBatch>,
    host: Host,
    leader_epoch: i32,
    partition: SharePartition,
    model: Model,
    /// The model as of the last write. A lock is not stored, and neither is the delivery that it belongs to.
    stored: Model,
    writes: Vec<WritePartition>,
}

impl World {
    fn new(seed: u64) -> Self {
        let (mut random, mut log, mut model, mut end) = (Rng::with_seed(seed), Vec::new(), Model::new(), 0);
        for _ in 0..20 {
            let start = end + if random.u8(0..6) == 0 { random.i64(1..20) } else { 0 };
            end = start + random.i64(1..6);
            let is_deliverable = random.u8(0..5) > 0;
            model.extend((start..end).filter(|_| is_deliverable).map(|offset| (offset, (State::Available, 0))));
            log.push(FetchedBatch { offsets: Offset(start)..Offset(end), bytes: 0..0, is_deliverable });
        }
        let (rules, mut host) = (Rules { has_dead_letters: random.bool(), ..RULES }, Host::new());
        host.initialize(1, Some(0)).unwrap();
        host.read(0).unwrap();
        let (partition, stored) = (SharePartition::new(Offset(0), &[], &rules), model.clone());
        Self {
            random,
            rules,
            now: Instant::now(),
            log,
            host,
            leader_epoch: 0,
            partition,
            model,
            stored,
            writes: Vec::new(),
        }
    }

    fn fetch(&mut self, member: &'static str) {
        let Some(from) = self.partition.next_offset(&self.rules) else { return };
        let batches = self.log.iter().filter(|batch| batch.offsets.end > from).take(self.random.usize(1..5));
        let (max_records, is_strict) = (self.random.i64(1..8), self.random.bool());
        let mut acquisition = Acquisition { member_id: member.into(), max_records, is_strict };
        let batches = Vec::from_iter(batches.cloned());
        let mut count = 0;
        for run in self.partition.acquire(&mut acquisition, from, &batches, self.now, &self.rules) {
            for offset in run.first_offset.0..=run.last_offset.0 {
                let held = (State::Held(member, self.now + self.rules.lock_duration), run.delivery_count);
                assert_eq!(
                    self.model.insert(offset, held),
                    Some((State::Available, run.delivery_count - 1)),
                    "{offset}"
                );
                assert!(run.delivery_count <= self.rules.delivery_count_limit);
                count += 1;
            }
        }
        assert!(!is_strict || count <= max_records);
    }

    fn acknowledge(&mut self, member: &'static str, offsets: &[i64], types: &[i8]) {
        let batches = Vec::from_iter(offsets.iter().map(|&offset| AcknowledgementBatch {
            first_offset: Offset(offset),
            last_offset: Offset(offset),
            acknowledge_types: vec![types[self.random.usize(..types.len())]],
        }));
        let outcome = self.partition.acknowledge(member, &batches, self.now, &self.rules);
        let is_own = |offset: &i64| matches!(self.model[offset].0, State::Held(holder, _) if holder == member);
        match outcome {
            Ok(()) => assert!(offsets.iter().all(|it| is_own(it) || self.model[it].0 == State::Finished)),
            Err(_) => return assert!(!offsets.iter().all(is_own)),
        }
        for batch in batches {
            let (offset, until) = (batch.first_offset.0, self.now + self.rules.lock_duration);
            match batch.acknowledge_types[0] {
                _ if self.model[&offset].0 == State::Finished => {}
                ACCEPT => self.set(offset, State::Finished),
                REJECT => self.fail(offset),
                RELEASE => self.release(offset),
                _ => self.model.get_mut(&offset).unwrap().0 = State::Held(member, until),
            }
        }
    }

    fn set(&mut self, offset: i64, state: State) {
        self.model.get_mut(&offset).unwrap().0 = state;
    }

    fn fail(&mut self, offset: i64) {
        self.set(offset, if self.rules.has_dead_letters { State::AwaitingLetter } else { State::Finished });
    }

    fn release(&mut self, offset: i64) {
        if self.model[&offset].1 < self.rules.delivery_count_limit {
            self.set(offset, State::Available);
        } else {
            self.fail(offset);
        }
    }

    fn offsets(&self, is_wanted: impl Fn(State) -> bool) -> Vec<i64> {
        self.model.iter().filter(|(_, (state, _))| is_wanted(*state)).map(|(&offset, _)| offset).collect()
    }

    fn held_by(&self, member: &str) -> Vec<i64> {
        self.offsets(|state| matches!(state, State::Held(holder, _) if holder == member))
    }

    fn wait(&mut self) {
        self.now += Duration::from_secs(self.random.u64(1..8));
        self.partition.expire(self.now, &self.rules);
        let expired = self.offsets(|state| matches!(state, State::Held(_, until) if until <= self.now));
        expired.into_iter().for_each(|offset| self.release(offset));
    }

    fn write_letters(&mut self) {
        let Some(letters) = self.partition.dead_letters() else {
            return assert_eq!(self.offsets(|state| state == State::AwaitingLetter), []);
        };
        for offset in letters.offsets.start.0..letters.offsets.end.0 {
            assert_eq!(self.model[&offset], (State::AwaitingLetter, letters.delivery_count));
            self.set(offset, State::Finished);
        }
        self.partition.finish_dead_letters(letters.offsets);
    }

    fn write(&mut self) {
        let leader_epoch = Some(LeaderEpoch(self.leader_epoch));
        let write = WritePartition { state_epoch: 1, leader_epoch, ..self.partition.take_write() };
        self.host.write(&write).unwrap();
        self.writes.push(write);
        self.stored.extend(self.model.iter().map(|(&offset, &(state, count))| match state {
            State::Held(..) => (offset, (State::Available, count - 1)),
            _ => (offset, (state, count)),
        }));
    }

    fn fail_over(&mut self) {
        self.leader_epoch += 1;
        let read = self.host.read(self.leader_epoch).unwrap();
        self.partition = SharePartition::new(read.start_offset.unwrap(), &read.state_batches, &self.rules);
        self.model = self.stored.clone();
    }

    fn act(&mut self) {
        let member = MEMBERS[self.random.usize(..MEMBERS.len())];
        match self.random.u8(0..20) {
            0..6 => self.fetch(member),
            6..10 => {
                let mut offsets = self.held_by(member);
                offsets.retain(|_| self.random.bool());
                self.acknowledge(member, &offsets, &[ACCEPT, RELEASE, RELEASE, REJECT, RENEW]);
            }
            10 => {
                let offsets = Vec::from_iter(self.model.keys().copied().skip(self.random.usize(0..30)).take(2));
                self.acknowledge(member, &offsets, &[ACCEPT]);
            }
            11 => self.wait(),
            12 => {
                self.partition.release_all(member, &self.rules);
                self.held_by(member).into_iter().for_each(|offset| self.release(offset));
            }
            13 => self.write_letters(),
            14 | 15 => self.write(),
            // Whether or not it is fenced, it must change nothing.
            16 if !self.writes.is_empty() => _ = self.host.write(&self.writes[self.random.usize(..self.writes.len())]),
            17 => self.host.prune(self.random.usize(..=self.host.log.len())),
            18 => self.host.reload(),
            _ => self.fail_over(),
        }
    }
}

#[test]
fn a_record_is_delivered_only_while_it_is_available_and_until_it_is_finished() {
    for seed in 0..500 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..300).for_each(|_| world.act());
        for _ in 0..200 {
            world.wait();
            world.write_letters();
            world.fetch("a");
            world.acknowledge("a", &world.held_by("a"), &[ACCEPT]);
        }
        assert_eq!(world.offsets(|state| state != State::Finished), []);
        world.write();
        assert_eq!(world.host.read(i32::MAX).unwrap().start_offset, world.log.last().map(|batch| batch.offsets.end));
    }
}
