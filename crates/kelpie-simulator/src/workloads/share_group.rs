//! Members of a share group (KIP-932), which accept, reject and release records, and sit on some until the locks run out.

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_wire::batch::Batch;
use kelpie_wire::messages::share_acknowledge::{
    ACCEPT, AcknowledgementBatch, GAP, Partition, REJECT, RELEASE, ShareAcknowledgeRequest, Topic,
};
use kelpie_wire::messages::share_fetch::{
    BATCH_OPTIMIZED, ForgottenTopic, OPEN, PartitionData, RECORD_LIMIT, ShareFetchRequest,
};
use kelpie_wire::messages::share_group_heartbeat::ShareGroupHeartbeatRequest;
use kelpie_wire::{ErrorCode, NodeId, Offset, Str, Uuid};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::Client;
use crate::clock;
use crate::connections::KeyType;
use crate::entropy::{duration, number, one_in, pick};
use crate::simulation::Simulation;

const GROUP: &str = "queue";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conduct {
    Fickle,
    /// It accepts all that it can get.
    Diligent,
}

/// It reads one partition at a time, whether or not that is assigned to it, so that members often compete.
pub(crate) struct ShareMember {
    client: Client,
    id: Str,
    topic_ids: BTreeMap<Str, Uuid>,
    /// Each session's next epoch, and the one partition that it has.
    sessions: BTreeMap<NodeId, (i32, Uuid, i32)>,
}

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    [(); 2].map(|()| simulation.world.spawn(run(ShareMember::new(Client::new(simulation))))).into()
}

async fn run(mut member: ShareMember) {
    loop {
        let partition = member.client.any_partition();
        // The history has seen all that matters of it.
        let _ = member.consume(&partition, Conduct::Fickle).await;
        sleep(duration(20..200)).await;
    }
}

impl ShareMember {
    pub(crate) fn new(client: Client) -> Self {
        let id = format!("member-{}", number(0..u64::MAX)).into();
        Self { client, id, topic_ids: BTreeMap::new(), sessions: BTreeMap::new() }
    }

    /// Fetches once, and acknowledges what it gets. After a failure it backs off.
    pub(crate) async fn consume(&mut self, partition: &TopicPartition, conduct: Conduct) -> Result<(), ErrorCode> {
        let outcome = self.try_to_consume(partition, conduct).await;
        if outcome.is_err() {
            self.topic_ids.clear();
            self.client.connections.back_off().await;
        }
        outcome
    }

    async fn try_to_consume(&mut self, partition: &TopicPartition, conduct: Conduct) -> Result<(), ErrorCode> {
        if self.topic_ids.is_empty() || one_in(10) {
            self.join().await?;
        }
        let topic_id = *self.topic_ids.get(&partition.topic).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        let (leader, _) = self.client.connections.leader(partition)?;
        let asked = clock::now();
        let answer = self.fetch(leader, topic_id, partition.partition, conduct).await?;
        let (batches, settled) = self.process(partition, answer, asked, conduct);
        if batches.is_empty() || conduct == Conduct::Fickle && one_in(15) {
            return Ok(());
        }
        self.client.history.deliveries.lock().settle(partition, &settled);
        let partitions = vec![Partition { partition_index: partition.partition, acknowledgement_batches: batches }];
        self.acknowledge(leader, Topic { topic_id, partitions }).await?;
        self.client.history.deliveries.lock().confirm(partition, &settled);
        Ok(())
    }

    async fn join(&mut self) -> Result<(), ErrorCode> {
        let connections = &mut self.client.connections;
        let coordinator = connections.find_coordinator(KeyType::Group, &GROUP.into()).await?;
        let heartbeat = ShareGroupHeartbeatRequest {
            group_id: GROUP.into(),
            member_id: self.id.clone(),
            subscribed_topic_names: Some(self.client.history.partitions().map(|it| it.topic.clone()).collect()),
            ..Default::default()
        };
        connections.call(coordinator, &heartbeat, 1).await?.error_code.into_result()?;
        let topics = connections.metadata().await?.topics.into_iter();
        self.topic_ids = topics.filter_map(|topic| Some((topic.name?, topic.topic_id))).collect();
        Ok(())
    }

