//! Rival producers, timeouts and markers, interleaved from a seed, with a crash possible at every write and marker.
//!
//! The partitions are modelled by which transactions are open in them. A marker ends whatever its producer id has
//! open there, as a real one does, so one that is early, late or of the wrong kind is caught.

use std::collections::BTreeMap;

use fastrand::Rng;
use kelpie_transactions::AddPartitionsMode;
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::{ProducerId, Str};

use crate::host::{CLASSIC, Host, ID, KIP_890, TIMEOUT};

#[derive(Debug, Default)]
struct Transaction {
    /// The results that its producer asked for, whether or not the request got through.
    asked: Vec<TxnResult>,
    /// The result that its producer was told of.
    acknowledged: Option<TxnResult>,
    /// One for each partition in which it has ended.
    markers: Vec<TxnResult>,
    partitions_written: usize,
}

struct Client {
    id: &'static str,
    version: i16,
    producer: Option<Producer>,
    /// An index into `World::transactions`.
    transaction: usize,
}

struct World {
    host: Host,
    random: Rng,
    transactions: Vec<Transaction>,
    open: BTreeMap<(Str, i32, ProducerId), usize>,
}

impl World {
    /// Sometimes crashes with only some of the call's writes committed, and then the answer is lost.
    fn call<T>(&mut self, call: impl FnOnce(&mut Host) -> T) -> Option<T> {
        let committed = self.host.log.len();
        let answer = call(&mut self.host);
        if self.random.u8(..8) > 0 {
            return Some(answer);
        }
        self.host.log.truncate(self.random.usize(committed..=self.host.log.len()));
        self.host.reload();
        None
    }

    fn begin(&mut self, client: &mut Client, producer: Producer) {
        (client.producer, client.transaction) = (Some(producer), self.transactions.len());
        self.transactions.push(Transaction::default());
    }

    fn init(&mut self, client: &mut Client) {
        let claim = client.producer.take().filter(|_| self.random.bool());
        if let Some(Ok(producer)) = self.call(|host| host.init(client.id, claim)) {
            self.begin(client, producer);
        }
    }

    fn write(&mut self, client: &Client, producer: Producer) {
        let (topic, index) = (["a", "b"][self.random.usize(..2)], self.random.i32(0..3));
        let how = if client.version == CLASSIC { AddPartitionsMode::Add } else { AddPartitionsMode::AddImplicitly };
        let codes = self.call(|host| host.add_partitions(client.id, producer, &[(topic, index)], how));
        if codes.is_some_and(|codes| codes[0].into_result().is_ok()) {
            match self.open.insert((topic.into(), index, producer.id), client.transaction) {
                Some(open) => assert_eq!(open, client.transaction, "a write joined an unfinished transaction"),
                None => self.transactions[client.transaction].partitions_written += 1,
            }
        }
    }

    fn end(&mut self, client: &mut Client, producer: Producer) {
        let txn_result = if self.random.bool() { TxnResult::Commit } else { TxnResult::Abort };
        self.transactions[client.transaction].asked.push(txn_result);
        if let Some(Ok(next)) = self.call(|host| host.end(client.id, producer, txn_result, client.version)) {
            self.transactions[client.transaction].acknowledged = Some(txn_result);
            self.begin(client, next);
        }
    }

    fn deliver(&mut self) {
        let markers = self.host.markers.swap_remove(self.random.usize(..self.host.markers.len()));
        for (topic, index) in markers.partitions.clone() {
            if self.call(|_| ()).is_none() {
                return;
            }
            if let Some(ended) = self.open.remove(&(topic, index, markers.marker.producer.id)) {
                self.transactions[ended].markers.push(markers.marker.txn_result);
            }
        }
        self.call(|host| host.call(|coordinator, _, step| coordinator.markers_written(&markers, step)));
    }

    fn act(&mut self, client: &mut Client) {
        let is_ending = |world: &Self| !world.transactions[client.transaction].asked.is_empty();
        match (self.random.u8(..40), client.producer) {
            (0..14, _) if !self.host.markers.is_empty() => self.deliver(),
            (14, _) => _ = self.call(|host| host.wait(TIMEOUT / 2)),
            (15..18, _) | (_, None) => self.init(client),
            (roll, Some(producer)) if roll < 24 || is_ending(self) => self.end(client, producer),
            (_, Some(producer)) => self.write(client, producer),
        }
    }
}

fn run(seed: u64) -> Vec<Transaction> {
    let mut random = Rng::with_seed(seed);
    let host = match seed % 4 {
        3 => Host::at_epoch(i16::MAX - random.i16(1..6)),
        level => Host::at_level(level as i16),
    };
    let mut clients = [ID, ID, "other"].map(|id| {
        let version = if seed % 4 >= 2 && random.bool() { KIP_890 } else { CLASSIC };
        Client { id, version, producer: None, transaction: 0 }
    });
    let mut world = World { host, random, transactions: Vec::new(), open: BTreeMap::new() };
    for _ in 0..300 {
        let client = world.random.usize(..clients.len());
        world.act(&mut clients[client]);
    }
    // The producers are gone, so time and markers alone must finish everything.
    world.host.wait(TIMEOUT);
    while !world.host.markers.is_empty() {
        world.deliver();
    }
    assert_eq!(world.host.coordinator.oldest_open(), None, "seed {seed}");
    world.transactions
}

#[test]
fn every_transaction_ends_everywhere_as_it_was_decided() {
    let mut commits = 0;
    for seed in 0..64 {
        for transaction in run(seed).iter().filter(|transaction| transaction.partitions_written > 0) {
            let Transaction { asked, acknowledged, markers, partitions_written } = transaction;
            assert_eq!(markers.len(), *partitions_written, "seed {seed}: {transaction:?} hangs");
            let txn_result = acknowledged.unwrap_or(markers[0]);
            assert!(markers.iter().all(|&marker| marker == txn_result), "seed {seed}: {transaction:?} is torn");
            assert!(
                txn_result == TxnResult::Abort || asked.contains(&txn_result),
                "seed {seed}: {transaction:?} was not to commit"
            );
            commits += usize::from(txn_result == TxnResult::Commit);
        }
    }
    assert!(commits > 150, "only {commits} commits were checked");
}

#[test]
fn markers_that_an_earlier_leader_asked_for_complete_nothing() {
    let mut host = Host::new();
    let holder = host.open(ID);
    host.end(ID, holder, TxnResult::Commit, CLASSIC).unwrap();
    let stale = host.markers.remove(0);
    host.reload();
    assert!(host.markers[0].marker.coordinator_epoch > stale.marker.coordinator_epoch);
    host.call(|coordinator, _, step| coordinator.markers_written(&stale, step));
    assert_eq!(host.state(ID), "PrepareCommit");
}
