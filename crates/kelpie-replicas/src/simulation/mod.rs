//! One partition on four brokers, through faults that a seed chooses.
//!
//! The logs, the replicas and the controller are the real ones. The simulation stands in for what lies between them: it
//! carries the images, the fetches and the requests to the controller, and it decides when time passes.
//!
//! `KELPIE_REPLICATION_SEEDS=500` runs that many histories, and `KELPIE_REPLICATION_SEED=17` runs that one and tells it.

mod broker;
mod clients;
mod controller;
mod faults;
mod ledger;
mod network;
mod power;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use broker::Broker;
use clients::Clients;
use controller::Controller;
use fastrand::Rng;
use futures_util::FutureExt;
use kelpie_blackout::Disk;
use kelpie_log::Boundary;
use kelpie_wire::NodeId;
use ledger::Ledger;
use network::Network;
use tempfile::TempDir;

const USUAL_SEEDS: u64 = 20;
const STEPS: usize = 3000;
const BROKERS: [NodeId; 4] = [NodeId(1), NodeId(2), NodeId(3), NodeId(4)];
const TOPIC: &str = "orders";

#[tokio::test]
async fn acknowledged_records_survive_and_readers_see_nothing_else() {
    use Event::*;
    let expected = [Acknowledgement, Election, EligibleElection, Truncation, Reassignment, LostRecords, Read, Healing];
    for_each_seed(Promise::Kept, &expected).await;
}

#[tokio::test]
async fn replicas_come_to_agree_after_unclean_elections() {
    for_each_seed(Promise::Waived, &[Event::UncleanElection, Event::Truncation]).await;
}

#[tokio::test]
async fn a_new_leader_syncs_what_it_copied_last() {
    Simulation::start(109, Promise::Kept).await.run(false).await;
}

/// Whether committed records must survive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Promise {
    /// The faults stay within what `min.insync.replicas` allows.
    Kept,
    /// Any broker may crash at any time, and any replica may be elected.
    Waived,
}

/// What a history must have had for its success to mean anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Acknowledgement,
    Read,
    Election,
    EligibleElection,
    UncleanElection,
    Reassignment,
    Truncation,
    LostRecords,
    Healing,
}

async fn for_each_seed(promise: Promise, expected: &[Event]) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = number("KELPIE_REPLICATION_SEED") {
        return Simulation::start(seed, promise).await.run(true).await;
    }
    let mut tally = BTreeMap::<Event, usize>::new();
    for seed in 0..number("KELPIE_REPLICATION_SEEDS").unwrap_or(USUAL_SEEDS) {
        let mut simulation = Simulation::start(seed, promise).await;
        let outcome = AssertUnwindSafe(simulation.run(false)).catch_unwind().await;
        assert!(outcome.is_ok(), "repeat this with KELPIE_REPLICATION_SEED={seed}");
        for event in simulation.events.into_iter().chain(simulation.controller.events()) {
            *tally.entry(event).or_default() += 1;
        }
    }
    println!("{tally:?}");
    assert!(expected.iter().all(|event| tally.get(event) >= Some(&5)), "too little happened: {tally:?}");
}

struct Simulation {
    random: Rng,
    promise: Promise,
    controller: Controller,
    /// Those that are running.
    brokers: BTreeMap<NodeId, Broker>,
    /// Those that have crashed, and are not yet in sync again.
    harmed: BTreeMap<NodeId, faults::Harm>,
    network: Network,
    clients: Clients,
    ledger: Ledger,
    events: Vec<Event>,
    root: TempDir,
    /// Where the brokers are if their power may be cut, and then they lose data in no other way.
    disk: Option<Disk>,
}

impl Simulation {
    async fn start(seed: u64, promise: Promise) -> Self {
        Self::start_on(None, seed, promise).await
    }

    async fn start_on(disk: Option<Disk>, seed: u64, promise: Promise) -> Self {
        // A crash here is a cut that the simulation makes, so real syncs would only take time.
        let root = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let mut simulation = Self {
            random: Rng::with_seed(seed),
            promise,
            controller: Controller::start(root.path()).await,
            brokers: BTreeMap::new(),
            harmed: BTreeMap::new(),
            network: Network::default(),
            clients: Clients::default(),
            ledger: Ledger::default(),
            events: Vec::new(),
            root,
            disk,
        };
        for id in BROKERS {
            simulation.revive(id).await;
        }
        let min_in_sync = simulation.random.choice([1, 2, 2, 2, 3]).unwrap();
        simulation.controller.create_topic(&BROKERS[..3], min_in_sync, promise).await;
        simulation
    }

    async fn run(&mut self, is_told: bool) {
        let mut told = String::new();
        for number in 0..STEPS {
            // Faults come in storms, between which the replicas catch up.
            self.step(number % 500 >= 250).await;
            self.check();
            if let Some(story) = is_told.then(|| self.describe()).filter(|story| *story != told) {
                println!("{number:4} {story}");
                told = story;
            }
        }
        self.settle().await;
        self.controller.stop().await;
    }

    async fn step(&mut self, is_stormy: bool) {
        let id = self.random.choice(BROKERS).unwrap();
        // The leader has the most to do and the most to lose.
        let busiest = self.controller.state().leader.filter(|_| self.random.bool()).unwrap_or(id);
        match self.random.u16(..1000) {
            0..400 => self.carry_some_message().await,
            400..600 => self.fetch(id),
            600..730 => self.show_some_image(id).await,
            730..780 => self.review(busiest),
            780..845 => self.produce(busiest),
            845..860 => self.report_log_ends().await,
            860..900 => self.consume(busiest),
            900..905 => self.delete_records(busiest),
            905..920 => self.checkpoint(id).await,
            920..965 => self.revive(id).await,
            965..975 => self.brokers.values().for_each(Broker::pass_time),
            _ if is_stormy => self.inflict_fault(busiest).await,
            _ => {}
        }
    }

    /// Ends the faults, after which every replica must get all of the log.
    async fn settle(&mut self) {
        for _ in 0..200 {
            for id in BROKERS {
                self.revive(id).await;
                self.brokers.get_mut(&id).unwrap().apply(self.controller.image()).await;
                self.report_log_ends().await;
                self.review(id);
                self.fetch(id);
                while self.carry_next_message().await {
                    self.check();
                }
            }
            if self.is_settled() {
                return self.check_replicas_are_alike();
            }
        }
        panic!("the replicas never catch up: {}", self.describe());
    }

    fn is_settled(&self) -> bool {
        let state = self.controller.state();
        let views: Vec<_> = state.replicas.iter().filter_map(|id| self.brokers[id].view()).collect();
        state.isr.len() == state.replicas.len()
            && !state.is_moving()
            && views.len() == state.replicas.len()
            && views
                .iter()
                .all(|view| [view.high_watermark(), view.end()].map(Boundary::offset) == [views[0].end().offset(); 2])
    }

    fn describe(&self) -> String {
        let brokers = self.brokers.iter().map(|(id, broker)| format!(" | {id}: {broker}"));
        format!("{}{}", self.controller, String::from_iter(brokers))
    }
}
