//! A file for each API, or for a few that belong together, and the table that routes requests to them.

mod alter_configs;
mod api_versions;
mod context;
mod create_topics;
mod delete_records;
mod describe_cluster;
mod describe_configs;
mod describe_log_dirs;
mod describe_topic_partitions;
mod describing;
mod fetch;
mod find_candidates;
mod find_coordinator;
mod forwarded;
mod groups;
mod inspector;
mod list_config_resources;
mod list_offsets;
mod list_offsets_v0;
mod metadata;
mod offset_for_leader_epoch;
mod produce;
mod quotas;
mod repeats;
mod security;
mod share;
mod transactions;

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::Arc;

use kelpie_fetch::{Cursors, FetchService};
use kelpie_host::threads::apart;
use kelpie_metadata::Image;
use kelpie_network::{Answer, BoundListener, Handler, Hangup, Reply, Response, SocketServer, Transport};
use kelpie_replicas::ReplicaManager;
use kelpie_wire::frame::{self, RequestFrame, RequestHeader, is_for};
use kelpie_wire::messages::{self, ApiKey, Request};
use kelpie_wire::{Message, Writer};

use self::context::{ClientAddress, RequestContext, Requester};
pub use self::inspector::Inspector;
pub use self::produce::Appender;
pub use self::quotas::Quotas;
use crate::share::OwnSessions;
use crate::{
    Admin, GroupCoordinator, ShareCoordinator, ShareGroups, SharePartitionManager, StreamsGroups,
    TransactionCoordinator,
};

/// Room for most responses that have no records.
const RESPONSE_BYTES: usize = 256;
/// A response with more items would take a network thread over a tenth of a millisecond.
const MAX_QUICK_ITEMS: usize = 1000;

type Reads = FetchService<ReplicaManager>;

/// The parts that requests are routed to. No handler sees this: each is handed one of them.
pub struct Apis {
    /// What every request is charged to.
    pub quotas: Arc<Quotas>,
    /// For the requests about partitions and about the metadata.
    pub replicas: Arc<ReplicaManager>,
    /// For Fetch, ListOffsets and FindCandidates.
    pub reads: Arc<Reads>,
    /// For Produce.
    pub appender: Arc<Appender>,
    /// For the requests that may change the cluster.
    pub admin: Arc<Admin>,
    /// For the requests that describe settings and disks.
    pub inspector: Arc<Inspector>,
    /// For the requests about consumer groups.
    pub groups: Arc<GroupCoordinator>,
    /// For the requests about transactions.
    pub transactions: Arc<TransactionCoordinator>,
    /// For the requests about groups that may also need the share coordinators.
    pub share_groups: Arc<ShareGroups>,
    /// For ShareFetch and ShareAcknowledge.
    pub share_partitions: Arc<SharePartitionManager>,
    /// For other brokers' requests about the state of share partitions.
    pub share_states: Arc<ShareCoordinator>,
    /// For StreamsGroupHeartbeat, which may create topics.
    pub streams_groups: Arc<StreamsGroups>,
}

/// A request that is answered with a message and nothing else.
trait Handle: Request<Response: 'static> + Send + 'static {
    /// The part of the broker that it is handed.
    type Part;

    fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        header: &RequestHeader,
    ) -> impl Future<Output = Self::Response> + Send;

    /// Whether only brokers send this version, so that it counts toward no quota.
    fn is_between_brokers(_version: i16) -> bool {
        false
    }

    /// About how many partitions, groups or settings a response lists, if that can be many.
    fn items(_: &Self::Response) -> usize {
        0
    }
}

/// One list both routes requests and advertises them, so that the two cannot differ.
macro_rules! apis {
    ($($module:ident::$request:ident => $part:ident,)*) => {
        impl Apis {
            /// Every API that is served, with its versions.
            pub fn advertised() -> Vec<(ApiKey, RangeInclusive<i16>)> {
                vec![
                    // Versions 0 to 2 are refused, as in Kafka. Older librdkafka does not compress unless it sees them.
                    (ApiKey::Produce, 0..=*messages::produce::ProduceRequest::VERSIONS.end()),
                    (ApiKey::Fetch, messages::fetch::FetchRequest::VERSIONS),
                    (ApiKey::ListOffsets, messages::list_offsets::ListOffsetsRequest::VERSIONS),
                    (ApiKey::Metadata, messages::metadata::MetadataRequest::VERSIONS),
                    (ApiKey::ShareFetch, messages::share_fetch::ShareFetchRequest::VERSIONS),
                    // The connection loop answers these two.
                    (ApiKey::SaslHandshake, messages::sasl_handshake::SaslHandshakeRequest::VERSIONS),
                    (ApiKey::SaslAuthenticate, messages::sasl_authenticate::SaslAuthenticateRequest::VERSIONS),
                    $((messages::$module::$request::KEY, messages::$module::$request::VERSIONS),)*
                ]
            }

            async fn route(&self, requester: Requester<'_>, request: RequestFrame<'_>) -> Result<Answer, Hangup> {
                $(if request.header.api_key == messages::$module::$request::KEY as i16 {
                    // Boxed, or every connection would carry room for the largest of them.
                    return Box::pin(run::<messages::$module::$request>(requester.to(&self.$part), request)).await;
                })*
                Err(Hangup::UnknownApi(request.header.api_key))
            }
        }
    };
}

