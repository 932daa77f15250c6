//! DescribeCluster: the cluster's id and its nodes.

use crate::{ErrorCode, Message, NodeId, Str};

pub const BROKERS: i8 = 1;
pub const CONTROLLERS: i8 = 2;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct DescribeClusterRequest {
    pub include_cluster_authorized_operations: bool,
    /// [`BROKERS`] or [`CONTROLLERS`].
    #[field(since = 1, default = BROKERS)]
    pub endpoint_type: i8,
    #[field(since = 2)]
    pub include_fenced_brokers: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct DescribeClusterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    #[field(since = 1, default = BROKERS)]
    pub endpoint_type: i8,
    pub cluster_id: Str,
    pub controller_id: Option<NodeId>,
    pub brokers: Vec<Broker>,
    #[field(default = i32::MIN)]
    pub cluster_authorized_operations: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Broker {
    pub broker_id: NodeId,
    pub host: Str,
    pub port: i32,
    pub rack: Option<Str>,
    #[field(since = 2)]
    pub is_fenced: bool,
}
