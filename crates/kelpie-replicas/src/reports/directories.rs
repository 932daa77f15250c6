//! Telling Apache Kafka's controllers which directory has each partition.
//!
//! Kafka elects a replica only if it knows that its directory is online (KIP-858). That is also how it learns of one
//! that cannot be used.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kelpie_metadata::Partition;
use kelpie_wire::messages::assign_replicas_to_dirs::{self as wire, AssignReplicasToDirsRequest};
use kelpie_wire::{ErrorCode, Uuid};
use tokio::time::sleep;

use crate::catalog::{CatalogWatch, Replica};
use crate::cluster::Membership;
use crate::{HostedTopic, ReplicaManager};

/// Kafka takes no more in one request.
const MAX_ASSIGNMENTS: usize = 2250;
/// Leaves time for the metadata to show the outcome.
const ASSIGNMENT_INTERVAL: Duration = Duration::from_millis(500);

/// A directory's id, a topic's id and a partition's index.
type Correction = (Uuid, Uuid, i32);

/// Corrects what the controller believes.
pub struct DirectoryAssigner {
    replicas: Arc<ReplicaManager>,
    membership: Arc<Membership>,
    watch: CatalogWatch,
}

impl DirectoryAssigner {
    /// Returns once it has tried to correct all that is wrong now.
    pub async fn start(replicas: Arc<ReplicaManager>, membership: Arc<Membership>) -> Self {
        let mut assigner = Self { watch: replicas.catalogs.watch(), replicas, membership };
        assigner.assign().await;
        assigner
    }

    /// Keeps it right, until Kelpie's controllers have taken over.
    pub async fn run(mut self) {
        let (replicas, mut images) = (Arc::clone(&self.replicas), self.membership.controller.images());
        tokio::select! {
            _ = images.wait_for(|image| !replicas.is_under_kafka(image)) => {}
            never = self.keep_assigning() => match never {},
        }
    }

    async fn keep_assigning(&mut self) -> Infallible {
        loop {
            sleep(ASSIGNMENT_INTERVAL).await;
            if self.assign().await == 0 {
                self.watch.changed().await;
                self.assign().await;
            }
        }
    }

    /// Says how many were wrong.
    async fn assign(&mut self) -> usize {
        let (catalog, changed) = self.watch.take();
        let misplaced: Vec<Correction> = (catalog.states_among(&changed))
            .filter_map(|(topic, index, state)| Some((self.correction(topic, index, state)?, topic.metadata.id, index)))
            .collect();
        self.watch.revisit_topics(misplaced.iter().map(|&(_, topic_id, _)| topic_id));
        for assignments in misplaced.chunks(MAX_ASSIGNMENTS) {
            self.send(assignments).await;
        }
        misplaced.len()
    }

    /// The directory that a replica is in, if the controller believes otherwise.
    fn correction(&self, topic: &HostedTopic, index: i32, state: &Partition) -> Option<Uuid> {
        let node = self.membership.broker_id;
        let believed = state.directory_of(node)?;
        let is_registered = self.replicas.directories().iter().any(|directory| directory.id() == believed);
        let actual = match &topic.replicas[index as usize] {
            Replica::Open(partition) => partition.log().directory().id(),
            Replica::Changing => believed,
            // Kafka knows already of a directory that was not registered, and the partition may come back with it.
            _ if believed != Partition::UNASSIGNED_DIRECTORY && !is_registered => believed,
            // Kafka would hold no election when a replica that has no successor came back.
            _ if state.isr.iter().all(|&id| id == node) => believed,
            _ => Partition::LOST_DIRECTORY,
        };
        (actual != believed).then_some(actual)
    }

    async fn send(&self, assignments: &[Correction]) {
        let mut grouped = BTreeMap::<Uuid, BTreeMap<Uuid, Vec<_>>>::new();
        for &(directory, topic, partition_index) in assignments {
            grouped.entry(directory).or_default().entry(topic).or_default().push(wire::Partition { partition_index });
        }
        let directory = |(id, topics): (_, BTreeMap<_, _>)| wire::Directory {
            id,
            topics: topics.into_iter().map(|(topic_id, partitions)| wire::Topic { topic_id, partitions }).collect(),
        };
        let request = AssignReplicasToDirsRequest {
            broker_id: self.membership.broker_id,
            broker_epoch: self.membership.broker_epoch,
            directories: grouped.into_iter().map(directory).collect(),
        };
        let response = self.membership.call(&request, |it| it.error_code).await;
        if let Err(code) = response.map_or(ErrorCode::REQUEST_TIMED_OUT, |response| response.error_code).into_result() {
            tracing::warn!(%code, "cannot tell the controller which directories the partitions are in");
        }
    }
}
