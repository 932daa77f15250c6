//! Asking the controller for the changes of ISRs that this broker's leaderships and its damaged replicas call for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use kelpie_host::collections::HashSet;
use kelpie_host::threads::ThreadPool;
use kelpie_wire::messages::alter_partition::{AlterPartitionRequest, TopicData, TopicResult};
use kelpie_wire::{ErrorCode, Uuid};
use tokio::time::{self, Instant, sleep_until};

use crate::catalog::{Changed, states_of};
use crate::cluster::Membership;
use crate::partition::Proposal;
use crate::{Catalog, HostedTopic, ReplicaManager};

/// Keeps a request well within what the controller will decode.
const MAX_PARTITIONS: usize = 5_000;
/// How long an image has to show the outcome of a request, before the request is worked out again.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(1);

/// A proposal, with its topic's id and its partition's index.
type Change = (Uuid, i32, Proposal);

/// Asks for the changes of the ISR that become due.
pub async fn keep_isr(replicas: Arc<ReplicaManager>, membership: Arc<Membership>) {
    let (pool, mut watch) = (ThreadPool::new("isr", 1), replicas.catalogs.watch());
    // Only time shows that a follower has fallen behind. It is `None` while nothing is replicated.
    let mut next_full_review = None::<Instant>;
    loop {
        if next_full_review.take_if(|due| *due <= Instant::now()).is_some() {
            watch.revisit(&Changed::Everything);
        }
        let (catalog, changed) = watch.take();
        let is_replicated =
            |topic: &&Arc<HostedTopic>| topic.metadata.partitions.iter().any(|it| it.replicas.len() > 1);
        let topics: Vec<_> = catalog.topics_among(&changed).into_iter().filter(is_replicated).cloned().collect();
        let mut proposals = Vec::new();
        if topics.is_empty() {
            // It would keep the logs of deleted topics open.
            drop(catalog);
        } else {
            next_full_review.get_or_insert(Instant::now() + replicas.settings().cluster.max_lag / 4);
            let replicas = Arc::clone(&replicas);
            proposals = pool.run(move || review(&replicas, &catalog, &topics)).await;
        }
        for proposals in proposals.chunks(MAX_PARTITIONS) {
            ask(&replicas, &membership, proposals).await;
        }
        if proposals.is_empty() {
            tokio::select! {
                () = watch.changed() => {}
                () = replicas.queues.review.notified() => watch.revisit(&Changed::Everything),
                () = sleep_until(next_full_review.unwrap_or_else(Instant::now)), if next_full_review.is_some() => {}
            }
        } else {
            watch.revisit_topics(proposals.iter().map(|&(topic_id, ..)| topic_id));
            // Either way, it is time to look again.
            let _ = time::timeout(OUTCOME_TIMEOUT, watch.changed()).await;
            if replicas.queues.review.notified().now_or_never().is_some() {
                watch.revisit(&Changed::Everything);
            }
        }
    }
}

/// Blocks.
fn review(replicas: &ReplicaManager, catalog: &Catalog, topics: &[Arc<HostedTopic>]) -> Vec<Change> {
    let (sources, is_under_kafka) = (&replicas.sources, replicas.is_under_kafka(&catalog.image));
    let replicated = topics.iter().flat_map(states_of).filter(|(_, _, state)| state.replicas.len() > 1);
    let proposals = replicated.filter_map(|(topic, index, state)| {
        let proposal = match catalog.resignation(topic, index as usize, sources, is_under_kafka) {
            Some(resignation) => resignation,
            None if state.leader != Some(catalog.node) || topic.is_offline(index as usize) => return None,
            None => {
                let partition = topic.partition(index)?;
                let change = partition.review(&catalog.image);
                // Kafka's controller takes no ISR without its leader.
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

async fn ask(replicas: &ReplicaManager, membership: &Membership, proposals: &[Change]) {
    let partition = |(_, index, proposal): &Change| proposal.to_request(*index);
    let topics = proposals.chunk_by(|one, next| one.0 == next.0);
    let request = AlterPartitionRequest {
        broker_id: membership.broker_id,
        broker_epoch: membership.broker_epoch,
        topics: topics
            .map(|run| TopicData { topic_id: run[0].0, partitions: run.iter().map(partition).collect() })
            .collect(),
    };
    let response = membership.call(&request, |response| response.error_code).await;
    if let Err(code) = response.as_ref().map_or(ErrorCode::REQUEST_TIMED_OUT, |it| it.error_code).into_result() {
        tracing::warn!(%code, "cannot change the in-sync sets");
    }
    let catalog = replicas.catalog();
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
