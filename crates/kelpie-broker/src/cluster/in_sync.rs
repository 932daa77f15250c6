//! Asking the controller for the changes of ISRs that this broker's leaderships and its damaged replicas call for.

use std::sync::Arc;
use std::time::Duration;

use kelpie_host::collections::HashSet;
use kelpie_wire::messages::alter_partition::{AlterPartitionRequest, PartitionData, TopicData, TopicResult};
use kelpie_wire::{ErrorCode, Uuid};
use tokio::time::{self, sleep};

use crate::broker::Broker;
use crate::replicas::{Catalog, Proposal, Sources};

/// Keeps a request well within what the controller will decode.
const MAX_PARTITIONS: usize = 5_000;
/// How long an image has to show the outcome of a request, before the request is worked out again.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) async fn keep_in_sync(broker: Arc<Broker>) {
    let mut applied = broker.applied.subscribe();
    loop {
        applied.mark_unchanged();
        let (catalog, is_under_kafka) = (broker.replicas.catalog(), broker.replicas.is_under_kafka);
        let is_replicated = !broker.is_only_broker() || catalog.states().any(|(_, _, state)| state.replicas.len() > 1);
        let proposals = if is_replicated {
            let agenda = Arc::clone(&broker.replicas.agenda);
            broker.pools.followers.run(move || review(&catalog, &agenda.sources, is_under_kafka)).await
        } else {
            Vec::new()
        };
        for proposals in proposals.chunks(MAX_PARTITIONS) {
            ask(&broker, proposals).await;
        }
        if proposals.is_empty() {
            tokio::select! {
                _ = applied.changed() => {}
                () = broker.replicas.agenda.review.notified() => {}
                () = sleep(broker.settings.cluster.max_lag / 4), if is_replicated => {}
            }
        } else {
            // Either way, it is time to look again.
            let _ = time::timeout(OUTCOME_TIMEOUT, applied.changed()).await;
        }
    }
}

/// Blocks.
fn review(catalog: &Catalog, sources: &Sources, is_under_kafka: bool) -> Vec<(Uuid, i32, Proposal)> {
    let replicated = catalog.states().filter(|(_, _, state)| state.replicas.len() > 1);
    let proposals = replicated.filter_map(|(topic, index, state)| {
        let proposal = match catalog.resignation(topic, index as usize, sources, is_under_kafka) {
            Some(resignation) => resignation,
            None if state.leader != Some(catalog.node) || topic.is_offline(index as usize) => return None,
            None => {
                let partition = topic.partition(index)?;
                let change = partition.review(&catalog.image);
                // Kafka's controller takes no set without its leader.
                if is_under_kafka { change } else { partition.hand_over().or(change) }?
            }
        };
        let (partition, from) =
            (format_args!("{}-{index}", topic.metadata.name), Vec::from_iter(state.isr.iter().map(|id| id.0)));
        let to = Vec::from_iter(proposal.isr.iter().map(|member| member.broker_id.0));
        if from.iter().all(|id| to.contains(id)) {
            tracing::debug!(%partition, ?from, ?to, "asking to grow the in-sync set");
        } else {
            tracing::warn!(%partition, ?from, ?to, "asking to shrink the in-sync set");
        }
        Some((topic.metadata.id, index, proposal))
    });
    proposals.collect()
}

async fn ask(broker: &Broker, proposals: &[(Uuid, i32, Proposal)]) {
    let partition = |(_, index, proposal): &(Uuid, i32, Proposal)| PartitionData {
        partition_index: *index,
        leader_epoch: proposal.leader_epoch,
        new_isr_with_epochs: proposal.isr.clone(),
        leader_recovery_state: 0,
        partition_epoch: proposal.partition_epoch,
    };
    let topics = proposals.chunk_by(|one, next| one.0 == next.0);
    let request = AlterPartitionRequest {
        broker_id: broker.membership.broker_id,
        broker_epoch: broker.membership.broker_epoch,
        topics: topics
            .map(|run| TopicData { topic_id: run[0].0, partitions: run.iter().map(partition).collect() })
            .collect(),
    };
    let timeout = broker.settings.cluster.session_timeout;
    let response = broker.controller.call(&request, timeout, |response| response.error_code).await;
    if let Err(code) = response.as_ref().map_or(ErrorCode::REQUEST_TIMED_OUT, |it| it.error_code).into_result() {
        tracing::warn!(%code, "cannot change the in-sync sets");
    }
    let catalog = broker.replicas.catalog();
    let asked: HashSet<_> =
        proposals.iter().map(|(id, index, proposal)| (*id, *index, proposal.partition_epoch)).collect();
    for TopicResult { topic_id, partitions } in response.iter().flat_map(|response| &response.topics) {
        for result in partitions.iter().filter(|result| result.error_code == ErrorCode::NONE) {
            if asked.contains(&(*topic_id, result.partition_index, result.partition_epoch))
                && let Some(partition) =
                    catalog.topic_by_id(*topic_id).ok().and_then(|it| it.partition(result.partition_index))
            {
                partition.note_unchanged(result.partition_epoch);
            }
        }
    }
    let results = response.iter().flat_map(|response| &response.topics).flat_map(|topic| &topic.partitions);
    if let Some(code) = results.map(|result| result.error_code).find(|&code| code != ErrorCode::NONE) {
        tracing::info!(%code, "the controller refused a change of an in-sync set; it will be worked out again");
    }
}
