//! A power cut of all the brokers at once, on a disk that loses what was not synced.

use kelpie_blackout::Disk;
use kelpie_host::fs;
use kelpie_log::{Folder, StorageError};
use kelpie_wire::batch::Batch;

use super::{Event, Promise, STEPS, Simulation, TOPIC};

#[tokio::test]
async fn a_power_cut_of_every_node_spares_what_acks_all_acknowledged() {
    let mut cuts = 0;
    // A seed's faults may leave little time for writes.
    for seed in 0..10 {
        let mut simulation = Simulation::start_on(Some(Disk::empty()), seed, Promise::Kept).await;
        for number in 0..STEPS {
            simulation.step(number % 500 >= 250).await;
            if let Some(batch) = simulation.check().last() {
                simulation.check_power_cut(batch, seed);
                cuts += 1;
            }
        }
        assert!(!simulation.events.contains(&Event::LostRecords));
        simulation.controller.stop().await;
        if seed >= 2 && cuts >= 30 {
            return;
        }
    }
    panic!("only {cuts} writes were acknowledged");
}

impl Simulation {
    /// Whoever the controller might elect after a cut must have the batch that has just been acknowledged.
    fn check_power_cut(&mut self, acknowledged: &Batch, seed: u64) {
        let (_, moment) = self.disk.as_ref().unwrap().moments();
        let (left, offset) = (Disk::unwatched(&moment.cut_power(&mut self.random)), acknowledged.header.base_offset);
        let state = self.controller.state();
        for id in state.isr.iter().chain(&state.elr).filter(|_| offset >= self.ledger.deleted) {
            let folder = left.path().join(format!("{id}/{TOPIC}-0"));
            assert!(fs::exists(&folder), "broker {id} has lost its log, with seed {seed}");
            let mut is_there = false;
            // What follows the batch may be torn.
            let _ = Folder::open(&folder).unwrap().read(offset, |batch| {
                is_there |= batch.to_vec() == acknowledged.to_vec();
                Ok::<_, StorageError>(())
            });
            assert!(is_there, "broker {id} has lost offset {offset}, with seed {seed}: {}", self.describe());
        }
    }
}
