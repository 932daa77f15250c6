//! AlterPartition v3 (KIP-497, KIP-903).
//!
//! Two things differ from Kafka. An accepted request always raises the partition epoch, which is how a leader makes
//! sure that an earlier one cannot take effect late. And a replica that cannot use its log may resign, whether or not it
//! leads: it asks for a set without itself, and is then neither in sync nor eligible, from a new leader epoch on. A
//! leader with a full disk asks for such a set too, but keeps its log and so may stay eligible.

use kelpie_metadata::records::Record;
use kelpie_metadata::{Partition, Topic};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::alter_partition::{
    AlterPartitionRequest, AlterPartitionResponse, BrokerState, PartitionData, PartitionResult, TopicResult,
};

use super::leadership::{Election, Reviser};
use super::{Context, Decision, Operation, Refusal, tally};

impl Operation for AlterPartitionRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        context.sender(self.broker_id, self.broker_epoch)?;
        let named =
            self.topics.iter().flat_map(|it| it.partitions.iter().map(|asked| (it.topic_id, asked.partition_index)));
        if tally(named).values().any(|&count| count > 1) {
            return Err(Refusal::invalid_request("A partition is named twice."));
        }
        let (mut records, mut topics) = (Vec::new(), Vec::new());
        for asked in &self.topics {
            let topic = context.image.topic_by_id(asked.topic_id);
            let topic = topic.map(|topic| (&**topic, Reviser::new(context.image, context.settings, topic)));
            let result = |asked: &PartitionData| {
                let topic = topic.as_ref().ok_or(ErrorCode::UNKNOWN_TOPIC_ID);
                match topic.and_then(|(topic, reviser)| alter(context, self, topic, reviser, asked)) {
                    Ok((record, result)) => {
                        records.push(record);
                        result
                    }
                    Err(error_code) => {
                        PartitionResult { partition_index: asked.partition_index, error_code, ..Default::default() }
                    }
                }
            };
            topics.push(TopicResult {
                topic_id: asked.topic_id,
                partitions: asked.partitions.iter().map(result).collect(),
            });
        }
        Ok(Decision { records, reply: AlterPartitionResponse { topics, ..Default::default() } })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        AlterPartitionResponse { error_code: refusal.code, ..Default::default() }
    }
}

fn alter(
    context: &Context<'_>,
    request: &AlterPartitionRequest,
    topic: &Topic,
    reviser: &Reviser<'_>,
    asked: &PartitionData,
) -> Result<(Record, PartitionResult), ErrorCode> {
    let before = topic.partition(asked.partition_index).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    let isr: Vec<_> = asked.new_isr_with_epochs.iter().map(|member| member.broker_id).collect();
    let is_eligible = |&BrokerState { broker_id, broker_epoch }: &BrokerState| {
        context.image.live_broker(broker_id).is_some_and(|broker| broker_epoch == -1 || broker_epoch == broker.epoch)
    };
    // Those that were last known to be eligible can follow a leader that has lost its log, once their logs are compared.
    let last_known = before.last_known_elr.iter().filter(|&&id| !asked.keeps_log && id != request.broker_id);
    let has_leader =
        !isr.is_empty() || before.elr.iter().chain(last_known).any(|&id| context.image.live_broker(id).is_some());
    let is_sound = has_leader && before.replicas.iter().filter(|id| isr.contains(id)).count() == isr.len();
    let resigned = Some(request.broker_id).filter(|sender| !isr.contains(sender) && !asked.keeps_log);
    let is_entitled = match before.leader {
        Some(leader) if leader != request.broker_id => {
            before.replicas.contains(&request.broker_id)
                && isr.iter().eq(before.isr.iter().filter(|&&id| id != request.broker_id))
        }
        leader => leader.is_some(),
    };
    if asked.leader_epoch > before.leader_epoch || asked.partition_epoch > before.partition_epoch {
        return Err(ErrorCode::NOT_CONTROLLER);
    } else if asked.leader_epoch < before.leader_epoch {
        return Err(ErrorCode::FENCED_LEADER_EPOCH);
    } else if asked.partition_epoch < before.partition_epoch {
        return Err(ErrorCode::INVALID_UPDATE_VERSION);
    } else if !is_entitled || !is_sound {
        return Err(ErrorCode::INVALID_REQUEST);
    } else if !asked.new_isr_with_epochs.iter().all(is_eligible) {
        return Err(ErrorCode::INELIGIBLE_REPLICA);
    }

    // It is about to begin an empty copy, which says nothing of how far the partition went.
    let last_known_elr = before.last_known_elr.iter().copied().filter(|&id| Some(id) != resigned).collect();
    let next =
        reviser.settle(before, Partition { isr, last_known_elr, ..before.clone() }, Election::IfNeeded, resigned);
    let mut result = PartitionResult {
        partition_index: asked.partition_index,
        leader_id: next.leader.unwrap_or(request.broker_id),
        leader_epoch: before.leader_epoch,
        isr: next.isr.clone(),
        partition_epoch: before.partition_epoch.saturating_add(1),
        ..Default::default()
    };
    let begins_epoch =
        resigned.is_some() || next.leader != before.leader || next.replicas.len() < before.replicas.len();
    result.leader_epoch.0 += i32::from(begins_epoch);
    let change = if begins_epoch { Reviser::change_epoch } else { Reviser::change };
    Ok((change(reviser, asked.partition_index, before, next), result))
}
