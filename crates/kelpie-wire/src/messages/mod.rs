//! Requests and responses, a module for each API.
//!
//! Fields have the names that Kafka's protocol guide gives them, in snake case, and mean what it says. Comments add
//! only what a name and a type leave out.

#![expect(missing_docs, reason = "the protocol guide documents the fields")]

pub mod allocate_producer_ids;
pub mod alter_configs;
pub mod api_versions;
pub mod broker_heartbeat;
pub mod broker_registration;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_cluster;
pub mod describe_configs;
pub mod describe_log_dirs;
pub mod describe_topic_partitions;
pub mod fetch;
pub mod incremental_alter_configs;
pub mod init_producer_id;
pub mod leaders;
pub mod list_offsets;
pub mod metadata;
pub mod offset_for_leader_epoch;
pub mod produce;

use crate::Message;
use crate::schema::MessageSchema;

/// A message that a client sends.
pub trait Request: Message {
    /// The API that it belongs to.
    const KEY: ApiKey;
    /// What answers it, in the same version.
    type Response: Message;
}

macro_rules! apis {
    ($($key:literal $name:ident: $module:ident::{$request:ident, $response:ident};)*) => {
        /// The APIs that are declared here, by their numbers.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum ApiKey {
            $($name = $key,)*
        }

        $(impl Request for $module::$request {
            const KEY: ApiKey = ApiKey::$name;
            type Response = $module::$response;
        })*

        /// The declaration of every request and response.
        pub fn schemas() -> Vec<MessageSchema> {
            vec![$(MessageSchema::of::<$module::$request>(), MessageSchema::of::<$module::$response>(),)*]
        }
    };
}

apis! {
    0 Produce: produce::{ProduceRequest, ProduceResponse};
    1 Fetch: fetch::{FetchRequest, FetchResponse};
    2 ListOffsets: list_offsets::{ListOffsetsRequest, ListOffsetsResponse};
    3 Metadata: metadata::{MetadataRequest, MetadataResponse};
    18 ApiVersions: api_versions::{ApiVersionsRequest, ApiVersionsResponse};
    19 CreateTopics: create_topics::{CreateTopicsRequest, CreateTopicsResponse};
    20 DeleteTopics: delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse};
    21 DeleteRecords: delete_records::{DeleteRecordsRequest, DeleteRecordsResponse};
    22 InitProducerId: init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
    23 OffsetForLeaderEpoch: offset_for_leader_epoch::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
    32 DescribeConfigs: describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};
    33 AlterConfigs: alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
    35 DescribeLogDirs: describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResponse};
    37 CreatePartitions: create_partitions::{CreatePartitionsRequest, CreatePartitionsResponse};
    44 IncrementalAlterConfigs: incremental_alter_configs::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
    60 DescribeCluster: describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
    62 BrokerRegistration: broker_registration::{BrokerRegistrationRequest, BrokerRegistrationResponse};
    63 BrokerHeartbeat: broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
    67 AllocateProducerIds: allocate_producer_ids::{AllocateProducerIdsRequest, AllocateProducerIdsResponse};
    75 DescribeTopicPartitions: describe_topic_partitions::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
}
