//! Produce, v3 to v13.
//!
//! The timeout limits the wait for other replicas, as in Kafka.

mod verification;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use kelpie_fetch::{Naming, ReplayThrottle, Unavailable};
use kelpie_log::{AppendError, Appended};
use kelpie_metadata::acl::Operation::Write;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::quota::Kind;
use kelpie_network::{Answer, Hangup, Reply};
use kelpie_replicas::{Acks, LocalReplica, PendingAppend, ProducedBatch, ReplicaManager, WriteError, clock};
use kelpie_security::Authorizer;
use kelpie_wire::batch::Refusal;
use kelpie_wire::frame::RequestFrame;
use kelpie_wire::messages::produce::{
    PartitionData, PartitionResponse, ProduceRequest, ProduceResponse, RecordError, TopicData, TopicResponse,
};
use kelpie_wire::{Bytes, ErrorCode, Records};

use super::describing::Redirects;
use super::repeats::merge_repeats;
use super::{RequestContext, encode, quotas};
use crate::{TransactionCoordinator, codes};

const STORAGE_ERROR_SINCE: i16 = 4;
const ZSTD_SINCE: i16 = 7;
const EPOCH_PER_TRANSACTION_SINCE: i16 = 12;
const TOPIC_IDS_SINCE: i16 = 13;
/// The most records that one response blames, since each can take less to send than to describe.
const MAX_RECORD_ERRORS: usize = 10_000;

/// Appends what producers send.
pub struct Appender {
    replicas: Arc<ReplicaManager>,
    /// Vouches for transactional batches.
    transactions: Arc<TransactionCoordinator>,
    replay_throttle: Arc<ReplayThrottle>,
    produced_bytes: Option<AtomicU64>,
}

impl Appender {
    /// The throttle is told of each write, since it holds replays back only while live records flow.
    pub fn new(
        replicas: &Arc<ReplicaManager>,
        transactions: &Arc<TransactionCoordinator>,
        replay_throttle: &Arc<ReplayThrottle>,
    ) -> Arc<Self> {
        Arc::new(Self {
            replicas: Arc::clone(replicas),
            transactions: Arc::clone(transactions),
            replay_throttle: Arc::clone(replay_throttle),
            produced_bytes: replicas.settings().metrics_listener.is_some().then(AtomicU64::default),
        })
    }

    /// The bytes of records that it has taken. They are counted only on a node that serves metrics.
    pub fn produced_bytes(&self) -> Option<u64> {
        self.produced_bytes.as_ref().map(|bytes| bytes.load(Relaxed))
    }

    fn note_produced(&self, bytes: usize) {
        self.produced_bytes.iter().for_each(|total| _ = total.fetch_add(bytes as u64, Relaxed));
        self.replay_throttle.note_write();
    }
}

/// The numbers of a topic and of one of its partitions, in the request and so in the response.
type Slot = (usize, usize);

/// What a batch is waiting for, and the answer that this decides.
type Waiting = (Slot, PendingAppend);

/// Appends the request's batches. The reply waits for their syncs and for followers, and with `acks=0` there is none.
pub(super) async fn answer(context: RequestContext<'_, Appender>, bytes: &Bytes) -> Result<Answer, Hangup> {
    let ((appender, authorizer), mut frame) = (context.item_by_item(), RequestFrame::parse(bytes)?);
    let (request, account) = (frame.decode::<ProduceRequest>()?, context.account(&frame.header, false));
    let (version, correlation_id, is_answered) = (frame.header.version, frame.header.correlation_id, request.acks != 0);
    let deadline = clock::deadline(request.timeout_ms);
    let ((mut response, waiting), throttle_time) =
        account.run(pin!(append(appender, authorizer, request, version))).await;
    let throttle_time = throttle_time.max(account.charge(Kind::Produce, bytes.len()));
    response.throttle_time_ms = quotas::millis(throttle_time);

    if !is_answered {
        let answers = response.responses.iter().flat_map(|topic| &topic.partition_responses);
        answers
            .map(|answer| answer.error_code)
            .try_for_each(ErrorCode::into_result)
            .map_err(Hangup::UnacknowledgedFailure)?;
        return Ok(Answer { reply: Reply::Nothing, throttle_time });
    }
    let (replicas, listener) = (Arc::clone(&appender.replicas), Arc::clone(context.listener()));
    let later = async move {
        for ((topic, partition), pending) in waiting {
            if let Err(error) = pending.committed(replicas.pools().sync.clone(), deadline).await {
                let answer = &mut response.responses[topic].partition_responses[partition];
                *answer = PartitionResponse {
                    log_start_offset: answer.log_start_offset,
                    ..refusal(answer.index, &error, version)
                };
            }
        }
        redirect(&replicas, &listener, &mut response, version);
        encode::<ProduceRequest>(&response, version, correlation_id)
    };
    Ok(Answer { reply: Reply::Later(later.boxed()), throttle_time })
}

async fn append(
    appender: &Arc<Appender>,
    authorizer: &Authorizer,
    mut request: ProduceRequest,
    version: i16,
) -> (ProduceResponse, Vec<Waiting>) {
    merge_repeats(&mut request.topic_data);
    let may_transact =
        |id: &str| appender.replicas.with_image(|it| authorizer.require(it, Write, Resource::TransactionalId(id)));
    let is_barred = request
        .transactional_id
        .as_deref()
        .is_some_and(|id| verification::is_transactional(&request) && may_transact(id).is_err());
    let acks = match request.acks {
        0 => Some(Acks::None),
        1 => Some(Acks::Leader),
        -1 => Some(Acks::All),
        _ => None,
    };
    let writing = Writing {
        appender: Arc::clone(appender),
        authorizer: (!is_barred).then(|| authorizer.clone()),
        version,
        acks,
        verifications: if is_barred {
            Default::default()
        } else {
            verification::verify(&appender.transactions, authorizer, &request, version).await
        },
        waiting: Vec::new(),
        record_errors: 0,
    };
    appender.replicas.pools().write.run(move || writing.append_all(request.topic_data)).await
}

