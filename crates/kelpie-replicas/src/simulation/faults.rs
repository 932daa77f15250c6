//! What goes wrong with brokers, and what operators do to the partition.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kelpie_blackout::Disk;
use kelpie_host::fs::{self, File};
use kelpie_log::StorageError;
use kelpie_wire::NodeId;
use kelpie_wire::messages::elect_leaders::ElectLeadersRequest;

use super::{BROKERS, Broker, Event, Promise, Simulation, TOPIC};

/// What a crash or a disk has done to a broker's log. The controller cannot tell one from the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    Killed,
    LostData,
}

impl Simulation {
    pub(super) async fn inflict_fault(&mut self, id: NodeId) {
        match self.random.u8(..18) {
            0..6 => self.controller.set_fenced(id, true).await,
            6..8 => self.stop(id).await,
            8 => self.crash(id, Harm::Killed),
            9..12 => self.crash(id, Harm::LostData),
            12 => {
                drop(self.controller.call(&ElectLeadersRequest { topic_partitions: None, ..Default::default() }).await);
            }
            13 => self.cancel_move().await,
            14..16 => self.find_damage(),
            _ => {
                let mut replicas = BROKERS.to_vec();
                self.random.shuffle(&mut replicas);
                replicas.pop();
                self.controller.reassign(Some(replicas)).await;
            }
        }
    }

    /// Starts the broker if it is down, and has it send a heartbeat.
    pub(super) async fn revive(&mut self, id: NodeId) {
        if !self.brokers.contains_key(&id) {
            let broker = Broker::start(id, &self.path_of(id), &mut self.controller).await;
            self.brokers.insert(id, broker);
        }
        self.controller.set_fenced(id, false).await;
    }

    /// A broker is whole again once the controller has heard of its crash, and it has caught up or lost its replica.
    pub(super) fn note_recoveries(&mut self) {
        let state = self.controller.state();
        self.harmed.retain(|id, _| {
            let is_out = state.replicas.contains(id) && !state.isr.contains(id);
            self.brokers.get(id).is_none_or(|broker| is_out || broker.partition().is_some_and(|it| it.is_damaged()))
        });
    }

    async fn stop(&mut self, id: NodeId) {
        let Some(broker) = self.take_down(id) else { return };
        // It stops cleanly even if it cannot reach the controller.
        if self.random.u8(..4) > 0 {
            self.controller.set_fenced(id, true).await;
        }
        broker.replicas.close(broker.epoch).await.unwrap();
    }

    /// Any number of processes may be killed. But once one loses data, fewer than `min.insync.replicas` may have
    /// crashed, or the controller could not know which of them to trust. Gives who would be harmed, if this one may be.
    fn with_harm(&self, id: NodeId, harm: Harm) -> Option<BTreeMap<NodeId, Harm>> {
        if harm == Harm::LostData && self.disk.is_some() {
            return None;
        }
        let mut harmed = self.harmed.clone();
        harmed.entry(id).and_modify(|earlier| *earlier = harm.max(*earlier)).or_insert(harm);
        let is_covered =
            harmed.values().all(|&harm| harm == Harm::Killed) || harmed.len() < self.controller.min_in_sync();
        (is_covered || self.promise == Promise::Waived).then_some(harmed)
    }

    /// A replica is told that it is damaged, and will throw its log away.
    fn find_damage(&mut self) {
        let id = self.random.choice(BROKERS).unwrap();
        let partition = self.brokers.get(&id).and_then(Broker::partition);
        if let Some((partition, harmed)) = partition.zip(self.with_harm(id, Harm::LostData)) {
            partition.condemn(&StorageError::Unreachable);
            self.harmed = harmed;
            self.events.push(Event::Healing);
        }
    }

    fn crash(&mut self, id: NodeId, harm: Harm) {
        if let Some(harmed) = self.with_harm(id, harm)
            && self.take_down(id).is_some()
        {
            self.harmed = harmed;
            if harm == Harm::LostData {
                self.tear_log(id);
            }
        }
    }

    /// Cuts the last segment anywhere, and leaves no sign of it. That is more than a disk that keeps its promises can lose.
    fn tear_log(&mut self, id: NodeId) {
        let files = fs::read_dir(self.path_of(id).join(format!("{TOPIC}-0"))).into_iter().flatten();
        let segments = files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("log".as_ref()));
        let Some(last) = segments.max() else { return };
        if let Some(len) = self.random.choice(0..fs::metadata(&last).unwrap().len() as usize) {
            File::options().write(true).open(&last).unwrap().set_len(len as u64).unwrap();
            for record_of_syncs in [last.with_extension("kelpie"), last.with_file_name("kelpie-synced")] {
                fs::write(record_of_syncs, b"").unwrap();
            }
            self.events.push(Event::LostRecords);
        }
    }

    /// As in Kafka, it is up to the operator not to throw away copies that `min.insync.replicas` was counting on.
    async fn cancel_move(&mut self) {
        let state = self.controller.state();
        let staying = state.isr.iter().chain(&state.elr).filter(|id| !state.adding.contains(id));
        if self.promise == Promise::Waived || staying.count() >= self.controller.min_in_sync() {
            self.controller.reassign(None).await;
        }
    }

    fn take_down(&mut self, id: NodeId) -> Option<Broker> {
        self.network.disconnect(id);
        self.clients.disconnect(id);
        self.brokers.remove(&id)
    }

    fn path_of(&self, id: NodeId) -> PathBuf {
        self.disk.as_ref().map_or(self.root.path(), Disk::path).join(id.to_string())
    }
}
