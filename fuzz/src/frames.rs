//! Requests and responses, of every API and version.

use kelpie_wire::frame::{self, RequestFrame, SIZE_BYTES};
use kelpie_wire::messages::*;
use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{Bytes, Message, Writer};

use crate::{Target, sample};

/// A request's frame, without its size. One that decodes is encoded again, and must come back the same.
pub const REQUESTS: Target = Target { check: |input| (api_of(input)?.request)(input), seeds: request_seeds };

/// An int16 API key, an int16 version, and a response's frame without its size. It is held to the same.
pub const RESPONSES: Target = Target { check: |input| (api_of(input)?.response)(input), seeds: response_seeds };

struct Api {
    key: ApiKey,
    request: fn(&[u8]) -> Option<()>,
    response: fn(&[u8]) -> Option<()>,
    schemas: fn() -> [MessageSchema; 2],
}

impl Api {
    const fn of<R: Request<Response: Eq> + Eq>() -> Self {
        let schemas = || [MessageSchema::of::<R>(), MessageSchema::of::<R::Response>()];
        Self { key: R::KEY, request: request::<R>, response: response::<R>, schemas }
    }
}

const APIS: &[Api] = &[
    Api::of::<produce::ProduceRequest>(),
    Api::of::<fetch::FetchRequest>(),
    Api::of::<list_offsets::ListOffsetsRequest>(),
    Api::of::<metadata::MetadataRequest>(),
    Api::of::<offset_commit::OffsetCommitRequest>(),
    Api::of::<offset_fetch::OffsetFetchRequest>(),
    Api::of::<find_coordinator::FindCoordinatorRequest>(),
    Api::of::<join_group::JoinGroupRequest>(),
    Api::of::<heartbeat::HeartbeatRequest>(),
    Api::of::<leave_group::LeaveGroupRequest>(),
    Api::of::<sync_group::SyncGroupRequest>(),
    Api::of::<describe_groups::DescribeGroupsRequest>(),
    Api::of::<list_groups::ListGroupsRequest>(),
    Api::of::<sasl_handshake::SaslHandshakeRequest>(),
    Api::of::<api_versions::ApiVersionsRequest>(),
    Api::of::<create_topics::CreateTopicsRequest>(),
    Api::of::<delete_topics::DeleteTopicsRequest>(),
    Api::of::<delete_records::DeleteRecordsRequest>(),
    Api::of::<init_producer_id::InitProducerIdRequest>(),
    Api::of::<offset_for_leader_epoch::OffsetForLeaderEpochRequest>(),
    Api::of::<add_partitions_to_txn::AddPartitionsToTxnRequest>(),
    Api::of::<add_offsets_to_txn::AddOffsetsToTxnRequest>(),
    Api::of::<end_txn::EndTxnRequest>(),
    Api::of::<write_txn_markers::WriteTxnMarkersRequest>(),
    Api::of::<txn_offset_commit::TxnOffsetCommitRequest>(),
    Api::of::<describe_acls::DescribeAclsRequest>(),
    Api::of::<create_acls::CreateAclsRequest>(),
    Api::of::<delete_acls::DeleteAclsRequest>(),
    Api::of::<describe_configs::DescribeConfigsRequest>(),
    Api::of::<alter_configs::AlterConfigsRequest>(),
    Api::of::<describe_log_dirs::DescribeLogDirsRequest>(),
    Api::of::<sasl_authenticate::SaslAuthenticateRequest>(),
    Api::of::<create_partitions::CreatePartitionsRequest>(),
    Api::of::<delete_groups::DeleteGroupsRequest>(),
    Api::of::<elect_leaders::ElectLeadersRequest>(),
    Api::of::<incremental_alter_configs::IncrementalAlterConfigsRequest>(),
    Api::of::<alter_partition_reassignments::AlterPartitionReassignmentsRequest>(),
    Api::of::<list_partition_reassignments::ListPartitionReassignmentsRequest>(),
    Api::of::<offset_delete::OffsetDeleteRequest>(),
    Api::of::<describe_client_quotas::DescribeClientQuotasRequest>(),
    Api::of::<alter_client_quotas::AlterClientQuotasRequest>(),
    Api::of::<describe_user_scram_credentials::DescribeUserScramCredentialsRequest>(),
    Api::of::<alter_user_scram_credentials::AlterUserScramCredentialsRequest>(),
    Api::of::<describe_quorum::DescribeQuorumRequest>(),
    Api::of::<alter_partition::AlterPartitionRequest>(),
    Api::of::<update_features::UpdateFeaturesRequest>(),
    Api::of::<envelope::EnvelopeRequest>(),
    Api::of::<fetch_snapshot::FetchSnapshotRequest>(),
    Api::of::<describe_cluster::DescribeClusterRequest>(),
    Api::of::<describe_producers::DescribeProducersRequest>(),
    Api::of::<broker_registration::BrokerRegistrationRequest>(),
    Api::of::<broker_heartbeat::BrokerHeartbeatRequest>(),
    Api::of::<unregister_broker::UnregisterBrokerRequest>(),
    Api::of::<describe_transactions::DescribeTransactionsRequest>(),
    Api::of::<list_transactions::ListTransactionsRequest>(),
    Api::of::<allocate_producer_ids::AllocateProducerIdsRequest>(),
    Api::of::<consumer_group_heartbeat::ConsumerGroupHeartbeatRequest>(),
    Api::of::<consumer_group_describe::ConsumerGroupDescribeRequest>(),
    Api::of::<assign_replicas_to_dirs::AssignReplicasToDirsRequest>(),
    Api::of::<list_config_resources::ListConfigResourcesRequest>(),
    Api::of::<describe_topic_partitions::DescribeTopicPartitionsRequest>(),
    Api::of::<share_group_heartbeat::ShareGroupHeartbeatRequest>(),
    Api::of::<share_group_describe::ShareGroupDescribeRequest>(),
    Api::of::<share_fetch::ShareFetchRequest>(),
    Api::of::<share_acknowledge::ShareAcknowledgeRequest>(),
    Api::of::<add_raft_voter::AddRaftVoterRequest>(),
    Api::of::<remove_raft_voter::RemoveRaftVoterRequest>(),
    Api::of::<share_group_state::InitializeShareGroupStateRequest>(),
    Api::of::<share_group_state::ReadShareGroupStateRequest>(),
    Api::of::<share_group_state::WriteShareGroupStateRequest>(),
    Api::of::<share_group_state::DeleteShareGroupStateRequest>(),
    Api::of::<share_group_state::ReadShareGroupStateSummaryRequest>(),
    Api::of::<streams_group_heartbeat::StreamsGroupHeartbeatRequest>(),
    Api::of::<streams_group_describe::StreamsGroupDescribeRequest>(),
    Api::of::<share_group_offsets::DescribeShareGroupOffsetsRequest>(),
    Api::of::<share_group_offsets::AlterShareGroupOffsetsRequest>(),
    Api::of::<share_group_offsets::DeleteShareGroupOffsetsRequest>(),
    Api::of::<streams_group_topology_description_update::StreamsGroupTopologyDescriptionUpdateRequest>(),
];

