//! Fetch, v4 to v18. `docs/protocol.md` says what each version adds.
//!
//! ClusterId and ReplicaDirectoryId act only on the metadata log, which the controller serves. A follower's
//! HighWatermark acts here too, unlike in Kafka: one that is out of date is answered at once.

use std::pin::pin;
use std::time::Duration;

use kelpie_fetch::{Cursors, Fetch, FetchParams, Fetched, Naming, Outcome, PartitionResult, Reader, SessionRequest};
use kelpie_log::Loaded;
use kelpie_metadata::quota::Kind;
use kelpie_network::{Answer, Hangup, Peer, Reply, Response};
use kelpie_replicas::Catalog;
use kelpie_security::Authorizer;
use kelpie_settings::Settings;
use kelpie_wire::frame::{self, RequestFrame};
use kelpie_wire::messages::fetch::{
    EpochEndOffset, FetchRequest, FetchResponse, FetchTopic, PartitionData, ReplicaState, TopicResponse,
};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, NodeId, Records, Writer};

use super::describing::Redirects;
use super::quotas::{self, QuotaAccount};
use super::repeats::merge_repeats;
use super::{Reads, RequestContext, encode};
use crate::codes;

/// The first version whose clients know `KAFKA_STORAGE_ERROR`.
const STORAGE_ERROR_SINCE: i16 = 6;
const FOLLOWER_READS_SINCE: i16 = 11;
const TOPIC_IDS_SINCE: i16 = 13;
/// The replica id of tools that look at any replica. They see as far as a consumer does.
const DEBUGGER: i32 = -2;
/// More than a partition's answer takes without its records.
const PARTITION_BYTES: usize = 64;
/// Past this, records in memory get a write of their own, which costs less than copying them into the frame.
const MAX_FRAMED_BYTES: usize = 256 << 10;

pub(super) async fn answer(
    context: RequestContext<'_, Reads>,
    frame: Bytes,
    cursors: &mut Cursors,
    peer: Peer<'_>,
) -> Result<Answer, Hangup> {
    let (reads, authorizer) = context.item_by_item();
    let (mut request, account, version, correlation_id) = {
        let mut frame = RequestFrame::parse(&frame)?;
        let (version, correlation_id) = (frame.header.version, frame.header.correlation_id);
        let request = translate(frame.decode()?, version, authorizer, reads.source().settings());
        let account = context.account(&frame.header, matches!(request.params.reader, Reader::Replica(..)));
        (request, account, version, correlation_id)
    };
    // A fetch may wait for a long time.
    drop(frame);
    if let SessionRequest::Open { is_follower: is_follower @ true, .. } = &mut request.session {
        *is_follower = context.is_broker();
    }
    request.params.is_encrypted = peer.is_encrypted();
    let owed_time = keep_within_quota(&mut request.params, &account);
    let params = request.params;

    let (fetched, busy_throttle) = account.run(pin!(reads.fetch(request, cursors, peer.gone()))).await;
    let quota_throttle = busy_throttle.max(owed_time);
    let replay_throttle = fetched.as_ref().map_or(Duration::ZERO, |fetched| fetched.throttle_time);
    let blank = FetchResponse { throttle_time_ms: quotas::millis(quota_throttle), ..FetchResponse::default() };
    let response = match fetched {
        Ok(fetched) => respond(context.listener(), fetched, blank, params, version, correlation_id),
        Err(error) => {
            let refusal = FetchResponse { error_code: codes::session(error), ..blank };
            encode::<FetchRequest>(&refusal, version, correlation_id)
        }
    };
    // As in Kafka, a throttle for bytes comes without records. So it is the next fetch that is told of this debt.
    account.charge(Kind::Consume, if params.is_over_quota { 0 } else { response.size() });
    Ok(Answer { reply: Reply::Now(response), throttle_time: quota_throttle.max(replay_throttle) })
}

/// Lowers the limits to what the client's quota has left. If that is nothing, gives how long the client has to wait.
pub(super) fn keep_within_quota(params: &mut FetchParams, account: &QuotaAccount<'_>) -> Duration {
    let quota_bytes = account.quota_bytes();
    params.is_over_quota = quota_bytes.is_err();
    params.max_bytes = params.max_bytes.min(quota_bytes.unwrap_or(0));
    params.min_bytes = params.min_bytes.min(params.max_bytes as u64);
    quota_bytes.err().unwrap_or_default()
}

