//! The requests that a controller answers, from its listener or from its own process.

mod alter_configs;
mod describe;
mod describe_configs;
mod elections;
mod observe;
mod voters;

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kelpie_metadata::acl::Operation::{Alter, AlterConfigs, ClusterAction, Describe, DescribeConfigs};
use kelpie_metadata::acl::{self, Resource};
use kelpie_security::{Authorizer, EntryError, Identity};
use kelpie_wire::frame::{self, RequestFrame, SIZE_BYTES};
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kelpie_wire::messages::broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use kelpie_wire::messages::envelope::{EnvelopeRequest, EnvelopeResponse};
use kelpie_wire::messages::{self as m, ApiKey, Request};
use kelpie_wire::{Bytes, DecodeError, ErrorCode, Message, NodeId, Writer};
pub(crate) use observe::Observers;

use self::Need::{OnCluster, OnEachItem};
use crate::controller::Shared;
use crate::decide::{Operation, Refusal, delete_topics};
use crate::quorum::RaftRequest;

/// Why a request gets no answer, and its connection is closed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Hangup {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Entry(#[from] EntryError),
    #[error("a request claims {size} bytes, and the limit is {limit}; the client may be using TLS")]
    FrameSize { size: i32, limit: usize },
    #[error("a request is malformed: {0}")]
    Malformed(#[from] DecodeError),
    #[error("API {0} is not served on a controller's listener; clients connect to a broker's")]
    UnknownApi(i16),
}

/// A request that the controller answers.
pub trait Refusable: Request + Sync {
    /// The response that refuses all of it.
    fn refused(&self, code: ErrorCode, message: &str) -> Self::Response;
}

impl<O: Operation> Refusable for O {
    fn refused(&self, code: ErrorCode, message: &str) -> O::Response {
        self.refuse(&Refusal::new(code, message))
    }
}

impl Refusable for EnvelopeRequest {
    fn refused(&self, error_code: ErrorCode, _: &str) -> EnvelopeResponse {
        EnvelopeResponse { response_data: None, error_code }
    }
}

/// What a request takes of the one who sends it.
#[derive(Clone, Copy)]
enum Need {
    OnCluster(acl::Operation),
    /// Its decision asks for a right on each topic or other resource in it.
    OnEachItem,
}

/// Each list both routes requests and advertises them. An entry says what a request needs, and what answers it.
macro_rules! apis {
    ($route:ident, $served:ident, |$shared:ident, $asked:ident, $authorizer:ident, $version:ident| {
        $($request:ty: $need:expr => $answer:expr,)*
    }) => {
        const $served: &[(ApiKey, RangeInclusive<i16>)] = &[$((<$request>::KEY, <$request>::VERSIONS),)*];

        async fn $route(
            $shared: &Arc<Shared>,
            frame: &mut RequestFrame<'_>,
            $authorizer: &Authorizer,
        ) -> Result<Option<Vec<u8>>, Hangup> {
            let ($version, correlation_id) = (frame.header.version, frame.header.correlation_id);
            $(if frame.header.api_key == <$request>::KEY as i16 {
                let $asked: $request = frame.decode()?;
                let response = match admit($shared, $authorizer, $need) {
                    // Boxed, or every caller would carry room for the largest of them.
                    Ok(()) => Box::pin(async { $answer }).await,
                    Err(Refusal { code, message }) => $asked.refused(code, &message),
                };
                return Ok(Some(encode::<$request>(&response, $version, correlation_id)));
            })*
            Ok(None)
        }
    };
}

apis!(route_for_client, FOR_CLIENTS, |shared, request, authorizer, version| {
    m::create_topics::CreateTopicsRequest: OnEachItem => shared.serve(request, authorizer).await,
    m::delete_topics::DeleteTopicsRequest: OnEachItem
        => delete_topics::for_version(shared.serve(request, authorizer).await, version),
    m::create_acls::CreateAclsRequest: OnCluster(Alter) => shared.serve(request, authorizer).await,
    m::delete_acls::DeleteAclsRequest: OnCluster(Alter) => shared.serve(request, authorizer).await,
    m::alter_configs::AlterConfigsRequest: OnEachItem => alter_configs::replace(shared, request, authorizer).await,
    m::create_partitions::CreatePartitionsRequest: OnEachItem => shared.serve(request, authorizer).await,
    m::elect_leaders::ElectLeadersRequest: OnCluster(Alter) => elections::elect_leaders(shared, request, authorizer).await,
    m::incremental_alter_configs::IncrementalAlterConfigsRequest: OnEachItem
        => alter_configs::edit(shared, request, authorizer).await,
    m::alter_partition_reassignments::AlterPartitionReassignmentsRequest: OnCluster(Alter)
        => shared.serve(request, authorizer).await,
    m::list_partition_reassignments::ListPartitionReassignmentsRequest: OnCluster(Describe)
        => shared.serve(request, authorizer).await,
    m::alter_client_quotas::AlterClientQuotasRequest: OnCluster(AlterConfigs) => shared.serve(request, authorizer).await,
    m::alter_user_scram_credentials::AlterUserScramCredentialsRequest: OnCluster(Alter)
        => shared.serve(request, authorizer).await,
    m::describe_quorum::DescribeQuorumRequest: OnCluster(Describe) => describe::quorum(shared, &request),
    m::unregister_broker::UnregisterBrokerRequest: OnCluster(Alter) => shared.serve(request, authorizer).await,
    m::add_raft_voter::AddRaftVoterRequest: OnCluster(Alter) => voters::add(shared, request).await,
    m::remove_raft_voter::RemoveRaftVoterRequest: OnCluster(Alter) => voters::remove(shared, request).await,
});

