//! Fetch and FetchSnapshot of `__cluster_metadata`, by which brokers follow it (KIP-595, KIP-630, KIP-1166).
//!
//! The log holds only committed batches, so its high watermark is its end, and an observer never has to truncate.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::fs::File;
use kelpie_log::{Cursor, Io, Limit, ReadError, View};
use kelpie_metadata::{METADATA_TOPIC, METADATA_TOPIC_ID};
use kelpie_wire::messages::describe_quorum::ReplicaState;
use kelpie_wire::messages::fetch::{
    EpochEndOffset, FetchPartition, FetchRequest, FetchResponse, PartitionData, SnapshotId, TopicResponse,
};
use kelpie_wire::messages::fetch_snapshot::{self, FetchSnapshotRequest, FetchSnapshotResponse, PartitionResult};
use kelpie_wire::messages::leaders::{LeaderIdAndEpoch, NodeEndpoint};
use kelpie_wire::{Bytes, ErrorCode, LeaderEpoch, NodeId, Offset, Records, Timestamp, Uuid};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::ControllerError;
use crate::quorum::{ActiveController, Quorum, blocking, now};
use crate::refusal::Refusable;

const TOPIC_IDS_SINCE: i16 = 13;
const MAX_BYTES: usize = 8 << 20;
const MAX_WAIT: Duration = Duration::from_secs(60);
/// An observer is listed for this long after its last fetch.
const OBSERVER_MEMORY_MS: i64 = 300_000;
const MAX_OBSERVERS: usize = 10_000;

/// Who has fetched lately, and how far.
#[derive(Debug, Default)]
pub(crate) struct Observers(Mutex<BTreeMap<(NodeId, Uuid), ReplicaState>>);

impl Observers {
    pub(super) fn list(&self, now: Timestamp) -> Vec<ReplicaState> {
        let mut observers = self.0.lock();
        observers.retain(|_, state| state.last_fetch_timestamp > Some(Timestamp(now.0 - OBSERVER_MEMORY_MS)));
        observers.values().cloned().collect()
    }

    fn note(&self, replica_id: NodeId, wanted: &FetchPartition, end: Offset) {
        let (mut observers, replica_directory_id) = (self.0.lock(), wanted.replica_directory_id);
        if observers.len() >= MAX_OBSERVERS {
            observers.clear();
        }
        let state = observers.entry((replica_id, replica_directory_id)).or_default();
        *state = ReplicaState {
            replica_id,
            replica_directory_id,
            log_end_offset: wanted.fetch_offset,
            last_fetch_timestamp: Some(now()),
            last_caught_up_timestamp: (wanted.fetch_offset >= end).then(now).or(state.last_caught_up_timestamp),
        };
    }
}

impl Refusable for FetchRequest {
    fn refused(&self, error_code: ErrorCode, _: &str) -> FetchResponse {
        FetchResponse { error_code, ..FetchResponse::default() }
    }
}

impl Refusable for FetchSnapshotRequest {
    fn refused(&self, error_code: ErrorCode, _: &str) -> FetchSnapshotResponse {
        FetchSnapshotResponse { error_code, ..FetchSnapshotResponse::default() }
    }
}