fn translate(mut request: FetchRequest, version: i16, authorizer: &Authorizer, settings: &Settings) -> Fetch {
    // The id moved in v15 (KIP-903), and is -1 in the place that a version lacks.
    let ReplicaState { replica_id, replica_epoch } = request.replica_state;
    let (reader, from_any_replica) = match if replica_id == -1 { request.replica_id } else { replica_id } {
        id @ 0.. => (Reader::Replica(NodeId(id), (replica_epoch >= 0).then_some(replica_epoch)), false),
        id => (Reader::Consumer(request.isolation_level), id == DEBUGGER || version >= FOLLOWER_READS_SINCE),
    };
    let rack = (settings.cluster.reads_by_rack && from_any_replica && !request.rack_id.is_empty())
        .then(|| (*request.rack_id).into());
    let session = match (request.session_id, request.session_epoch) {
        (closing, -1) => SessionRequest::None { closing },
        (closing, 0) => SessionRequest::Open { closing, is_follower: matches!(reader, Reader::Replica(..)) },
        (id, epoch) => SessionRequest::Continue { id, epoch },
    };
    let params = FetchParams {
        reader,
        from_any_replica,
        naming: if version >= TOPIC_IDS_SINCE { Naming::ById } else { Naming::ByName },
        min_bytes: request.min_bytes.max(0) as u64,
        max_bytes: settings.fetch_max_bytes.min(request.max_bytes.max(0) as usize),
        is_over_quota: false,
        is_encrypted: false,
        is_inspected: false,
    };
    merge_repeats(&mut request.topics);
    for topic in request.topics.iter_mut().filter(|topic| !topic.topic.is_empty()) {
        // A copy, or the name would keep the frame alive.
        topic.topic = topic.topic.to_string().into();
    }
    // A client that has gone is not always noticed, and must not leave its fetch behind for weeks.
    let max_wait = Duration::from_millis(request.max_wait_ms.max(0) as u64)
        .min(settings.connections_max_idle.unwrap_or(Duration::MAX));
    Fetch {
        authorizer: authorizer.clone(),
        params,
        max_wait,
        rack,
        session,
        topics: request.topics,
        forgotten: request.forgotten_topics_data,
    }
}

fn respond(
    listener: &str,
    fetched: Fetched<Catalog>,
    blank: FetchResponse,
    params: FetchParams,
    version: i16,
    correlation_id: i32,
) -> Response {
    let Fetched { session_id, topics, results, catalog, permit, .. } = fetched;
    let (mut results, mut responses) = (results.into_iter(), Vec::with_capacity(topics.len()));
    let (mut redirects, mut fillings, mut frame_bytes) = (Redirects::default(), Vec::new(), PARTITION_BYTES);
    for FetchTopic { topic, topic_id, partitions: wanted } in topics {
        let mut partitions = Vec::with_capacity(wanted.len());
        for (wanted, answer) in wanted.iter().zip(&mut results).filter(|(_, answer)| !answer.is_repeat) {
            let mut data = partition_data(wanted.partition, answer, params.reader, &mut fillings);
            data.current_leader = redirects
                .after(data.error_code, || catalog.find(params.naming, &topic, topic_id).ok()?.state(wanted.partition));
            data.error_code = codes::storage_error_since(STORAGE_ERROR_SINCE, version, data.error_code);
            frame_bytes +=
                PARTITION_BYTES + if let Some(Records::Bytes(bytes)) = &data.records { bytes.len() } else { 0 };
            partitions.push(data);
        }
        if !partitions.is_empty() {
            frame_bytes += PARTITION_BYTES + topic.len();
            responses.push(TopicResponse { topic, topic_id, partitions });
        }
    }
    // A follower has the brokers' addresses from the metadata.
    let node_endpoints = if let Reader::Consumer(_) = params.reader {
        redirects.endpoints(listener, &catalog.image)
    } else {
        Vec::new()
    };
    let response = FetchResponse { session_id: session_id.unwrap_or(0), responses, node_endpoints, ..blank };
    let frame =
        frame::encode_response::<FetchRequest>(Writer::with_capacity(frame_bytes), &response, version, correlation_id);
    Response { frame, fillings, permit }
}

#[inline]
fn partition_data(
    partition_index: i32,
    answer: PartitionResult,
    reader: Reader,
    fillings: &mut Vec<Loaded>,
) -> PartitionData {
    let mut data = PartitionData { partition_index, ..PartitionData::default() };
    let (bounds, outcome) = match answer.outcome {
        Ok(found) => found,
        Err(failure) => return PartitionData { error_code: codes::read(failure), ..data },
    };
    data.high_watermark = Some(bounds.high_watermark);
    data.last_stable_offset = Some(bounds.last_stable);
    data.log_start_offset = Some(bounds.start);
    // Other readers get null.
    data.aborted_transactions = (reader == Reader::Consumer(IsolationLevel::ReadCommitted)).then(Vec::new);
    match outcome {
        Outcome::CaughtUp | Outcome::NoRoom => {}
        Outcome::MovedToTier => data.error_code = ErrorCode::OFFSET_MOVED_TO_TIERED_STORAGE,
        Outcome::Nearer(replica) => data.preferred_read_replica = Some(replica),
        Outcome::Diverged(end) => {
            data.diverging_epoch = EpochEndOffset { epoch: Some(end.epoch), end_offset: Some(end.offset) }
        }
        Outcome::Records(records, aborted) => {
            data.aborted_transactions = data.aborted_transactions.and(Some(aborted));
            data.records = Some(match records {
                Loaded::Bytes(bytes) if bytes.len() <= MAX_FRAMED_BYTES => Records::Bytes(bytes),
                large => Records::Deferred(fillings.push_mut(large).len()),
            });
        }
    }
    data
}
