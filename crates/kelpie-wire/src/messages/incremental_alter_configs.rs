//! IncrementalAlterConfigs: change some settings of a topic or a broker (KIP-339).

use super::alter_configs::ResourceResult;
use crate::{Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct IncrementalAlterConfigsRequest {
    pub resources: Vec<Resource>,
    pub validate_only: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub resource_type: i8,
    pub resource_name: Str,
    pub configs: Vec<Alteration>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Alteration {
    pub name: Str,
    /// 0 sets, 1 deletes, 2 appends to a list and 3 subtracts from one.
    pub config_operation: i8,
    pub value: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct IncrementalAlterConfigsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<ResourceResult>,
}
