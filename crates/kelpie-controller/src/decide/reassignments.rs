//! AlterPartitionReassignments v0-v1 and ListPartitionReassignments v0 (KIP-455, KIP-860).
//!
//! During a move a partition has the new replicas and then the old. It ends when the leader reports the new ones in sync.
//! A new replica that a later target leaves out is listed as both adding and removing, so it goes however the move ends.

use std::collections::HashSet;

use kelpie_metadata::records::Record;
use kelpie_metadata::{Image, Partition, Topic};
use kelpie_wire::messages::alter_partition_reassignments::{
    self as alter, AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse, PartitionResult,
    TopicResult,
};
use kelpie_wire::messages::list_partition_reassignments::{
    self as list, ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};
use kelpie_wire::{ErrorCode, NodeId};

use super::leadership::{Election, Reviser};
use super::placement::{bad_assignment, check_brokers};
use super::{Context, Decision, Operation, Refusal, tally};

impl Operation for AlterPartitionReassignmentsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let counts = tally(
            self.topics.iter().flat_map(|it| it.partitions.iter().map(|asked| (&it.name, asked.partition_index))),
        );
        let (mut records, mut responses) = (Vec::new(), Vec::new());
        for alter::Topic { name, partitions } in &self.topics {
            let topic = context.image.topic(name);
            let reviser = topic.map(|topic| Reviser::new(context.image, context.settings, topic));
            let result = |asked: &alter::Partition| {
                let found = reviser.as_ref().zip(topic.and_then(|topic| topic.partition(asked.partition_index)));
                let planned = match found {
                    _ if counts[&(name, asked.partition_index)] > 1 => {
                        Err(Refusal::invalid_request("The partition is named twice."))
                    }
                    Some((reviser, before)) => {
                        plan(context.image, reviser, before, asked, self.allow_replication_factor_change)
                    }
                    None => Err(Refusal::unknown_topic()),
                };
                let (error_code, error_message) = Refusal::fields(planned.as_ref().err());
                records.extend(planned.unwrap_or_default());
                PartitionResult { partition_index: asked.partition_index, error_code, error_message }
            };
            responses.push(TopicResult { name: name.clone(), partitions: partitions.iter().map(result).collect() });
        }
        let reply = AlterPartitionReassignmentsResponse {
            allow_replication_factor_change: self.allow_replication_factor_change,
            error_message: None,
            responses,
            ..Default::default()
        };
        Decision::for_client(records, reply, false)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let (error_code, error_message) = Refusal::fields(Some(refusal));
        let refused = |asked: &alter::Partition| PartitionResult {
            partition_index: asked.partition_index,
            error_code,
            error_message: error_message.clone(),
        };
        let refused = |alter::Topic { name, partitions }: &_| TopicResult {
            name: name.clone(),
            partitions: partitions.iter().map(refused).collect(),
        };
        let responses = self.topics.iter().map(refused).collect();
        AlterPartitionReassignmentsResponse { error_code, error_message, responses, ..Default::default() }
    }
}

fn plan(
    image: &Image,
    reviser: &Reviser<'_>,
    before: &Partition,
    asked: &alter::Partition,
    may_change_factor: bool,
) -> Result<Option<Record>, Refusal> {
    let original = without(&before.replicas, &before.adding);
    let next = match &asked.replicas {
        Some(target) => {
            check_brokers(image, target)?;
            let factor = before.replicas.len() - before.removing.len();
            if !may_change_factor && target.len() != factor {
                let message = format!("The replication factor is changed from {factor} to {}", target.len());
                return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
            }
            let removing = without(&before.replicas, target);
            let replicas = [&target[..], &removing].concat();
            Partition { adding: without(&replicas, &original), replicas, removing, ..before.clone() }
        }
        None if !before.is_moving() => {
            return Err(Refusal::new(
                ErrorCode::NO_REASSIGNMENT_IN_PROGRESS,
                "No partition reassignment is in progress.",
            ));
        }
        None => {
            let complete = Some([&before.isr[..], &before.elr].concat()).filter(|complete| !complete.is_empty());
            let complete = complete.unwrap_or_else(|| before.last_known_elr.iter().take(1).copied().collect());
            let may_lose_records = without(&complete, &before.adding).is_empty() && !before.was_never_led();
            if may_lose_records && !reviser.allows_unclean_election() {
                return Err(bad_assignment(
                    "Unable to revert the partition assignment, since its new replicas may be the only ones with all its records.",
                ));
            }
            let isr = without(&before.isr, &before.adding);
            Partition { replicas: original, isr, adding: Vec::new(), removing: Vec::new(), ..before.clone() }
        }
    };
    Ok(reviser.change_if_any(asked.partition_index, before, reviser.settle(before, next, Election::IfNeeded, None)))
}

fn without(all: &[NodeId], unwanted: &[NodeId]) -> Vec<NodeId> {
    all.iter().copied().filter(|id| !unwanted.contains(id)).collect()
}

impl Operation for ListPartitionReassignmentsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let asked: Option<HashSet<_>> = self.topics.as_ref().map(|topics| {
            topics.iter().flat_map(|topic| topic.partition_indexes.iter().map(|&index| (&topic.name, index))).collect()
        });
        let moves = |topic: &Topic| {
            let is_asked = |index| asked.as_ref().is_none_or(|asked| asked.contains(&(&topic.name, index)));
            let moving = topic.partitions.iter().zip(0..).filter(|&(it, index)| it.is_moving() && is_asked(index));
            let partitions = moving.map(|(partition, partition_index)| list::Partition {
                partition_index,
                replicas: partition.replicas.clone(),
                adding_replicas: partition.adding.clone(),
                removing_replicas: partition.removing.clone(),
            });
            list::Topic { name: topic.name.clone(), partitions: partitions.collect() }
        };
        let topics = context.image.topics().map(|topic| moves(topic)).filter(|it| !it.partitions.is_empty()).collect();
        let reply = ListPartitionReassignmentsResponse { topics, error_message: None, ..Default::default() };
        Ok(Decision { records: Vec::new(), reply })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let (error_code, error_message) = Refusal::fields(Some(refusal));
        let bare = |asked: &list::TopicQuery| list::Topic { name: asked.name.clone(), partitions: Vec::new() };
        let topics = self.topics.iter().flatten().map(bare).collect();
        ListPartitionReassignmentsResponse { error_code, error_message, topics, ..Default::default() }
    }
}
