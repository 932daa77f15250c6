//! IncrementalAlterConfigs: change some settings of a topic or a broker (KIP-339).

use super::alter_configs::ResourceResult;
use crate::{Message, Str};

pub const SET: i8 = 0;
pub const DELETE: i8 = 1;
pub const APPEND: i8 = 2;
pub const SUBTRACT: i8 = 3;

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
    /// [`SET`] or [`DELETE`], or for a list [`APPEND`] or [`SUBTRACT`].
    pub config_operation: i8,
    pub value: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct IncrementalAlterConfigsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<ResourceResult>,
}
