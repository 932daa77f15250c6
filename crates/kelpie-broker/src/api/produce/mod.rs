//! Produce, v3 to v13.
//!
//! The timeout limits the wait for other replicas, as in Kafka.

mod verification;

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use kelpie_log::{AppendError, Appended};
use kelpie_metadata::acl::Operation::Write;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::quota::Kind;
use kelpie_security::Authorizer;
use kelpie_wire::batch::Refusal;
use kelpie_wire::frame::RequestFrame;
use kelpie_wire::messages::produce::{
    PartitionData, PartitionResponse, ProduceRequest, ProduceResponse, RecordError, TopicData, TopicResponse,
};
use kelpie_wire::{Bytes, ErrorCode, Records};

use super::describing::Redirects;
use super::repeats::merge_repeats;
use super::{Asker, Caller, codes, reply, tab};
use crate::clock;
use crate::network::{Hangup, Reply};
use crate::replicas::{Acks, Led, Naming, Receipt, Submission, Unavailable, WriteError};

const STORAGE_ERROR_SINCE: i16 = 4;
const ZSTD_SINCE: i16 = 7;
const EPOCH_PER_TRANSACTION_SINCE: i16 = 12;
const TOPIC_IDS_SINCE: i16 = 13;
/// The most records that one response blames, since each can take less to send than to describe.
const MAX_RECORD_ERRORS: usize = 10_000;

/// The answer to a request whose batches are appended, and may be waiting for a sync or for followers.
pub(crate) type LaterReply = BoxFuture<'static, Reply>;

/// The numbers of a topic and of one of its partitions, in the request and so in the response.
type Place = (usize, usize);

/// What a batch is waiting for, and the answer that this decides.
type Waiting = (Place, Receipt);

/// Appends the request's batches, and says how long its connection is to be muted. With `acks=0` there is no reply.
pub(crate) async fn produce(asker: Asker<'_>, bytes: &Bytes) -> Result<(Option<LaterReply>, Duration), Hangup> {
    let ((caller, authorizer), mut frame) = (asker.item_by_item(), RequestFrame::parse(bytes)?);
    let (request, tab) = (frame.decode::<ProduceRequest>()?, asker.tab(&frame.header, false));
    let (version, correlation_id, is_answered) = (frame.header.version, frame.header.correlation_id, request.acks != 0);
    let deadline = clock::deadline(request.timeout_ms);
    let ((mut response, waiting), throttle) = tab.run(pin!(append(caller, authorizer, request, version))).await;
    let throttle = throttle.max(tab.charge(Kind::Produce, bytes.len()));
    response.throttle_time_ms = tab::millis(throttle);

    if !is_answered {
        let answers = response.responses.iter().flat_map(|topic| &topic.partition_responses);
        answers
            .map(|answer| answer.error_code)
            .try_for_each(ErrorCode::into_result)
            .map_err(Hangup::UnacknowledgedFailure)?;
        return Ok((None, throttle));
    }
    let caller = caller.clone();
    let later = async move {
        for ((topic, partition), receipt) in waiting {
            if let Err(error) = receipt.redeem(caller.broker.pools.sync.clone(), deadline).await {
                let answer = &mut response.responses[topic].partition_responses[partition];
                *answer = PartitionResponse {
                    log_start_offset: answer.log_start_offset,
                    ..refusal(answer.index, &error, version)
                };
            }
        }
        redirect(&caller, &mut response, version);
        reply::<ProduceRequest>(&response, version, correlation_id)
    };
    Ok((Some(later.boxed()), throttle))
}

async fn append(
    caller: &Caller,
    authorizer: &Authorizer,
    mut request: ProduceRequest,
    version: i16,
) -> (ProduceResponse, Vec<Waiting>) {
    merge_repeats(&mut request.topic_data);
    let may_transact =
        |id: &str| caller.broker.replicas.with_image(|it| authorizer.require(it, Write, Resource::TransactionalId(id)));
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
        caller: caller.clone(),
        authorizer: (!is_barred).then(|| authorizer.clone()),
        version,
        acks,
        verdicts: if is_barred {
            Default::default()
        } else {
            verification::verify(&caller.broker, authorizer, &request, version).await
        },
        waiting: Vec::new(),
        record_errors: 0,
    };
    caller.broker.pools.write.run(move || writing.append_all(request.topic_data)).await
}

/// Names the present leader of each partition that has another.
fn redirect(caller: &Caller, response: &mut ProduceResponse, version: i16) {
    let (catalog, mut redirects) = (caller.broker.replicas.catalog(), Redirects::default());
    for TopicResponse { name, topic_id, partition_responses } in &mut response.responses {
        for answer in partition_responses {
            let state = || catalog.find(naming(version), name, *topic_id).ok()?.state(answer.index);
            answer.current_leader = redirects.after(answer.error_code, state);
        }
    }
    response.node_endpoints = redirects.endpoints(caller, &catalog.image);
}

fn naming(version: i16) -> Naming {
    if version >= TOPIC_IDS_SINCE { Naming::ById } else { Naming::ByName }
}

/// One request's appends, which run in the write thread pool.
struct Writing {
    caller: Caller,
    /// `None` if the client may not use its transactional id, and so may write nothing.
    authorizer: Option<Authorizer>,
    version: i16,
    acks: Option<Acks>,
    verdicts: verification::Verdicts,
    waiting: Vec<Waiting>,
    record_errors: usize,
}

impl Writing {
    fn append_all(mut self, topics: Vec<TopicData>) -> (ProduceResponse, Vec<Waiting>) {
        let catalog = self.caller.broker.replicas.catalog();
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
        Receipt::start_syncs(self.waiting.iter_mut().map(|(_, receipt)| receipt), &self.caller.broker.pools.sync);
        (ProduceResponse { responses, ..ProduceResponse::default() }, self.waiting)
    }

    fn append(
        &mut self,
        led: Led<'_>,
        records: Option<Records>,
        place: Place,
    ) -> Result<PartitionResponse, WriteError> {
        let (broker, acks) = (&self.caller.broker, self.acks.ok_or(WriteError::InvalidAcks)?);
        let submission = Submission {
            records: records.and_then(Records::into_bytes).unwrap_or_default(),
            acks,
            zstd_allowed: self.version >= ZSTD_SINCE,
            verified_at: self.verdicts.remove(&place).transpose().map_err(WriteError::NotInTransaction)?.flatten(),
            epoch_per_transaction: self.version >= EPOCH_PER_TRANSACTION_SINCE,
        };
        let bytes = submission.records.len();
        let now = broker.replicas.clock.now().for_stamps();
        let (Appended { base_offset, max_timestamp, .. }, receipt) = led.append(submission, now)?;
        broker.meters.iter().for_each(|meters| meters.count_produced(bytes));
        broker.history_rate.note_write();
        if receipt.is_pending() {
            self.waiting.push((place, receipt));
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
