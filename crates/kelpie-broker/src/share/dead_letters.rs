//! Writing the records that a share group has failed on to its dead-letter topic (KIP-1191).
//!
//! A failure that may pass is waited out. If the topic is missing or refuses a record, the record is given up as it is
//! in Kafka, since its partition would otherwise stall. It is still in its own topic.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::{Cursors, Outcome, ReadFailure};
use kelpie_host::clock;
use kelpie_log::Loaded;
use kelpie_replicas::cluster::BrokerClient;
use kelpie_replicas::{Acks, HostedTopic, ProducedBatch, WriteError};
use kelpie_settings::ShareGroupSettings;
use kelpie_share::{Cause, DeadLetters};
use kelpie_wire::batch::{Batch, BatchBuilder, BatchError, Record};
use kelpie_wire::messages::create_topics::{NewConfig, NewTopic};
use kelpie_wire::messages::produce::{PartitionData, ProduceRequest, TopicData};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, Offset, Records};

use super::cached::CachedPartition;
use super::counts::{Event, ShareCounts};
use super::reading::{Reads, fetch_of, params};
use crate::{Admin, codes};

/// The topic setting without which no share group may write to a topic.
const ENABLE_CONFIG: &str = "errors.deadletterqueue.group.enable";
const TIMEOUT: Duration = Duration::from_secs(5);
/// How much is written at a time. Only a single record may be larger.
const ROUND_BYTES: usize = 1 << 20;

pub(super) struct DeadLetterQueue {
    reads: Arc<Reads>,
    admin: Arc<Admin>,
    to_leaders: BrokerClient,
    counts: Arc<ShareCounts>,
}

enum Failure {
    MayPass,
    /// Says why, for the operator.
    Lasting(String),
}

/// The records that could be read of some offsets, and where those offsets end.
type Originals = (BTreeMap<Offset, Record>, Offset);

impl DeadLetterQueue {
    pub(super) fn new(reads: &Arc<Reads>, admin: &Arc<Admin>, counts: &Arc<ShareCounts>) -> Self {
        let to_leaders = BrokerClient::new("dead-letters", admin.replicas.settings(), &admin.controller);
        Self { reads: Arc::clone(reads), admin: Arc::clone(admin), to_leaders, counts: Arc::clone(counts) }
    }

    /// Deals with at least the first of the letters, and gives the offset after the last. `None` asks for another try.
    pub(super) async fn write(
        &self,
        source: &CachedPartition,
        letters: &DeadLetters,
        settings: &ShareGroupSettings,
    ) -> Option<Offset> {
        let Range { start, end } = letters.offsets;
        let (event, end) = match self.try_write(source, letters, settings).await {
            Ok(end) => (Event::DeadLettered, end),
            Err(Failure::MayPass) => return None,
            Err(Failure::Lasting(cause)) => {
                let (share_partition, last) = (&source.key, end + -1);
                tracing::warn!(%share_partition, first = %start, %last, cause, "records go to no dead-letter topic");
                (Event::DeadLetterDropped, end)
            }
        };
        self.counts.add(event, end - start);
        Some(end)
    }

    async fn try_write(
        &self,
        source: &CachedPartition,
        letters: &DeadLetters,
        settings: &ShareGroupSettings,
    ) -> Result<Offset, Failure> {
        let topic = self.topic(settings.dead_letter_topic.as_deref()).await?;
        let originals = match settings.copies_dead_letters {
            true => self.read(source, letters.offsets.clone()).await?,
            false => (BTreeMap::new(), letters.offsets.end),
        };
        let batch = self.pack(source, letters, originals, topic.rules.max_batch_bytes())?;
        let index = source.key.partition % topic.metadata.partitions.len().max(1) as i32;
        match self.produce(&topic, index, batch.to_vec().into()).await {
            Ok(()) => Ok(letters.offsets.start + batch.header.record_count.into()),
            Err(
                code @ (ErrorCode::INVALID_RECORD
                | ErrorCode::INVALID_TIMESTAMP
                | ErrorCode::MESSAGE_TOO_LARGE
                | ErrorCode::RECORD_LIST_TOO_LARGE
                | ErrorCode::TOPIC_AUTHORIZATION_FAILED),
            ) => Err(Failure::Lasting(format!("{} refuses them with {code}", topic.metadata.name))),
            Err(_) => Err(Failure::MayPass),
        }
    }

    async fn topic(&self, name: Option<&str>) -> Result<Arc<HostedTopic>, Failure> {
        let (replicas, lasting) = (&self.admin.replicas, Failure::Lasting);
        let (settings, name) = (&replicas.settings().groups.share, name.ok_or_else(|| lasting("none is set".into()))?);
        if !settings.allows_dead_letter_topic(name) || kelpie_metadata::validate_topic_name(name).is_err() {
            return Err(lasting(format!("{name} is no topic name with errors.deadletterqueue.topic.name.prefix")));
        }
        if replicas.catalog().topic(name).is_err() {
            if !settings.creates_dead_letter_topics {
                return Err(lasting(format!("{name} does not exist")));
            }
            let configs = vec![NewConfig { name: ENABLE_CONFIG.into(), value: Some("true".into()) }];
            let topic = NewTopic {
                name: name.into(),
                num_partitions: -1,
                replication_factor: -1,
                configs,
                ..Default::default()
            };
            self.admin.create_own_topic(topic).await;
        }
        let topic = replicas.catalog().topic(name).cloned().map_err(|_| Failure::MayPass)?;
        let is_enabled =
            topic.metadata.configs.get(ENABLE_CONFIG).is_some_and(|it| it.trim().eq_ignore_ascii_case("true"));
        if is_enabled { Ok(topic) } else { Err(lasting(format!("{name} lacks {ENABLE_CONFIG}=true"))) }
    }

