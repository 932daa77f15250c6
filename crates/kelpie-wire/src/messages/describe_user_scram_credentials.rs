//! DescribeUserScramCredentials: which mechanisms each user has a password for (KIP-554).

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeUserScramCredentialsRequest {
    /// `None` or empty for all of them.
    pub users: Option<Vec<User>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: Str,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeUserScramCredentialsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub results: Vec<UserResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct UserResult {
    pub user: Str,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub credential_infos: Vec<CredentialInfo>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct CredentialInfo {
    pub mechanism: i8,
    pub iterations: i32,
}
