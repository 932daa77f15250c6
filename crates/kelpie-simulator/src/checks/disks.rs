//! The replicas agree, no last copy has been destroyed, and no deleted topic is left.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kelpie_client::{Metadata, TopicPartition};
use kelpie_wire::NodeId;
use kelpie_wire::batch::Batch;

use crate::copies::{self, Replica};
use crate::operator::health;
use crate::report::{self, Kind};
use crate::simulation::Simulation;

const TIMEOUT: Duration = Duration::from_secs(20);

/// Each partition's batches, on each of its brokers.
type Logs = BTreeMap<TopicPartition, Vec<(NodeId, Vec<Batch>)>>;

pub(super) fn check(simulation: &mut Simulation) {
    let settled = health::persist(simulation, TIMEOUT, |simulation| {
        let metadata = health::check(simulation)?;
        check_deleted_topics(simulation)?;
        read_equal_logs(simulation, &metadata)
    });
    for (partition, logs) in settled.unwrap_or_else(|problem| panic!("the cluster does not settle: {problem}")) {
        compare_batches(&partition, &logs);
        report::count(Kind::Work, "replicas compared", logs.len());
        if simulation.history.partitions().any(|own| *own == partition) {
            logs.iter().for_each(|(node, batches)| simulation.history.of(&partition).check_replica(*node, batches));
        }
    }
    let mut copies = copies::in_store(&simulation.world.store);
    copies.extend(simulation.world.hosts.iter().flat_map(copies::on_host));
    simulation.history.partitions().for_each(|partition| simulation.history.of(partition).require_last_copies(&copies));
}

/// Fails while a follower has yet to copy the last write.
fn read_equal_logs(simulation: &Simulation, metadata: &Metadata) -> Result<Logs, String> {
    let mut all = Logs::new();
    for (partition, state) in metadata.partitions() {
        let read = |&node: &NodeId| (node, Replica::read(simulation.world.host(node), &partition).batches);
        let logs = Vec::from_iter(state.replicas.iter().map(read));
        // A replica may have been set aside, to be copied afresh, since the metadata was read.
        if let Some((node, _)) = logs.iter().find(|(_, log)| log.is_empty())
            && simulation.history.partitions().any(|own| *own == partition)
            && simulation.history.of(&partition).needs_local_records()
        {
            return Err(format!("broker {node} is in sync, and has no records of {partition}"));
        }
        // Retention may have emptied some.
        let ends = Vec::from_iter(logs.iter().filter_map(|(node, log)| Some((node, log.last()?.header.next_offset()))));
        if ends.windows(2).any(|pair| pair[0].1 != pair[1].1) {
            return Err(format!("the replicas of {partition} end at {ends:?}"));
        }
        all.insert(partition, logs);
    }
    Ok(all)
}

/// Each replica is compacted by itself, so this compares what compaction leaves alone. It covers the internal topics.
fn compare_batches(partition: &TopicPartition, logs: &[(NodeId, Vec<Batch>)]) {
    let mut seen = BTreeMap::new();
    for (node, Batch { header, .. }) in logs.iter().flat_map(|(node, log)| log.iter().map(move |batch| (node, batch))) {
        let own = (header.last_offset(), header.leader_epoch, header.producer);
        let (other_node, other) = *seen.entry(header.base_offset).or_insert((node, own));
        let offset = header.base_offset;
        assert!(
            own == other,
            "at offset {offset} of {partition}, broker {node} has {own:?} and {other_node} has {other:?}"
        );
    }
}

fn check_deleted_topics(simulation: &Simulation) -> Result<(), String> {
    let deleted = simulation.history.deleted_topics.lock();
    for disk in simulation.world.hosts.iter().flat_map(|host| &host.disks) {
        let is_left = |folder: &&PathBuf| {
            let identity =
                String::from_utf8_lossy(&disk.read(folder.join("partition.metadata")).unwrap_or_default()).into_owned();
            let name = folder.to_string_lossy();
            match identity.rsplit(' ').next().and_then(|id| id.parse().ok()) {
                Some(id) => deleted.contains_key(&id),
                // A power cut can take a new folder's topic id. Nothing then shows that its stray was of the deleted topic.
                None => {
                    !name.ends_with("-stray") && deleted.values().any(|topic| name.starts_with(&format!("{topic}-")))
                }
            }
        };
        if let Some(folder) = disk.folders().iter().find(is_left) {
            return Err(format!("{:?} is of a deleted topic", disk.path().join(folder)));
        }
    }
    Ok(())
}
