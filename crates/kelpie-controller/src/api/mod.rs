//! The requests that a controller answers, from its listener or from its own process.

mod alter_configs;
mod describe;
mod elect_leaders;
mod observe;
mod voters;

use std::ops::RangeInclusive;
use std::sync::Arc;

use kelpie_host::threads::apart;
use kelpie_metadata::Image;
use kelpie_metadata::acl::Operation::{Alter, AlterConfigs, ClusterAction, Describe, DescribeConfigs};
use kelpie_metadata::acl::{self, Resource};
use kelpie_network::Hangup;
use kelpie_security::{Authorizer, Identity, Security};
use kelpie_settings::Settings;
use kelpie_wire::frame::{self, RequestFrame, RequestHeader, SIZE_BYTES};
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};
use kelpie_wire::messages::envelope::{EnvelopeRequest, EnvelopeResponse};
use kelpie_wire::messages::incremental_alter_configs::{
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};
use kelpie_wire::messages::{self as m, ApiKey, Request};
use kelpie_wire::{Bytes, ErrorCode, Message, NodeId, Writer};
pub(crate) use observe::Observers;

use self::Need::{OnCluster, OnEachItem};
use crate::decide::delete_topics;
use crate::decider::Decider;
use crate::heartbeats::HeartbeatManager;
use crate::own;
use crate::quorum::{Quorum, RaftRequest, Takeover};
use crate::refusal::{Refusable, Refusal};

/// The parts that answer requests. Each handler is given only those that it uses.
pub(crate) struct ControllerApis {
    pub(crate) settings: Arc<Settings>,
    pub(crate) security: Arc<Security>,
    pub(crate) quorum: Arc<Quorum>,
    pub(crate) decider: Arc<Decider>,
    pub(crate) heartbeats: Arc<HeartbeatManager>,
    pub(crate) observers: Observers,
}

impl Refusable for EnvelopeRequest {
    fn refused(&self, error_code: ErrorCode, _: &str) -> EnvelopeResponse {
        EnvelopeResponse { response_data: None, error_code }
    }
}

/// What the ACLs must allow the sender of a request.
#[derive(Clone, Copy)]
enum Need {
    OnCluster(acl::Operation),
    /// Its decision authorizes each topic or other resource in it.
    OnEachItem,
}

