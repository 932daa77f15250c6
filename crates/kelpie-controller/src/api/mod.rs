//! The requests that a controller answers, from its listener or from its own process.

mod describe;
mod observe;
mod voters;

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kelpie_wire::frame::{self, RequestFrame, SIZE_BYTES};
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::envelope::{EnvelopeRequest, EnvelopeResponse};
use kelpie_wire::messages::{self, ApiKey, Request};
use kelpie_wire::{Bytes, DecodeError, ErrorCode, Message, NodeId, Writer};
pub(crate) use observe::Observers;

use crate::controller::Shared;
use crate::decide::{Operation, Refusal, delete_topics, upkeep};
use crate::quorum::RaftRequest;

/// Why a request gets no answer, and its connection is closed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Hangup {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error("a request claims {size} bytes, and socket.request.max.bytes is {limit}")]
    FrameSize { size: i32, limit: usize },
    #[error("a request is malformed: {0}")]
    Malformed(#[from] DecodeError),
    #[error("API {0} is not served on a controller's listener; clients connect to a broker's")]
    UnknownApi(i16),
}

/// A client's request that a broker passes on to the controller.
pub trait Forwarded: Request + Sync {
    /// The response that refuses all of it.
    fn refused(&self, code: ErrorCode, message: &str) -> Self::Response;
}

impl<O: Operation> Forwarded for O {
    fn refused(&self, code: ErrorCode, message: &str) -> O::Response {
        self.refuse(&Refusal::new(code, message))
    }
}

/// Each list both routes requests and advertises them. An entry names what answers the request, given its version.
macro_rules! apis {
    ($route:ident, $served:ident, |$shared:ident, $asked:ident, $version:ident| { $($request:ty => $answer:expr,)* }) => {
        const $served: &[(ApiKey, RangeInclusive<i16>)] = &[$((<$request>::KEY, <$request>::VERSIONS),)*];

        async fn $route($shared: &Arc<Shared>, frame: &mut RequestFrame<'_>) -> Result<Option<Vec<u8>>, Hangup> {
            let ($version, correlation_id) = (frame.header.version, frame.header.correlation_id);
            $(if frame.header.api_key == <$request>::KEY as i16 {
                let $asked: $request = frame.decode()?;
                // Boxed, or every caller would carry room for the largest of them.
                let response = Box::pin(async { $answer }).await;
                return Ok(Some(encode::<$request>(&response, $version, correlation_id)));
            })*
            Ok(None)
        }
    };
}

apis!(route_for_client, FOR_CLIENTS, |shared, request, version| {
    messages::create_topics::CreateTopicsRequest => shared.serve(request).await,
    messages::delete_topics::DeleteTopicsRequest => delete_topics::for_version(shared.serve(request).await, version),
    messages::alter_configs::AlterConfigsRequest => change_settings(shared, request).await,
    messages::create_partitions::CreatePartitionsRequest => shared.serve(request).await,
    messages::elect_leaders::ElectLeadersRequest => shared.serve(request).await,
    messages::incremental_alter_configs::IncrementalAlterConfigsRequest => change_settings(shared, request).await,
    messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest => shared.serve(request).await,
    messages::list_partition_reassignments::ListPartitionReassignmentsRequest => shared.serve(request).await,
    messages::describe_quorum::DescribeQuorumRequest => describe::quorum(shared, &request),
    messages::unregister_broker::UnregisterBrokerRequest => shared.serve(request).await,
    messages::add_raft_voter::AddRaftVoterRequest => voters::add(shared, request).await,
    messages::remove_raft_voter::RemoveRaftVoterRequest => voters::remove(shared, request).await,
});

apis!(route_for_node, FOR_NODES, |shared, request, version| {
    messages::fetch::FetchRequest => observe::fetch(shared, request, version).await,
    messages::alter_partition::AlterPartitionRequest => shared.serve(request).await,
    EnvelopeRequest => open_envelope(shared, request).await,
    messages::fetch_snapshot::FetchSnapshotRequest => observe::fetch_snapshot(shared, request).await,
    messages::describe_cluster::DescribeClusterRequest => describe::cluster(shared, &request),
    messages::broker_registration::BrokerRegistrationRequest => shared.serve(request).await,
    messages::allocate_producer_ids::AllocateProducerIdsRequest => shared.serve(request).await,
    RaftRequest => shared.quorum.receive(request).await,
});

