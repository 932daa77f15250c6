//! What a broker does only under Apache Kafka's controllers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kelpie_metadata::{Lacks, Partition};
use kelpie_settings::Settings;
use kelpie_wire::messages::assign_replicas_to_dirs::{self as wire, AssignReplicasToDirsRequest};
use kelpie_wire::{ErrorCode, Uuid};
use tokio::time::sleep;

use super::ControllerLink;
use crate::NodeError;
use crate::broker::Broker;

/// Kafka takes no more in one request.
const MAX_ASSIGNMENTS: usize = 2250;
/// Kafka's log gains a record twice a second, and the partitions need not be gone through for each.
const ASSIGNMENT_INTERVAL: Duration = Duration::from_millis(500);

/// Decides whether to join, before registering would cost a Kafka broker on these directories its clean stop.
pub(crate) async fn check_before_joining(link: &ControllerLink, settings: &Settings) -> Result<(), NodeError> {
    if settings.tier.is_some() {
        return Err(NodeError::TieringUnderKafka);
    }
    let (image, controller) = link.first_current_image().await;
    let lacks = image.lacks();
    if !lacks.is_empty() {
        return Err(Lacks { lacks, controller }.into());
    }
    Ok(kelpie_controller::kafka::check_broker(&image, settings.node_id)?)
}

/// Kafka elects a replica only if it knows that its directory is online (KIP-858). That is also how it learns of one
/// that cannot be used.
pub(crate) async fn keep_directories_assigned(broker: Arc<Broker>) {
    let mut applied = broker.applied.subscribe();
    while applied.changed().await.is_ok() {
        assign_directories(&broker).await;
        sleep(ASSIGNMENT_INTERVAL).await;
    }
}

pub(crate) async fn assign_directories(broker: &Broker) {
    let catalog = broker.replicas.catalog();
    let misplaced = catalog.states().filter_map(|(topic, index, state)| {
        let believed = state.directory_of(catalog.node)?;
        let actual = match topic.partition(index) {
            Some(partition) => partition.log().directory().id(),
            // Kafka knows already of a directory that was not registered, and the partition may come back with it.
            None if believed != Partition::UNASSIGNED_DIRECTORY && !broker.replicas.has_directory(believed) => believed,
            // Kafka would hold no election when a replica that has no heir came back.
            None if state.isr.iter().all(|&id| id == catalog.node) => believed,
            None => Partition::LOST_DIRECTORY,
        };
        (actual != believed).then_some((actual, topic.metadata.id, index))
    });
    for assignments in Vec::from_iter(misplaced).chunks(MAX_ASSIGNMENTS) {
        let mut grouped = BTreeMap::<Uuid, BTreeMap<Uuid, Vec<_>>>::new();
        for &(directory, topic, partition_index) in assignments {
            grouped.entry(directory).or_default().entry(topic).or_default().push(wire::Partition { partition_index });
        }
        let directory = |(id, topics): (_, BTreeMap<_, _>)| wire::Directory {
            id,
            topics: topics.into_iter().map(|(topic_id, partitions)| wire::Topic { topic_id, partitions }).collect(),
        };
        let request = AssignReplicasToDirsRequest {
            broker_id: broker.membership.broker_id,
            broker_epoch: broker.membership.broker_epoch,
            directories: grouped.into_iter().map(directory).collect(),
        };
        let response =
            broker.controller.call(&request, broker.settings.cluster.session_timeout, |it| it.error_code).await;
        if let Err(code) = response.map_or(ErrorCode::REQUEST_TIMED_OUT, |response| response.error_code).into_result() {
            tracing::warn!(%code, "cannot tell the controller which directories the partitions are in");
        }
    }
}