/// Each list both routes requests and advertises them. An entry says what a request needs, and what answers it.
macro_rules! apis {
    ($route:ident, $served:ident, |$apis:ident, $asked:ident, $authorizer:ident, $version:ident| {
        $($request:ty: $need:expr => $answer:expr,)*
    }) => {
        const $served: &[(ApiKey, RangeInclusive<i16>)] = &[$((<$request>::KEY, <$request>::VERSIONS),)*];

        async fn $route(
            $apis: &ControllerApis,
            frame: &mut RequestFrame<'_>,
            $authorizer: &Authorizer,
        ) -> Result<Option<Vec<u8>>, Hangup> {
            let ($version, correlation_id) = (frame.header.version, frame.header.correlation_id);
            $(if frame.header.api_key == <$request>::KEY as i16 {
                let $asked: $request = frame.decode()?;
                let response = match authorize(&$apis.quorum.image(), $authorizer, $need) {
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

apis!(route_for_client, FOR_CLIENTS, |apis, request, authorizer, version| {
    m::create_topics::CreateTopicsRequest: OnEachItem => apis.decider.serve(request, authorizer).await,
    m::delete_topics::DeleteTopicsRequest: OnEachItem
        => delete_topics::for_version(apis.decider.serve(request, authorizer).await, version),
    m::create_acls::CreateAclsRequest: OnCluster(Alter) => apis.decider.serve(request, authorizer).await,
    m::delete_acls::DeleteAclsRequest: OnCluster(Alter) => apis.decider.serve(request, authorizer).await,
    m::alter_configs::AlterConfigsRequest: OnEachItem
        => alter_configs::replace(&apis.decider, request, authorizer).await,
    m::create_partitions::CreatePartitionsRequest: OnEachItem => apis.decider.serve(request, authorizer).await,
    m::elect_leaders::ElectLeadersRequest: OnCluster(Alter)
        => elect_leaders::serve(&apis.decider, request, authorizer).await,
    m::incremental_alter_configs::IncrementalAlterConfigsRequest: OnEachItem
        => edit_configs(apis, request, authorizer).await,
    m::alter_partition_reassignments::AlterPartitionReassignmentsRequest: OnCluster(Alter)
        => apis.decider.serve(request, authorizer).await,
    m::list_partition_reassignments::ListPartitionReassignmentsRequest: OnCluster(Describe)
        => apis.decider.serve(request, authorizer).await,
    m::alter_client_quotas::AlterClientQuotasRequest: OnCluster(AlterConfigs)
        => apis.decider.serve(request, authorizer).await,
    m::alter_user_scram_credentials::AlterUserScramCredentialsRequest: OnCluster(Alter)
        => apis.decider.serve(request, authorizer).await,
    m::describe_quorum::DescribeQuorumRequest: OnCluster(Describe)
        => describe::quorum(&apis.quorum, &apis.observers, &apis.settings, &request),
    m::unregister_broker::UnregisterBrokerRequest: OnCluster(Alter) => apis.decider.serve(request, authorizer).await,
    m::update_features::UpdateFeaturesRequest: OnCluster(Alter) => apis.decider.serve(request, authorizer).await,
    m::add_raft_voter::AddRaftVoterRequest: OnCluster(Alter)
        => voters::add(&apis.quorum, &apis.settings.cluster, request).await,
    m::remove_raft_voter::RemoveRaftVoterRequest: OnCluster(Alter) => voters::remove(&apis.quorum, request).await,
});

apis!(route_for_node, FOR_NODES, |apis, request, authorizer, version| {
    m::fetch::FetchRequest: OnCluster(ClusterAction)
        => observe::fetch(&apis.quorum, &apis.observers, request, version).await,
    m::alter_partition::AlterPartitionRequest: OnCluster(ClusterAction)
        => apis.decider.serve(request, authorizer).await,
    m::report_log_ends::ReportLogEndsRequest: OnCluster(ClusterAction)
        => apis.decider.report_log_ends(request, authorizer).await,
    EnvelopeRequest: OnCluster(ClusterAction) => open_envelope(apis, request).await,
    m::fetch_snapshot::FetchSnapshotRequest: OnCluster(ClusterAction)
        => observe::fetch_snapshot(&apis.quorum, request).await,
    m::describe_cluster::DescribeClusterRequest: OnCluster(Alter) => describe::cluster(&apis.quorum, &request),
    m::describe_configs::DescribeConfigsRequest: OnCluster(DescribeConfigs)
        => describe_configs(apis, request, authorizer).await,
    m::broker_registration::BrokerRegistrationRequest: OnCluster(ClusterAction)
        => apis.decider.serve(request, authorizer).await,
    BrokerHeartbeatRequest: OnCluster(ClusterAction) => apis.heartbeats.serve(request, authorizer).await,
    m::allocate_producer_ids::AllocateProducerIdsRequest: OnCluster(ClusterAction)
        => apis.decider.serve(request, authorizer).await,
    crate::RaiseOffsetBoundsRequest: OnCluster(ClusterAction) => apis.decider.serve(request, authorizer).await,
    RaftRequest: OnCluster(ClusterAction) => apis.quorum.receive(request).await,
    m::report_store::ReportStoreRequest: OnCluster(ClusterAction) => apis.decider.serve(request, authorizer).await,
});

/// Takes a frame without its size, and gives one with it. Notes in `broker` the sender of a heartbeat.
pub(crate) async fn answer(
    apis: &ControllerApis,
    request: Bytes,
    authorizer: &Authorizer,
    broker: &mut Option<NodeId>,
) -> Result<Vec<u8>, Hangup> {
    let frame = &mut RequestFrame::parse(&request)?;
    let key = frame.header.api_key;
    if key == ApiKey::ApiVersions as i16 {
        return Ok(api_versions(&apis.quorum.image(), &[FOR_NODES, FOR_CLIENTS].concat(), &frame.header));
    } else if key == ApiKey::BrokerHeartbeat as i16 {
        // It only brings on a look at whether that broker's ports are open, so it needs no authorization.
        *broker = apis.heartbeats.sender(&RequestFrame::parse(&request)?.decode()?);
    }
    match route_for_node(apis, frame, authorizer).await? {
        Some(response) => Ok(response),
        None => route_for_client(apis, frame, authorizer).await?.ok_or(Hangup::NotForControllers(key)),
    }
}

/// As [`answer`], for a controller that has yet to take over from Kafka, and can only say who it is.
pub(crate) fn answer_for_takeover(
    takeover: &Takeover,
    request: &Bytes,
    authorizer: &Authorizer,
) -> Result<Vec<u8>, Hangup> {
    let (mut frame, image) = (RequestFrame::parse(request)?, takeover.image());
    let RequestHeader { api_key, version, correlation_id, .. } = frame.header;
    if api_key == ApiKey::ApiVersions as i16 {
        return Ok(api_versions(&image, &[(RaftRequest::KEY, RaftRequest::VERSIONS)], &frame.header));
    } else if api_key != RaftRequest::KEY as i16 {
        return Err(Hangup::NotForControllers(api_key));
    }
    let request: RaftRequest = frame.decode()?;
    let response = match authorize(&image, authorizer, OnCluster(ClusterAction)) {
        Ok(()) => takeover.receive(&request),
        Err(Refusal { code, message }) => request.refused(code, &message),
    };
    Ok(encode::<RaftRequest>(&response, version, correlation_id))
}

fn authorize(image: &Image, authorizer: &Authorizer, need: Need) -> Result<(), Refusal> {
    match need {
        OnEachItem => Ok(()),
        OnCluster(_) if authorizer.is_bound() && image.last_offset().is_none() => Err(Refusal::new(
            ErrorCode::NOT_CONTROLLER,
            "Until it has the rules, a controller serves only super.users.",
        )),
        OnCluster(operation) => authorizer.require(image, operation, Resource::Cluster).map_err(Refusal::denied),
    }
}

/// A client that is newer than the controller is told, in version 0, which versions to try (KIP-511).
fn api_versions(image: &Image, served: &[(ApiKey, RangeInclusive<i16>)], header: &RequestHeader) -> Vec<u8> {
    let &RequestHeader { version, correlation_id, .. } = header;
    let own = [
        (ApiKey::ApiVersions, ApiVersionsRequest::VERSIONS),
        (ApiKey::SaslHandshake, m::sasl_handshake::SaslHandshakeRequest::VERSIONS),
        (ApiKey::SaslAuthenticate, m::sasl_authenticate::SaslAuthenticateRequest::VERSIONS),
    ];
    let api_keys = own.iter().chain(served).map(|(key, versions)| ApiVersion {
        api_key: *key as i16,
        min_version: *versions.start(),
        max_version: *versions.end(),
    });
    let (error_code, version) = match ApiVersionsRequest::VERSIONS.contains(&version) {
        true => (ErrorCode::NONE, version),
        false => (ErrorCode::UNSUPPORTED_VERSION, 0),
    };
    let response = ApiVersionsResponse { error_code, api_keys: api_keys.collect(), ..image.describe_features(version) };
    encode::<ApiVersionsRequest>(&response, version, correlation_id)
}

async fn describe_configs(
    apis: &ControllerApis,
    request: DescribeConfigsRequest,
    authorizer: &Authorizer,
) -> DescribeConfigsResponse {
    let (settings, image, authorizer) = (Arc::clone(&apis.settings), apis.quorum.image(), authorizer.clone());
    apart(move || own::describe_configs(&request, &settings, &image, &authorizer)).await
}

/// Any controller changes its own loggers, and only the active one the rest.
async fn edit_configs(
    apis: &ControllerApis,
    mut request: IncrementalAlterConfigsRequest,
    authorizer: &Authorizer,
) -> IncrementalAlterConfigsResponse {
    let may_alter = || authorize(&apis.quorum.image(), authorizer, OnCluster(AlterConfigs)).map_err(|it| it.code);
    let loggers = own::alter_loggers(&mut request, apis.settings.node_id, may_alter);
    let mut response = match request.resources.is_empty() {
        true => IncrementalAlterConfigsResponse::default(),
        false => alter_configs::edit(&apis.decider, request, authorizer).await,
    };
    loggers.add_to(&mut response.responses);
    response
}

async fn open_envelope(apis: &ControllerApis, envelope: EnvelopeRequest) -> EnvelopeResponse {
    let answer = async {
        apis.quorum.term().map_err(|_| ErrorCode::NOT_CONTROLLER)?;
        let mut frame = RequestFrame::parse(&envelope.request_data).map_err(|_| ErrorCode::INVALID_REQUEST)?;
        let client = Identity::of_envelope(&envelope).ok_or(ErrorCode::PRINCIPAL_DESERIALIZATION_FAILURE)?;
        let authorizer = apis.security.authorizer_for(client);
        route_for_client(apis, &mut frame, &authorizer).await.ok().flatten().ok_or(ErrorCode::INVALID_REQUEST)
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