    /// A record that has been deleted or damaged has a letter all the same, without its key and value.
    async fn read(&self, source: &CachedPartition, offsets: Range<Offset>) -> Result<Originals, Failure> {
        let wanted = [(source.id(), source.leader_epoch, offsets.start)];
        let fetch = fetch_of(wanted, params(IsolationLevel::ReadUncommitted, 1, 1), TIMEOUT);
        let fetched = self.reads.fetch(fetch, &mut Cursors::default(), std::future::pending()).await;
        let mut fetched = fetched.map_err(|_| Failure::MayPass)?;
        let nothing = (BTreeMap::new(), offsets.start + 1);
        match fetched.results.pop().map(|result| result.outcome) {
            Some(Ok((_, Outcome::Records(Loaded::Bytes(bytes), _)))) => {
                Ok(self.reads.cold_pool().run(move || unpack(bytes, offsets)).await.unwrap_or(nothing))
            }
            Some(Err(ReadFailure::OutOfRange | ReadFailure::Damaged)) => Ok(nothing),
            _ => Err(Failure::MayPass),
        }
    }

    fn pack(
        &self,
        source: &CachedPartition,
        letters: &DeadLetters,
        (mut originals, end): Originals,
        max_bytes: usize,
    ) -> Result<Batch, Failure> {
        let (replicas, mut batch) = (&self.admin.replicas, BatchBuilder::default());
        let name =
            replicas.catalog().topic_by_id(source.key.topic_id).map_err(|_| Failure::MayPass)?.metadata.name.clone();
        let timestamp = replicas.clock().now().for_stamps();
        for offset in (letters.offsets.start.0..end.0).map(Offset) {
            let (key, value) = originals.remove(&offset).map(|it| (it.key, it.value)).unwrap_or_default();
            let letter = Record { offset, timestamp, key, value, headers: headers(&name, source, offset, letters) };
            if offset > letters.offsets.start {
                if !batch.push_within(&letter, max_bytes.min(ROUND_BYTES)) {
                    break;
                }
            } else if !batch.push_within(&letter, max_bytes)
                && !batch.push_within(&Record { key: None, value: None, ..letter }, max_bytes)
            {
                return Err(Failure::Lasting("its max.message.bytes is too small for the headers".into()));
            }
        }
        Ok(batch.finish())
    }

    async fn produce(&self, topic: &Arc<HostedTopic>, index: i32, records: Bytes) -> Result<(), ErrorCode> {
        let leader = topic.state(index).and_then(|state| state.leader).ok_or(ErrorCode::LEADER_NOT_AVAILABLE)?;
        let (name, topic_id) = (topic.metadata.name.clone(), topic.metadata.id);
        if leader == self.admin.replicas.settings().node_id {
            return self.append(topic, index, records).await.map_err(|error| codes::write(&error));
        }
        let partition_data = vec![PartitionData { index, records: Some(Records::Bytes(records)) }];
        let topic_data = vec![TopicData { name, topic_id, partition_data }];
        let request =
            ProduceRequest { transactional_id: None, acks: -1, timeout_ms: TIMEOUT.as_millis() as i32, topic_data };
        let response = self.to_leaders.ask(leader, &request, 2 * TIMEOUT).await;
        let answer = response.as_ref().and_then(|response| response.responses.first()?.partition_responses.first());
        answer.map_or(ErrorCode::REQUEST_TIMED_OUT, |answer| answer.error_code).into_result()
    }

    async fn append(&self, topic: &HostedTopic, index: i32, records: Bytes) -> Result<(), WriteError> {
        let (replicas, topic_id) = (&self.admin.replicas, topic.metadata.id);
        let (catalog, now) = (replicas.catalog(), replicas.clock().now().for_stamps());
        let produced = ProducedBatch {
            records,
            acks: Acks::All,
            zstd_allowed: true,
            verified_at: None,
            epoch_per_transaction: false,
        };
        let append = move || catalog.led(catalog.topic_by_id(topic_id), index, None)?.append(produced, now);
        let (_, pending) = replicas.pools().write.run(append).await?;
        pending.committed(replicas.pools().sync.clone(), clock::now() + TIMEOUT).await
    }
}

/// Takes the records at these offsets from the first batch alone, so that no more than one is decompressed at a time.
fn unpack(mut bytes: Bytes, offsets: Range<Offset>) -> Result<Originals, BatchError> {
    let batch = Batch::split_from(&mut bytes)?;
    let (mut unpacked, mut records) = (batch.unpack()?, BTreeMap::new());
    while let Some(record) = unpacked.next_where(|moment| offsets.contains(&moment.offset))? {
        records.insert(record.offset, record);
    }
    Ok((records, batch.header.next_offset().clamp(offsets.start + 1, offsets.end)))
}

/// Under Kafka's names and with its texts, which consumers of the topic match on.
fn headers(
    topic: &str,
    source: &CachedPartition,
    offset: Offset,
    letters: &DeadLetters,
) -> Vec<(Bytes, Option<Bytes>)> {
    let message = match letters.cause {
        Cause::Rejected => "Offset rejected by client.",
        Cause::DeliveryCountExceeded => "Offset delivery count exceeded the threshold.",
    };
    let headers = [
        ("__dlq.errors.topic", topic.to_owned()),
        ("__dlq.errors.partition", source.key.partition.to_string()),
        ("__dlq.errors.offset", offset.to_string()),
        ("__dlq.errors.group", source.key.group_id.to_string()),
        ("__dlq.errors.delivery.count", letters.delivery_count.to_string()),
        ("__dlq.errors.message", message.to_owned()),
    ];
    headers.into_iter().map(|(name, value)| (name.into(), Some(value.into()))).collect()
}
