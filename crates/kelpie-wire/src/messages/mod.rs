//! Requests and responses, a module for each API.
//!
//! Fields have the names that Kafka's protocol guide gives them, in snake case, and mean what it says. Comments add
//! only what a name and a type leave out.

#![expect(missing_docs, reason = "the protocol guide documents the fields")]

pub mod add_offsets_to_txn;
pub mod add_partitions_to_txn;
pub mod add_raft_voter;
pub mod allocate_producer_ids;
pub mod alter_client_quotas;
pub mod alter_configs;
pub mod alter_partition;
pub mod alter_partition_reassignments;
pub mod alter_user_scram_credentials;
pub mod api_versions;
pub mod assign_replicas_to_dirs;
pub mod broker_heartbeat;
pub mod broker_registration;
pub mod consumer_group_describe;
pub mod consumer_group_heartbeat;
pub mod consumer_protocol;
pub mod create_acls;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_acls;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_acls;
pub mod describe_client_quotas;
pub mod describe_cluster;
pub mod describe_configs;
pub mod describe_groups;
pub mod describe_log_dirs;
pub mod describe_producers;
pub mod describe_quorum;
pub mod describe_topic_partitions;
pub mod describe_transactions;
pub mod describe_user_scram_credentials;
pub mod elect_leaders;
pub mod end_txn;
pub mod envelope;
pub mod fetch;
pub mod fetch_snapshot;
pub mod find_candidates;
pub mod find_coordinator;
pub mod heartbeat;
pub mod incremental_alter_configs;
pub mod init_producer_id;
pub mod join_group;
pub mod leaders;
pub mod leave_group;
pub mod list_config_resources;
pub mod list_groups;
pub mod list_offsets;
pub mod list_partition_reassignments;
pub mod list_transactions;
pub mod metadata;
pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod produce;
pub mod remove_raft_voter;
pub mod report_log_ends;
pub mod report_store;
pub mod sasl_authenticate;
pub mod sasl_handshake;
pub mod share_acknowledge;
pub mod share_fetch;
pub mod share_group_describe;
pub mod share_group_heartbeat;
pub mod share_group_offsets;
pub mod share_group_state;
pub mod streams_group_describe;
pub mod streams_group_heartbeat;
pub mod streams_group_topology_description_update;
pub mod sync_group;
pub mod txn_offset_commit;
pub mod unregister_broker;
pub mod update_features;
pub mod write_txn_markers;

use crate::Message;
use crate::schema::MessageSchema;

/// A message that a client sends.
pub trait Request: Message + Sync {
    /// The API that it belongs to.
    const KEY: ApiKey;
    /// What answers it, in the same version.
    type Response: Message + Send;
}

macro_rules! apis {
    ($($key:literal $name:ident: $module:ident::{$request:ident, $response:ident};)*) => {
        /// The APIs that are declared here, by their numbers.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum ApiKey {
            $($name = $key,)*
            /// What Kelpie's controllers say to one another. The number is far from any of Kafka's.
            KelpieRaft = 19_280,
            /// What a leader asks of Kelpie's controller as its log grows.
            KelpieRaiseOffsetBounds = 19_300,
            /// What a broker tells Kelpie's controller of where its logs end.
            KelpieReportLogEnds = 19_290,
            /// See [`report_store`].
            KelpieReportStore = 19_333,
            /// See [`find_candidates`].
            KelpieFindCandidates = 19_350,
        }

        impl ApiKey {
            /// Kafka's API of this number, if it is declared here.
            pub fn of_kafka(number: i16) -> Option<Self> {
                match number {
                    $($key => Some(Self::$name),)*
                    _ => None,
                }
            }
        }

        $(impl Request for $module::$request {
            const KEY: ApiKey = ApiKey::$name;
            type Response = $module::$response;
        })*

        /// The declaration of every message here.
        pub fn schemas() -> Vec<MessageSchema> {
            vec![
                $(MessageSchema::of::<$module::$request>(), MessageSchema::of::<$module::$response>(),)*
                MessageSchema::of::<consumer_protocol::ConsumerProtocolSubscription>(),
                MessageSchema::of::<consumer_protocol::ConsumerProtocolAssignment>(),
                MessageSchema::of::<envelope::DefaultPrincipalData>(),
            ]
        }
    };
}