pub(super) async fn fetch(
    quorum: &Quorum,
    observers: &Observers,
    request: FetchRequest,
    version: i16,
) -> FetchResponse {
    let refuse = |error_code| request.refused(error_code, "");
    if let Err(refusal) = quorum.check_cluster(request.cluster_id.as_ref()) {
        return refuse(refusal.code);
    }
    let [topic] = &request.topics[..] else { return refuse(ErrorCode::INVALID_REQUEST) };
    let is_ours =
        if version >= TOPIC_IDS_SINCE { topic.topic_id == METADATA_TOPIC_ID } else { topic.topic == METADATA_TOPIC };
    let ([wanted @ FetchPartition { partition: 0, .. }], true) = (&topic.partitions[..], is_ours) else {
        return refuse(ErrorCode::INVALID_REQUEST);
    };

    let read = read(quorum, observers, &request, wanted).await;
    let active_controller = quorum.active_controller().borrow().clone();
    let mut data = read.unwrap_or_else(|error_code| PartitionData { error_code, ..PartitionData::default() });
    data.current_leader = LeaderIdAndEpoch {
        leader_id: active_controller.leader.as_ref().map(|&(id, _)| id),
        leader_epoch: Some(active_controller.epoch),
    };
    let endpoint = active_controller.leader.map(|(node_id, at)| NodeEndpoint {
        node_id,
        host: at.host.into(),
        port: at.port.into(),
        rack: None,
    });
    FetchResponse {
        responses: vec![TopicResponse { topic: topic.topic.clone(), topic_id: topic.topic_id, partitions: vec![data] }],
        node_endpoints: endpoint.into_iter().collect(),
        ..FetchResponse::default()
    }
}

async fn read(
    quorum: &Quorum,
    observers: &Observers,
    request: &FetchRequest,
    wanted: &FetchPartition,
) -> Result<PartitionData, ErrorCode> {
    let mut views = quorum.views();
    let mut active_controller = quorum.active_controller();
    let offset = wanted.fetch_offset;
    let epochs = wanted.current_leader_epoch.zip(wanted.last_fetched_epoch).filter(|_| offset >= Offset(0));
    let (epoch, last_epoch) = epochs.ok_or(ErrorCode::INVALID_REQUEST)?;
    check_leader_epoch(&active_controller.borrow_and_update(), epoch)?;
    let end = views.borrow_and_update().as_ref().ok_or(ErrorCode::KAFKA_STORAGE_ERROR)?.end().offset();
    if let id @ 0.. = request.replica_id.max(request.replica_state.replica_id) {
        observers.note(NodeId(id), wanted, end);
    }
    if offset == end && wanted.high_watermark >= end {
        let has_grown = |view: &Option<Arc<View>>| view.as_ref().is_none_or(|view| view.end().offset() > end);
        let change = async {
            tokio::select! {
                _ = views.wait_for(has_grown) => {}
                _ = active_controller.changed() => {}
            }
        };
        // Either way, it is time to answer.
        let _ = timeout(MAX_WAIT.min(Duration::from_millis(request.max_wait_ms.max(0) as u64)), change).await;
        check_leader_epoch(&active_controller.borrow(), epoch)?;
    }

    let view = views.borrow().clone().ok_or(ErrorCode::KAFKA_STORAGE_ERROR)?;
    let end = view.end().offset();
    let mut data =
        PartitionData { high_watermark: Some(end), log_start_offset: Some(view.start()), ..PartitionData::default() };
    if let Some((end_offset, epoch)) = quorum.snapshot().filter(|_| offset == Offset(0) || offset < view.start()) {
        data.snapshot_id = SnapshotId { end_offset: Some(end_offset), epoch: Some(epoch) };
    } else if offset < view.start() {
        return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
    } else if let Some(agreed) = divergence(&view, offset, last_epoch) {
        data.diverging_epoch = agreed;
    } else if offset < end {
        let limit = Limit { max_bytes: MAX_BYTES.min(request.max_bytes.max(0) as usize), at_least_one: true };
        let loaded = blocking(move || load(&view, offset, limit).map_err(ControllerError::quorum)).await;
        let loaded = loaded.inspect_err(|error| tracing::warn!(%error, "cannot read the metadata log"));
        data.records = Some(Records::Bytes(loaded.map_err(|_| ErrorCode::KAFKA_STORAGE_ERROR)?));
    }
    Ok(data)
}

/// Where an observer's log stops agreeing with this one, if it is some other log.
fn divergence(view: &View, offset: Offset, last_epoch: LeaderEpoch) -> Option<EpochEndOffset> {
    let end = view.end().offset();
    let (epoch, end) =
        view.epochs().end_of(last_epoch, end).map_or((view.epochs().latest(), end), |it| (Some(it.epoch), it.offset));
    (offset > end).then_some(EpochEndOffset { epoch: epoch.or(Some(last_epoch)), end_offset: Some(end) })
}