apis!(route_for_node, FOR_NODES, |shared, request, authorizer, version| {
    m::fetch::FetchRequest: OnCluster(ClusterAction) => observe::fetch(shared, request, version).await,
    m::alter_partition::AlterPartitionRequest: OnCluster(ClusterAction) => shared.serve(request, authorizer).await,
    m::report_log_ends::ReportLogEndsRequest: OnCluster(ClusterAction)
        => elections::report_log_ends(shared, request, authorizer).await,
    EnvelopeRequest: OnCluster(ClusterAction) => open_envelope(shared, request).await,
    m::fetch_snapshot::FetchSnapshotRequest: OnCluster(ClusterAction) => observe::fetch_snapshot(shared, request).await,
    m::describe_cluster::DescribeClusterRequest: OnCluster(Alter) => describe::cluster(shared, &request),
    m::describe_configs::DescribeConfigsRequest: OnCluster(DescribeConfigs) => describe_configs::own(shared, &request),
    m::broker_registration::BrokerRegistrationRequest: OnCluster(ClusterAction) => shared.serve(request, authorizer).await,
    BrokerHeartbeatRequest: OnCluster(ClusterAction) => heartbeat(shared, request, authorizer).await,
    m::allocate_producer_ids::AllocateProducerIdsRequest: OnCluster(ClusterAction)
        => shared.serve(request, authorizer).await,
    crate::RaiseOffsetBoundsRequest: OnCluster(ClusterAction) => shared.serve(request, authorizer).await,
    RaftRequest: OnCluster(ClusterAction) => shared.quorum.receive(request).await,
    m::report_store::ReportStoreRequest: OnCluster(ClusterAction) => shared.serve(request, authorizer).await,
});

/// Takes a frame without its size, and gives one with it. Notes in `broker` the sender of a heartbeat.
pub(crate) async fn answer(
    shared: &Arc<Shared>,
    request: Bytes,
    authorizer: &Authorizer,
    broker: &mut Option<NodeId>,
) -> Result<Vec<u8>, Hangup> {
    let frame = &mut RequestFrame::parse(&request)?;
    let (key, version, correlation_id) = (frame.header.api_key, frame.header.version, frame.header.correlation_id);
    if key == ApiKey::ApiVersions as i16 {
        return Ok(api_versions(version, correlation_id));
    } else if key == ApiKey::BrokerHeartbeat as i16 {
        // It only brings on a look at whether that broker's ports are open, so it needs no rights.
        *broker = sender(shared, &RequestFrame::parse(&request)?.decode()?);
    }
    match route_for_node(shared, frame, authorizer).await? {
        Some(response) => Ok(response),
        None => route_for_client(shared, frame, authorizer).await?.ok_or(Hangup::UnknownApi(key)),
    }
}

fn admit(shared: &Shared, authorizer: &Authorizer, need: Need) -> Result<(), Refusal> {
    let image = shared.quorum.image();
    match need {
        OnEachItem => Ok(()),
        OnCluster(_) if authorizer.is_bound() && image.last_offset().is_none() => Err(Refusal::new(
            ErrorCode::NOT_CONTROLLER,
            "Until it has the rules, a controller serves only super.users.",
        )),
        OnCluster(operation) => authorizer.require(&image, operation, Resource::Cluster).map_err(Refusal::denied),
    }
}

/// The broker that sent a heartbeat, unless it has been replaced since.
fn sender(shared: &Shared, heartbeat: &BrokerHeartbeatRequest) -> Option<NodeId> {
    shared.quorum.image().broker(heartbeat.broker_id).filter(|it| it.epoch == heartbeat.broker_epoch).map(|it| it.id)
}

async fn heartbeat(
    shared: &Arc<Shared>,
    request: BrokerHeartbeatRequest,
    authorizer: &Authorizer,
) -> BrokerHeartbeatResponse {
    let broker = sender(shared, &request);
    // Before and after, so that a long wait for its turn does not count against the broker.
    broker.iter().for_each(|&id| shared.sessions.renew(id));
    let response = shared.serve(request, authorizer).await;
    broker.iter().for_each(|&id| shared.sessions.renew(id));
    response
}

/// A client that is newer than the controller is told, in version 0, which versions to try (KIP-511).
fn api_versions(version: i16, correlation_id: i32) -> Vec<u8> {
    let own = [
        (ApiKey::ApiVersions, ApiVersionsRequest::VERSIONS),
        (ApiKey::SaslHandshake, m::sasl_handshake::SaslHandshakeRequest::VERSIONS),
        (ApiKey::SaslAuthenticate, m::sasl_authenticate::SaslAuthenticateRequest::VERSIONS),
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
        let client = Identity::of_envelope(&envelope).ok_or(ErrorCode::PRINCIPAL_DESERIALIZATION_FAILURE)?;
        let authorizer = shared.security.authorizer_for(client);
        route_for_client(shared, &mut frame, &authorizer).await.ok().flatten().ok_or(ErrorCode::INVALID_REQUEST)
    };
    match answer.await {
        Ok(response) => EnvelopeResponse {
            response_data: Some(Bytes::from(response).slice(SIZE_BYTES..)),
            error_code: ErrorCode::NONE,
        },
        Err(error_code) => envelope.refused(error_code, ""),
    }
}

fn encode<R: Request>(response: &R::Response, version: i16, correlation_id: i32) -> Vec<u8> {
    frame::encode_response::<R>(Writer::default(), response, version, correlation_id).bytes
}