apis! {
    0 Produce: produce::{ProduceRequest, ProduceResponse};
    1 Fetch: fetch::{FetchRequest, FetchResponse};
    2 ListOffsets: list_offsets::{ListOffsetsRequest, ListOffsetsResponse};
    3 Metadata: metadata::{MetadataRequest, MetadataResponse};
    8 OffsetCommit: offset_commit::{OffsetCommitRequest, OffsetCommitResponse};
    9 OffsetFetch: offset_fetch::{OffsetFetchRequest, OffsetFetchResponse};
    10 FindCoordinator: find_coordinator::{FindCoordinatorRequest, FindCoordinatorResponse};
    11 JoinGroup: join_group::{JoinGroupRequest, JoinGroupResponse};
    12 Heartbeat: heartbeat::{HeartbeatRequest, HeartbeatResponse};
    13 LeaveGroup: leave_group::{LeaveGroupRequest, LeaveGroupResponse};
    14 SyncGroup: sync_group::{SyncGroupRequest, SyncGroupResponse};
    15 DescribeGroups: describe_groups::{DescribeGroupsRequest, DescribeGroupsResponse};
    16 ListGroups: list_groups::{ListGroupsRequest, ListGroupsResponse};
    17 SaslHandshake: sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
    18 ApiVersions: api_versions::{ApiVersionsRequest, ApiVersionsResponse};
    19 CreateTopics: create_topics::{CreateTopicsRequest, CreateTopicsResponse};
    20 DeleteTopics: delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse};
    21 DeleteRecords: delete_records::{DeleteRecordsRequest, DeleteRecordsResponse};
    22 InitProducerId: init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
    23 OffsetForLeaderEpoch: offset_for_leader_epoch::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
    24 AddPartitionsToTxn: add_partitions_to_txn::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
    25 AddOffsetsToTxn: add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
    26 EndTxn: end_txn::{EndTxnRequest, EndTxnResponse};
    27 WriteTxnMarkers: write_txn_markers::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
    28 TxnOffsetCommit: txn_offset_commit::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
    29 DescribeAcls: describe_acls::{DescribeAclsRequest, DescribeAclsResponse};
    30 CreateAcls: create_acls::{CreateAclsRequest, CreateAclsResponse};
    31 DeleteAcls: delete_acls::{DeleteAclsRequest, DeleteAclsResponse};
    32 DescribeConfigs: describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};
    33 AlterConfigs: alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
    35 DescribeLogDirs: describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResponse};
    36 SaslAuthenticate: sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
    37 CreatePartitions: create_partitions::{CreatePartitionsRequest, CreatePartitionsResponse};
    42 DeleteGroups: delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse};
    43 ElectLeaders: elect_leaders::{ElectLeadersRequest, ElectLeadersResponse};
    44 IncrementalAlterConfigs: incremental_alter_configs::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
    45 AlterPartitionReassignments: alter_partition_reassignments::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse};
    46 ListPartitionReassignments: list_partition_reassignments::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};
    47 OffsetDelete: offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};
    48 DescribeClientQuotas: describe_client_quotas::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};
    49 AlterClientQuotas: alter_client_quotas::{AlterClientQuotasRequest, AlterClientQuotasResponse};
    50 DescribeUserScramCredentials: describe_user_scram_credentials::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};
    51 AlterUserScramCredentials: alter_user_scram_credentials::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};
    55 DescribeQuorum: describe_quorum::{DescribeQuorumRequest, DescribeQuorumResponse};
    56 AlterPartition: alter_partition::{AlterPartitionRequest, AlterPartitionResponse};
    57 UpdateFeatures: update_features::{UpdateFeaturesRequest, UpdateFeaturesResponse};
    58 Envelope: envelope::{EnvelopeRequest, EnvelopeResponse};
    59 FetchSnapshot: fetch_snapshot::{FetchSnapshotRequest, FetchSnapshotResponse};
    60 DescribeCluster: describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
    61 DescribeProducers: describe_producers::{DescribeProducersRequest, DescribeProducersResponse};
    62 BrokerRegistration: broker_registration::{BrokerRegistrationRequest, BrokerRegistrationResponse};
    63 BrokerHeartbeat: broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
    64 UnregisterBroker: unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};
    65 DescribeTransactions: describe_transactions::{DescribeTransactionsRequest, DescribeTransactionsResponse};
    66 ListTransactions: list_transactions::{ListTransactionsRequest, ListTransactionsResponse};
    67 AllocateProducerIds: allocate_producer_ids::{AllocateProducerIdsRequest, AllocateProducerIdsResponse};
    68 ConsumerGroupHeartbeat: consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
    69 ConsumerGroupDescribe: consumer_group_describe::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
    73 AssignReplicasToDirs: assign_replicas_to_dirs::{AssignReplicasToDirsRequest, AssignReplicasToDirsResponse};
    74 ListConfigResources: list_config_resources::{ListConfigResourcesRequest, ListConfigResourcesResponse};
    75 DescribeTopicPartitions: describe_topic_partitions::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
    76 ShareGroupHeartbeat: share_group_heartbeat::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
    77 ShareGroupDescribe: share_group_describe::{ShareGroupDescribeRequest, ShareGroupDescribeResponse};
    78 ShareFetch: share_fetch::{ShareFetchRequest, ShareFetchResponse};
    79 ShareAcknowledge: share_acknowledge::{ShareAcknowledgeRequest, ShareAcknowledgeResponse};
    80 AddRaftVoter: add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
    81 RemoveRaftVoter: remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
    83 InitializeShareGroupState: share_group_state::{InitializeShareGroupStateRequest, InitializeShareGroupStateResponse};
    84 ReadShareGroupState: share_group_state::{ReadShareGroupStateRequest, ReadShareGroupStateResponse};
    85 WriteShareGroupState: share_group_state::{WriteShareGroupStateRequest, WriteShareGroupStateResponse};
    86 DeleteShareGroupState: share_group_state::{DeleteShareGroupStateRequest, DeleteShareGroupStateResponse};
    87 ReadShareGroupStateSummary: share_group_state::{ReadShareGroupStateSummaryRequest, ReadShareGroupStateSummaryResponse};
    88 StreamsGroupHeartbeat: streams_group_heartbeat::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
    89 StreamsGroupDescribe: streams_group_describe::{StreamsGroupDescribeRequest, StreamsGroupDescribeResponse};
    90 DescribeShareGroupOffsets: share_group_offsets::{DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse};
    91 AlterShareGroupOffsets: share_group_offsets::{AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse};
    92 DeleteShareGroupOffsets: share_group_offsets::{DeleteShareGroupOffsetsRequest, DeleteShareGroupOffsetsResponse};
    93 StreamsGroupTopologyDescriptionUpdate: streams_group_topology_description_update::{StreamsGroupTopologyDescriptionUpdateRequest, StreamsGroupTopologyDescriptionUpdateResponse};
}