fn load(view: &View, offset: Offset, limit: Limit) -> Result<Bytes, ReadError> {
    let cursor = &mut Cursor::default();
    let position = view.locate(offset, view.end(), cursor, Io::Blocking)?;
    Ok(view.load(position, limit, cursor, Io::Blocking)?.into_bytes()?)
}

fn check_leader_epoch(active_controller: &ActiveController, believed: LeaderEpoch) -> Result<(), ErrorCode> {
    match believed.cmp(&active_controller.epoch) {
        Ordering::Less => Err(ErrorCode::FENCED_LEADER_EPOCH),
        Ordering::Greater => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
        Ordering::Equal if active_controller.is_leading => Ok(()),
        Ordering::Equal => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
    }
}

pub(super) async fn fetch_snapshot(quorum: &Quorum, request: FetchSnapshotRequest) -> FetchSnapshotResponse {
    let refuse = |error_code| request.refused(error_code, "");
    if let Err(refusal) = quorum.check_cluster(request.cluster_id.as_ref()) {
        return refuse(refusal.code);
    }
    let [fetch_snapshot::TopicQuery { name, partitions }] = &request.topics[..] else {
        return refuse(ErrorCode::INVALID_REQUEST);
    };
    let [wanted] = &partitions[..] else { return refuse(ErrorCode::INVALID_REQUEST) };
    let active_controller = quorum.active_controller().borrow().clone();
    let read = async {
        if *name != METADATA_TOPIC || wanted.partition != 0 {
            return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        }
        check_leader_epoch(&active_controller, wanted.current_leader_epoch)?;
        let path = quorum.checkpoint_path(wanted.snapshot_id.end_offset, wanted.snapshot_id.epoch);
        let (position, max_bytes) = (wanted.position, MAX_BYTES.min(request.max_bytes.max(0) as usize));
        let piece =
            move || read_piece(&File::open(path).map_err(|_| ErrorCode::SNAPSHOT_NOT_FOUND)?, position, max_bytes);
        blocking(move || Ok(piece())).await.map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)?
    };
    let result = PartitionResult {
        index: wanted.partition,
        snapshot_id: wanted.snapshot_id.clone(),
        current_leader: fetch_snapshot::CurrentLeader {
            leader_id: active_controller.leader.as_ref().map_or(NodeId(-1), |&(id, _)| id),
            leader_epoch: active_controller.epoch,
        },
        ..read.await.unwrap_or_else(|error_code| PartitionResult { error_code, ..PartitionResult::default() })
    };
    let endpoint = active_controller.leader.map(|(node_id, at)| fetch_snapshot::NodeEndpoint {
        node_id,
        host: at.host.into(),
        port: at.port,
    });
    FetchSnapshotResponse {
        topics: vec![fetch_snapshot::TopicResult { name: name.clone(), partitions: vec![result] }],
        node_endpoints: endpoint.into_iter().collect(),
        ..FetchSnapshotResponse::default()
    }
}

fn read_piece(file: &File, position: i64, max_bytes: usize) -> Result<PartitionResult, ErrorCode> {
    let size = file.metadata().map_err(|_| ErrorCode::KAFKA_STORAGE_ERROR)?.len() as i64;
    if !(0..size).contains(&position) {
        return Err(ErrorCode::POSITION_OUT_OF_RANGE);
    }
    let mut piece = vec![0; max_bytes.min((size - position) as usize)];
    file.read_exact_at(&mut piece, position as u64).map_err(|_| ErrorCode::KAFKA_STORAGE_ERROR)?;
    Ok(PartitionResult {
        size,
        position,
        unaligned_records: Records::Bytes(piece.into()),
        ..PartitionResult::default()
    })
}
