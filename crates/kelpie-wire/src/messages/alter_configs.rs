//! AlterConfigs: replace all the settings of a topic or a broker.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct AlterConfigsRequest {
    pub resources: Vec<Resource>,
    pub validate_only: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub resource_type: i8,
    pub resource_name: Str,
    pub configs: Vec<Config>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Config {
    pub name: Str,
    pub value: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct AlterConfigsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<ResourceResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ResourceResult {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub resource_type: i8,
    pub resource_name: Str,
}