/// Takes a frame without its size, and gives one with it. Notes in `broker` the sender of a heartbeat.
pub(crate) async fn answer(
    shared: &Arc<Shared>,
    request: Bytes,
    broker: &mut Option<NodeId>,
) -> Result<Vec<u8>, Hangup> {
    let frame = &mut RequestFrame::parse(&request)?;
    let (key, version, correlation_id) = (frame.header.api_key, frame.header.version, frame.header.correlation_id);
    if key == ApiKey::ApiVersions as i16 {
        return Ok(api_versions(version, correlation_id));
    } else if key == ApiKey::BrokerHeartbeat as i16 {
        let heartbeat: BrokerHeartbeatRequest = frame.decode()?;
        let is_current =
            shared.quorum.image().broker(heartbeat.broker_id).is_some_and(|it| it.epoch == heartbeat.broker_epoch);
        *broker = is_current.then_some(heartbeat.broker_id);
        // Before and after, so that a long wait for its turn does not count against the broker.
        broker.iter().for_each(|&id| shared.sessions.renew(id));
        let response = shared.serve(heartbeat).await;
        broker.iter().for_each(|&id| shared.sessions.renew(id));
        return Ok(encode::<BrokerHeartbeatRequest>(&response, version, correlation_id));
    }
    match route_for_node(shared, frame).await? {
        Some(response) => Ok(response),
        None => route_for_client(shared, frame).await?.ok_or(Hangup::UnknownApi(key)),
    }
}

/// A client that is newer than the controller is told, in version 0, which versions to try (KIP-511).
fn api_versions(version: i16, correlation_id: i32) -> Vec<u8> {
    let own = [
        (ApiKey::ApiVersions, ApiVersionsRequest::VERSIONS),
        (ApiKey::BrokerHeartbeat, BrokerHeartbeatRequest::VERSIONS),
    ];
    let api_keys = own.iter().chain(FOR_NODES).chain(FOR_CLIENTS).map(|(key, versions)| ApiVersion {
        api_key: *key as i16,
        min_version: *versions.start(),
        max_version: *versions.end(),
    });
    let (error_code, version) = match ApiVersionsRequest::VERSIONS.contains(&version) {
        true => (ErrorCode::NONE, version),
        false => (ErrorCode::UNSUPPORTED_VERSION, 0),
    };
    let response = ApiVersionsResponse { error_code, api_keys: api_keys.collect(), ..Default::default() };
    encode::<ApiVersionsRequest>(&response, version, correlation_id)
}

async fn open_envelope(shared: &Arc<Shared>, envelope: EnvelopeRequest) -> EnvelopeResponse {
    let answer = async {
        shared.quorum.term().map_err(|_| ErrorCode::NOT_CONTROLLER)?;
        let mut frame = RequestFrame::parse(&envelope.request_data).map_err(|_| ErrorCode::INVALID_REQUEST)?;
        route_for_client(shared, &mut frame).await.ok().flatten().ok_or(ErrorCode::INVALID_REQUEST)
    };
    match answer.await {
        Ok(response) => EnvelopeResponse {
            response_data: Some(Bytes::from(response).slice(SIZE_BYTES..)),
            error_code: ErrorCode::NONE,
        },
        Err(error_code) => EnvelopeResponse { response_data: None, error_code },
    }
}

/// A lower `min.insync.replicas`, or leave for unclean elections, takes effect at once.
async fn change_settings<O: Operation>(shared: &Arc<Shared>, request: O) -> O::Response {
    let response = shared.serve(request).await;
    shared.carry_out(upkeep::obey_settings).await;
    response
}

fn encode<R: Request>(response: &R::Response, version: i16, correlation_id: i32) -> Vec<u8> {
    frame::encode_response::<R>(Writer::default(), response, version, correlation_id).bytes
}
