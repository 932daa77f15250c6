//! DescribeConfigs: the settings of topics and brokers.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=4, flexible = 4)]
pub struct DescribeConfigsRequest {
    pub resources: Vec<Resource>,
    pub include_synonyms: bool,
    #[field(since = 3)]
    pub include_documentation: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub resource_type: i8,
    pub resource_name: Str,
    pub configuration_keys: Option<Vec<Str>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=4, flexible = 4)]
pub struct DescribeConfigsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<ResourceResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ResourceResult {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub resource_type: i8,
    pub resource_name: Str,
    pub configs: Vec<Config>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Config {
    pub name: Str,
    pub value: Option<Str>,
    pub read_only: bool,
    #[field(default = -1)]
    pub config_source: i8,
    pub is_sensitive: bool,
    pub synonyms: Vec<Synonym>,
    #[field(since = 3)]
    pub config_type: i8,
    #[field(since = 3, default = Some(Str::new()))]
    pub documentation: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Synonym {
    pub name: Str,
    pub value: Option<Str>,
    pub source: i8,
}