/// Names the present leader of each partition that has another.
fn redirect(replicas: &ReplicaManager, listener: &str, response: &mut ProduceResponse, version: i16) {
    let (catalog, mut redirects) = (replicas.catalog(), Redirects::default());
    for TopicResponse { name, topic_id, partition_responses } in &mut response.responses {
        for answer in partition_responses {
            let state = || catalog.find(naming(version), name, *topic_id).ok()?.state(answer.index);
            answer.current_leader = redirects.after(answer.error_code, state);
        }
    }
    response.node_endpoints = redirects.endpoints(listener, &catalog.image);
}

fn naming(version: i16) -> Naming {
    if version >= TOPIC_IDS_SINCE { Naming::ById } else { Naming::ByName }
}

/// One request's appends, which run in the write thread pool.
struct Writing {
    appender: Arc<Appender>,
    /// `None` if the client may not use its transactional id, and so may write nothing.
    authorizer: Option<Authorizer>,
    version: i16,
    acks: Option<Acks>,
    verifications: verification::Verifications,
    waiting: Vec<Waiting>,
    record_errors: usize,
}

impl Writing {
    fn append_all(mut self, topics: Vec<TopicData>) -> (ProduceResponse, Vec<Waiting>) {
        let catalog = self.appender.replicas.catalog();
        let mut responses = Vec::with_capacity(topics.len());
        for TopicData { name, topic_id, partition_data } in topics {
            let authorizer = self.authorizer.as_ref().ok_or(Unavailable::ForbiddenTransaction);
            let topic = authorizer.and_then(|it| catalog.find_for((it, Write), naming(self.version), &name, topic_id));
            let mut answers = Vec::with_capacity(partition_data.len());
            for PartitionData { index, records } in partition_data {
                let led = catalog.led(topic, index, None);
                let mut answer = match led
                    .map_err(WriteError::from)
                    .and_then(|led| self.append(led, records, (responses.len(), answers.len())))
                {
                    Ok(answer) => PartitionResponse { index, ..answer },
                    Err(error) => self.blame(refusal(index, &error, self.version), &error),
                };
                // Also after a refusal: it tells a producer whether the log has merely forgotten it.
                answer.log_start_offset = led.ok().map(|led| led.partition.log().peek().start());
                answers.push(answer);
            }
            // A copy, so that the request's memory is free while the response waits.
            responses.push(TopicResponse { name: name.to_string().into(), topic_id, partition_responses: answers });
        }
        PendingAppend::start_syncs(
            self.waiting.iter_mut().map(|(_, pending)| pending),
            &self.appender.replicas.pools().sync,
        );
        (ProduceResponse { responses, ..ProduceResponse::default() }, self.waiting)
    }

    fn append(
        &mut self,
        led: LocalReplica<'_>,
        records: Option<Records>,
        slot: Slot,
    ) -> Result<PartitionResponse, WriteError> {
        let acks = self.acks.ok_or(WriteError::InvalidAcks)?;
        let produced = ProducedBatch {
            records: records.and_then(Records::into_bytes).unwrap_or_default(),
            acks,
            zstd_allowed: self.version >= ZSTD_SINCE,
            verified_at: self.verifications.remove(&slot).transpose().map_err(WriteError::NotInTransaction)?.flatten(),
            epoch_per_transaction: self.version >= EPOCH_PER_TRANSACTION_SINCE,
        };
        let bytes = produced.records.len();
        let now = self.appender.replicas.clock().now().for_stamps();
        let (Appended { base_offset, max_timestamp, .. }, pending) = led.append(produced, now)?;
        self.appender.note_produced(bytes);
        if pending.is_pending() {
            self.waiting.push((slot, pending));
        }
        Ok(PartitionResponse {
            base_offset: Some(base_offset),
            log_append_time_ms: led.topic.rules.stamps_append_time().then_some(max_timestamp),
            ..PartitionResponse::default()
        })
    }

    /// Names the records for which a batch was refused (KIP-467).
    fn blame(&mut self, mut answer: PartitionResponse, error: &WriteError) -> PartitionResponse {
        if let WriteError::Refused(Refusal::Records(faults)) = error {
            let describe = |&(batch_index, fault): &(i32, _)| RecordError {
                batch_index,
                batch_index_error_message: Some(format!("{fault}").into()),
            };
            answer.record_errors = faults.iter().take(MAX_RECORD_ERRORS - self.record_errors).map(describe).collect();
            self.record_errors += answer.record_errors.len();
        }
        answer
    }
}

fn refusal(index: i32, error: &WriteError, version: i16) -> PartitionResponse {
    // The code says all that a client can use, and a storage error's text has the broker's paths in it.
    let is_explained = !matches!(error, WriteError::Unavailable(_) | WriteError::Log(AppendError::Storage(_)));
    PartitionResponse {
        index,
        error_code: codes::storage_error_since(STORAGE_ERROR_SINCE, version, codes::write(error)),
        error_message: is_explained.then(|| error.to_string().into()),
        ..PartitionResponse::default()
    }
}
