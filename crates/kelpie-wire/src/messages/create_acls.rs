//! CreateAcls: add access rules.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=3, flexible = 2)]
pub struct CreateAclsRequest {
    pub creations: Vec<Creation>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Creation {
    pub resource_type: i8,
    pub resource_name: Str,
    pub resource_pattern_type: i8,
    pub principal: Str,
    pub host: Str,
    pub operation: i8,
    pub permission_type: i8,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=3, flexible = 2)]
pub struct CreateAclsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<CreationResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct CreationResult {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}
