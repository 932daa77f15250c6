//! DeleteAcls: remove the access rules that match any of some filters.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=3, flexible = 2)]
pub struct DeleteAclsRequest {
    pub filters: Vec<Filter>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Filter {
    pub resource_type_filter: i8,
    pub resource_name_filter: Option<Str>,
    pub pattern_type_filter: i8,
    pub principal_filter: Option<Str>,
    pub host_filter: Option<Str>,
    pub operation: i8,
    pub permission_type: i8,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=3, flexible = 2)]
pub struct DeleteAclsResponse {
    pub throttle_time_ms: i32,
    pub filter_results: Vec<FilterResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct FilterResult {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub matching_acls: Vec<MatchingAcl>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct MatchingAcl {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub resource_type: i8,
    pub resource_name: Str,
    pub pattern_type: i8,
    pub principal: Str,
    pub host: Str,
    pub operation: i8,
    pub permission_type: i8,
}
