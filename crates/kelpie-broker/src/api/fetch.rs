//! Fetch, v4 to v18. `docs/protocol.md` says what each version adds.
//!
//! ClusterId and ReplicaDirectoryId act only on the metadata log, which the controller serves. A follower's
//! HighWatermark acts here too, unlike in Kafka: one that is out of date is answered at once.

use std::pin::pin;
use std::time::Duration;

use kelpie_log::Loaded;
use kelpie_metadata::quota::Kind;
use kelpie_security::Authorizer;
use kelpie_settings::Settings;
use kelpie_wire::frame::{self, RequestFrame};
use kelpie_wire::messages::fetch::{
    EpochEndOffset, FetchRequest, FetchResponse, FetchTopic, PartitionData, ReplicaState, TopicResponse,
};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, NodeId, Records, Writer};

use super::describing::Redirects;
use super::repeats::merge_repeats;
use super::{Answered, Asker, Caller, codes, reply, tab};
use crate::fetch::{self, Answer, Cursors, Fetch, Fetched, Outcome, SessionRequest, Terms};
use crate::network::Reply;
use crate::replicas::{Naming, Reader};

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
    asker: Asker<'_>,
    frame: Bytes,
    cursors: &mut Cursors,
    is_encrypted: bool,
    abandoned: impl Future<Output = ()>,
) -> Answered {
    let (caller, authorizer) = asker.item_by_item();
    let (mut request, tab, version, correlation_id) = {
        let mut frame = RequestFrame::parse(&frame)?;
        let (version, correlation_id) = (frame.header.version, frame.header.correlation_id);
        let request = translate(frame.decode()?, version, authorizer, &caller.broker.settings);
        let tab = asker.tab(&frame.header, matches!(request.terms.reader, Reader::Replica(..)));
        (request, tab, version, correlation_id)
    };
    // A fetch may wait for a long time.
    drop(frame);
    if let SessionRequest::Open { is_follower: is_follower @ true, .. } = &mut request.session {
        *is_follower = asker.is_broker();
    }
    let (room, terms) = (tab.room_to_fetch(), &mut request.terms);
    terms.max_bytes = terms.max_bytes.min(room.unwrap_or(0));
    terms.min_bytes = terms.min_bytes.min(terms.max_bytes as u64);
    (terms.is_over_quota, terms.is_encrypted) = (room.is_err(), is_encrypted);
    let terms = *terms;
    let (fetched, throttle) = tab.run(pin!(fetch::fetch(&caller.broker, request, cursors, abandoned))).await;
    let throttle = throttle.max(room.err().unwrap_or_default());
    let response = FetchResponse { throttle_time_ms: tab::millis(throttle), ..FetchResponse::default() };
    let rest = fetched.as_ref().map_or(Duration::ZERO, |fetched| fetched.rest);
    let reply = match fetched {
        Ok(fetched) => respond(caller, fetched, response, terms, version, correlation_id),
        Err(error) => reply::<FetchRequest>(
            &FetchResponse { error_code: codes::session(error), ..response },
            version,
            correlation_id,
        ),
    };
    // As in Kafka, a throttle for bytes comes without records. So it is the next fetch that is told of this debt.
    tab.charge(Kind::Consume, if terms.is_over_quota { 0 } else { reply.len() });
    Ok((reply, throttle.max(rest)))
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
    let terms = Terms {
        reader,
        from_any_replica,
        naming: if version >= TOPIC_IDS_SINCE { Naming::ById } else { Naming::ByName },
        min_bytes: request.min_bytes.max(0) as u64,
        max_bytes: settings.fetch_max_bytes.min(request.max_bytes.max(0) as usize),
        is_over_quota: false,
        is_encrypted: false,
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
        terms,
        max_wait,
        rack,
        session,
        topics: request.topics,
        forgotten: request.forgotten_topics_data,
    }
}

fn respond(
    caller: &Caller,
    fetched: Fetched,
    blank: FetchResponse,
    terms: Terms,
    version: i16,
    correlation_id: i32,
) -> Reply {
    let Fetched { session_id, topics, answers, catalog, share, .. } = fetched;
    let (mut answers, mut responses) = (answers.into_iter(), Vec::with_capacity(topics.len()));
    let (mut redirects, mut fillings, mut frame_bytes) = (Redirects::default(), Vec::new(), PARTITION_BYTES);
    for FetchTopic { topic, topic_id, partitions: wanted } in topics {
        let mut partitions = Vec::with_capacity(wanted.len());
        for (wanted, answer) in wanted.iter().zip(&mut answers).filter(|(_, answer)| !answer.is_repeat) {
            let mut data = partition_data(wanted.partition, answer, terms.reader, &mut fillings);
            data.current_leader = redirects
                .after(data.error_code, || catalog.find(terms.naming, &topic, topic_id).ok()?.state(wanted.partition));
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
    let node_endpoints =
        if let Reader::Consumer(_) = terms.reader { redirects.endpoints(caller, &catalog.image) } else { Vec::new() };
    let response = FetchResponse { session_id: session_id.unwrap_or(0), responses, node_endpoints, ..blank };
    let frame =
        frame::encode_response::<FetchRequest>(Writer::with_capacity(frame_bytes), &response, version, correlation_id);
    Reply { frame, fillings, share }
}

#[inline]
fn partition_data(partition_index: i32, answer: Answer, reader: Reader, fillings: &mut Vec<Loaded>) -> PartitionData {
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