apis! {
    offset_commit::OffsetCommitRequest => groups,
    offset_fetch::OffsetFetchRequest => groups,
    find_coordinator::FindCoordinatorRequest => admin,
    join_group::JoinGroupRequest => groups,
    heartbeat::HeartbeatRequest => groups,
    leave_group::LeaveGroupRequest => groups,
    sync_group::SyncGroupRequest => groups,
    describe_groups::DescribeGroupsRequest => groups,
    list_groups::ListGroupsRequest => groups,
    api_versions::ApiVersionsRequest => replicas,
    create_topics::CreateTopicsRequest => admin,
    delete_topics::DeleteTopicsRequest => admin,
    delete_records::DeleteRecordsRequest => replicas,
    init_producer_id::InitProducerIdRequest => transactions,
    offset_for_leader_epoch::OffsetForLeaderEpochRequest => replicas,
    add_partitions_to_txn::AddPartitionsToTxnRequest => transactions,
    add_offsets_to_txn::AddOffsetsToTxnRequest => transactions,
    end_txn::EndTxnRequest => transactions,
    write_txn_markers::WriteTxnMarkersRequest => transactions,
    txn_offset_commit::TxnOffsetCommitRequest => transactions,
    describe_acls::DescribeAclsRequest => replicas,
    create_acls::CreateAclsRequest => admin,
    delete_acls::DeleteAclsRequest => admin,
    describe_configs::DescribeConfigsRequest => inspector,
    alter_configs::AlterConfigsRequest => admin,
    describe_log_dirs::DescribeLogDirsRequest => inspector,
    create_partitions::CreatePartitionsRequest => admin,
    delete_groups::DeleteGroupsRequest => share_groups,
    elect_leaders::ElectLeadersRequest => admin,
    incremental_alter_configs::IncrementalAlterConfigsRequest => admin,
    alter_partition_reassignments::AlterPartitionReassignmentsRequest => admin,
    list_partition_reassignments::ListPartitionReassignmentsRequest => admin,
    offset_delete::OffsetDeleteRequest => groups,
    describe_client_quotas::DescribeClientQuotasRequest => replicas,
    alter_client_quotas::AlterClientQuotasRequest => admin,
    describe_user_scram_credentials::DescribeUserScramCredentialsRequest => replicas,
    alter_user_scram_credentials::AlterUserScramCredentialsRequest => admin,
    describe_quorum::DescribeQuorumRequest => admin,
    update_features::UpdateFeaturesRequest => admin,
    describe_cluster::DescribeClusterRequest => replicas,
    describe_producers::DescribeProducersRequest => replicas,
    unregister_broker::UnregisterBrokerRequest => admin,
    describe_transactions::DescribeTransactionsRequest => transactions,
    list_transactions::ListTransactionsRequest => transactions,
    consumer_group_heartbeat::ConsumerGroupHeartbeatRequest => groups,
    consumer_group_describe::ConsumerGroupDescribeRequest => groups,
    list_config_resources::ListConfigResourcesRequest => replicas,
    describe_topic_partitions::DescribeTopicPartitionsRequest => replicas,
    share_group_heartbeat::ShareGroupHeartbeatRequest => share_groups,
    share_group_describe::ShareGroupDescribeRequest => groups,
    share_acknowledge::ShareAcknowledgeRequest => share_partitions,
    add_raft_voter::AddRaftVoterRequest => admin,
    remove_raft_voter::RemoveRaftVoterRequest => admin,
    share_group_state::InitializeShareGroupStateRequest => share_states,
    share_group_state::ReadShareGroupStateRequest => share_states,
    share_group_state::WriteShareGroupStateRequest => share_states,
    share_group_state::DeleteShareGroupStateRequest => share_states,
    share_group_state::ReadShareGroupStateSummaryRequest => share_states,
    streams_group_heartbeat::StreamsGroupHeartbeatRequest => streams_groups,
    streams_group_describe::StreamsGroupDescribeRequest => groups,
    share_group_offsets::DescribeShareGroupOffsetsRequest => share_groups,
    share_group_offsets::AlterShareGroupOffsetsRequest => share_groups,
    share_group_offsets::DeleteShareGroupOffsetsRequest => share_groups,
    streams_group_topology_description_update::StreamsGroupTopologyDescriptionUpdateRequest => groups,
    find_candidates::FindCandidatesRequest => reads,
}