fn api_of(input: &[u8]) -> Option<&'static Api> {
    APIS.iter().find(|api| frame::is_for(api.key, input))
}

fn request<R: Request + Eq>(input: &[u8]) -> Option<()> {
    let decode = |bytes: Bytes| {
        let mut frame = RequestFrame::parse(&bytes).ok()?;
        Some((frame.decode::<R>().ok()?, frame.header.version, frame.header.correlation_id))
    };
    let decoded = decode(Bytes::copy_from_slice(input))?;
    let again = decode(without_size(frame::encode_request(&decoded.0, decoded.1, decoded.2, "client")));
    assert!(again == Some(decoded), "{} changed in a round trip", R::NAME);
    Some(())
}

fn response<R: Request<Response: Eq>>(input: &[u8]) -> Option<()> {
    let (&[_, _, high, low], frame) = input.split_first_chunk()?;
    let version = i16::from_be_bytes([high, low]);
    let decoded = frame::decode_response::<R>(&Bytes::copy_from_slice(frame), version).ok()?;
    let encoded = frame::encode_response::<R>(Writer::default(), &decoded.1, version, decoded.0);
    let again = frame::decode_response::<R>(&without_size(encoded.bytes), version);
    assert!(again == Ok(decoded), "{} changed in a round trip", R::Response::NAME);
    Some(())
}

fn without_size(frame: Vec<u8>) -> Bytes {
    assert_eq!(frame[..SIZE_BYTES], ((frame.len() - SIZE_BYTES) as u32).to_be_bytes());
    Bytes::from(frame).slice(SIZE_BYTES..)
}

fn request_seeds() -> Vec<Vec<u8>> {
    seeds(|api| {
        let [request, _] = (api.schemas)();
        (b"\0\0\0\x07\0\x01c", request, true)
    })
}

fn response_seeds() -> Vec<Vec<u8>> {
    seeds(|api| {
        let [_, response] = (api.schemas)();
        (b"\0\0\0\x07", response, api.key != ApiKey::ApiVersions)
    })
}

/// `parts` gives the rest of a header, the message after it, and whether the header is flexible where the message is.
fn seeds(parts: fn(&Api) -> (&'static [u8], MessageSchema, bool)) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for api in APIS {
        let (header, schema, has_tags) = parts(api);
        for version in schema.versions.clone() {
            let tags: &[u8] = if has_tags && sample::is_flexible(&schema, version) { &[0] } else { &[] };
            let opening = [api.key as i16, version].map(i16::to_be_bytes);
            seeds.push([opening.as_flattened(), header, tags, &sample::message(&schema, version)].concat());
        }
    }
    seeds
}

#[test]
fn no_api_is_left_out() {
    let listed: Vec<_> = APIS.iter().map(|api| (api.schemas)()[0].name).collect();
    let declared = schemas().into_iter().map(|schema| schema.name).filter(|name| name.ends_with("Request"));
    assert_eq!(listed, Vec::from_iter(declared));
}
