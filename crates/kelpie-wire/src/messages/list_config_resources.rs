//! ListConfigResources: the things that have settings (KIP-1142). v0 asks for the subscriptions to clients' metrics.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct ListConfigResourcesRequest {
    /// Empty for all.
    #[field(since = 1)]
    pub resource_types: Vec<i8>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct ListConfigResourcesResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub config_resources: Vec<ConfigResource>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ConfigResource {
    pub resource_name: Str,
    #[field(since = 1, default = 16)]
    pub resource_type: i8,
}