/// A broker's side of one connection.
struct Connection {
    apis: Arc<Apis>,
    address: ClientAddress,
    cursors: Cursors,
    share_sessions: OwnSessions,
}

impl Apis {
    /// Starts answering the clients of these listeners.
    pub fn serve(self, transport: Transport, listeners: Vec<BoundListener>) -> io::Result<SocketServer> {
        let (replicas, apis) = (Arc::clone(&self.replicas), Arc::new(self));
        let thread_count = move || replicas.in_force().network_threads;
        SocketServer::start(transport, listeners, thread_count, move |listener, peer| apis.connect(listener, peer))
    }

    fn connect(self: &Arc<Self>, listener: &Arc<str>, peer: SocketAddr) -> Connection {
        let address =
            ClientAddress { listener: Arc::clone(listener), host: format!("/{}", peer.ip().to_canonical()).into() };
        Connection {
            apis: Arc::clone(self),
            address,
            cursors: Cursors::default(),
            share_sessions: OwnSessions::default(),
        }
    }
}

impl Handler for Connection {
    fn cluster(&self) -> (&str, Arc<Image>) {
        (self.apis.replicas.cluster_id(), self.apis.replicas.with_image(Arc::clone))
    }

    fn is_pipelined(&self, frame: &[u8]) -> bool {
        is_for(ApiKey::Produce, frame)
    }

    async fn answer(&mut self, request: kelpie_network::Request<'_>) -> Result<Answer, Hangup> {
        let (kelpie_network::Request { frame, authorizer, peer }, apis) = (request, &*self.apis);
        let requester =
            Requester { address: &self.address, authorizer, metadata: &apis.replicas, quotas: &apis.quotas };
        if is_for(ApiKey::Fetch, &frame) {
            return fetch::answer(requester.to(&apis.reads), frame, &mut self.cursors, peer).await;
        } else if is_for(ApiKey::Produce, &frame) {
            return produce::answer(requester.to(&apis.appender), &frame).await;
        }
        let request = RequestFrame::parse(&frame)?;
        if is_for(ApiKey::ListOffsets, &frame) {
            let context = requester.to(&apis.reads);
            if request.header.version == 0 && apis.replicas.settings().groups.legacy_lag_monitors {
                return Box::pin(run::<list_offsets_v0::ListOffsetsV0Request>(context, request)).await;
            }
            run::<messages::list_offsets::ListOffsetsRequest>(context, request).await
        } else if is_for(ApiKey::Metadata, &frame) {
            Box::pin(metadata::answer(requester.to(&apis.admin), request)).await
        } else if is_for(ApiKey::ShareFetch, &frame) {
            let (context, sessions) = (requester.to(&apis.share_partitions), &mut self.share_sessions);
            Box::pin(share::fetch::answer(context, request, sessions, &mut self.cursors, peer)).await
        } else if let Some(refusal) = api_versions::refuse_if_unsupported(&request.header) {
            Ok(refusal.into())
        } else {
            apis.route(requester, request).await
        }
    }
}

async fn run<R: Handle>(context: RequestContext<'_, R::Part>, mut frame: RequestFrame<'_>) -> Result<Answer, Hangup> {
    let (request, header) = (frame.decode::<R>()?, &frame.header);
    let account = context.account(header, R::is_between_brokers(header.version));
    let (mut response, throttle_time) = account.run(pin!(request.handle(context, header))).await;
    response.throttle_time_ms().into_iter().for_each(|field| *field = quotas::millis(throttle_time));
    let (is_quick, &RequestHeader { version, correlation_id, .. }) = (R::items(&response) <= MAX_QUICK_ITEMS, header);
    let encode = move || encode::<R>(&response, version, correlation_id);
    let encoded = if is_quick { encode() } else { Box::pin(apart(encode)).await };
    Ok(Answer { reply: Reply::Now(encoded), throttle_time })
}

fn encode<R: Request>(response: &R::Response, version: i16, correlation_id: i32) -> Response {
    frame::encode_response::<R>(Writer::with_capacity(RESPONSE_BYTES), response, version, correlation_id).into()
}
