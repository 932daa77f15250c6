//! Writing batches, as an idempotent producer does.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::init_producer_id::InitProducerIdRequest;
use kelpie_wire::messages::produce::{PartitionData, ProduceRequest, ProduceResponse, TopicData};
use kelpie_wire::{Bytes, Offset, ProducerId, Records};

use crate::routing::leaders::{Asked, LeaderApi, by_topic};
use crate::{Answers, Client, Error, TopicPartition};

/// Later versions differ only in naming a topic by its id.
const VERSIONS_WITH_NAMES: RangeInclusive<i16> = 3..=12;
const ALL_IN_SYNC_REPLICAS: i16 = -1;

/// What a producer puts in its batches so that a leader can tell a repeat from a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProducerIdentity {
    /// Its id.
    pub id: ProducerId,
    /// Its epoch.
    pub epoch: i16,
}

impl Client {
    /// Gets a new identity, without a transactional id.
    pub fn init_producer_id(&self) -> BoxFuture<'_, Result<ProducerIdentity, Error>> {
        Box::pin(async move {
            let request = InitProducerIdRequest { transaction_timeout_ms: i32::MAX, ..Default::default() };
            self.retry_one(|_| async {
                let response = self.ask_any(&request, 0..).await?;
                response.error_code.into_result().map_err(Error::Cluster)?;
                Ok(ProducerIdentity {
                    id: response.producer_id.ok_or(Error::Unanswered)?,
                    epoch: response.producer_epoch,
                })
            })
            .await
        })
    }

    /// Appends one batch to each partition with `acks=all`, and gives its first offset.
    ///
    /// A batch whose answer was lost is sent again, so it must carry an identity and a sequence number, and a
    /// partition's next batch must wait for this call.
    pub fn produce(&self, batches: BTreeMap<TopicPartition, Bytes>) -> BoxFuture<'_, Answers<Offset>> {
        Box::pin(async move { self.ask_leaders(&Produce { timeout_ms: self.broker_timeout_ms() }, batches).await })
    }
}

struct Produce {
    timeout_ms: i32,
}

impl LeaderApi for Produce {
    type Request = ProduceRequest;
    type Question = Bytes;
    type Answer = Offset;

    fn request(&self, asked: &[Asked<Bytes>]) -> (ProduceRequest, RangeInclusive<i16>) {
        let partition = |asked: &Asked<Bytes>| PartitionData {
            index: asked.partition.partition,
            records: Some(Records::Bytes(asked.question.clone())),
        };
        let topics = by_topic(asked).map(|asked| TopicData {
            name: asked[0].partition.topic.clone(),
            partition_data: asked.iter().map(partition).collect(),
            ..TopicData::default()
        });
        let request = ProduceRequest {
            transactional_id: None,
            acks: ALL_IN_SYNC_REPLICAS,
            timeout_ms: self.timeout_ms,
            topic_data: topics.collect(),
        };
        (request, VERSIONS_WITH_NAMES)
    }

    fn answers(_: &[Asked<Bytes>], response: ProduceResponse) -> Answers<Offset> {
        let mut answers = Answers::new();
        for topic in response.responses {
            for answer in topic.partition_responses {
                let first_culprit = answer.record_errors.into_iter().find_map(|error| error.batch_index_error_message);
                let outcome = match answer.error_code.into_result() {
                    Ok(()) => answer.base_offset.ok_or(Error::Unanswered),
                    Err(code) => Err(Error::Partition(code).explained(first_culprit.or(answer.error_message))),
                };
                answers.insert(TopicPartition::of(&topic.name, answer.index), outcome);
            }
        }
        answers
    }
}