    async fn fetch(
        &mut self,
        leader: NodeId,
        topic_id: Uuid,
        index: i32,
        conduct: Conduct,
    ) -> Result<PartitionData, ErrorCode> {
        let session = self.sessions.remove(&leader);
        let epoch = session.map_or(OPEN, |(epoch, ..)| epoch);
        let forgotten = session.filter(|&(_, last_topic, last)| (last_topic, last) != (topic_id, index));
        let forgotten = forgotten.map(|(_, topic_id, last)| ForgottenTopic { topic_id, partitions: vec![last] });
        let request = ShareFetchRequest {
            group_id: Some(GROUP.into()),
            member_id: Some(self.id.clone()),
            share_session_epoch: epoch,
            max_wait_ms: 200,
            min_bytes: 1,
            max_records: if conduct == Conduct::Fickle { pick([3, 20, 100]) } else { 100 },
            share_acquire_mode: pick([BATCH_OPTIMIZED, RECORD_LIMIT]),
            topics: vec![Topic {
                topic_id,
                partitions: vec![Partition { partition_index: index, ..Default::default() }],
            }],
            forgotten_topics_data: Vec::from_iter(forgotten),
            ..Default::default()
        };
        let mut response = self.client.connections.call(leader, &request, 2).await?;
        response.error_code.into_result()?;
        self.sessions.insert(leader, (epoch + 1, topic_id, index));
        let answer = response.responses.remove(0).partitions.remove(0);
        answer.error_code.into_result().map(|()| answer)
    }

    /// Gives the acknowledgements, and the offsets that they finish.
    fn process(
        &self,
        partition: &TopicPartition,
        answer: PartitionData,
        asked: Duration,
        conduct: Conduct,
    ) -> (Vec<AcknowledgementBatch>, Vec<Offset>) {
        let (mut bytes, mut present) = (answer.records.into_bytes().unwrap_or_default(), Vec::new());
        while !bytes.is_empty() {
            let records = Batch::split_from(&mut bytes).and_then(|batch| batch.verify().and_then(|()| batch.records()));
            let records = records.unwrap_or_else(|error| panic!("{partition} gave a share group a bad batch: {error}"));
            present.extend(records.iter().map(|record| record.offset));
        }
        let (mut batches, mut settled) = (Vec::new(), Vec::new());
        for run in answer.acquired_records {
            let mut acknowledge_types = Vec::new();
            for offset in (run.first_offset.0..=run.last_offset.0).map(Offset) {
                self.client.history.deliveries.lock().deliver(partition, offset, asked);
                let verdict = match conduct {
                    _ if !present.contains(&offset) => GAP,
                    Conduct::Fickle if one_in(10) => pick([RELEASE, REJECT]),
                    Conduct::Fickle | Conduct::Diligent => ACCEPT,
                };
                settled.extend(matches!(verdict, ACCEPT | REJECT).then_some(offset));
                acknowledge_types.push(verdict);
            }
            let (first_offset, last_offset) = (run.first_offset, run.last_offset);
            batches.push(AcknowledgementBatch { first_offset, last_offset, acknowledge_types });
        }
        (batches, settled)
    }

    async fn acknowledge(&mut self, leader: NodeId, topic: Topic) -> Result<(), ErrorCode> {
        let (epoch, topic_id, index) = self.sessions.remove(&leader).expect("it has just fetched");
        let request = ShareAcknowledgeRequest {
            group_id: Some(GROUP.into()),
            member_id: Some(self.id.clone()),
            share_session_epoch: epoch,
            is_renew_ack: false,
            topics: vec![topic],
        };
        let response = self.client.connections.call(leader, &request, 2).await?;
        response.error_code.into_result()?;
        self.sessions.insert(leader, (epoch + 1, topic_id, index));
        response.responses[0].partitions[0].error_code.into_result()
    }
}
