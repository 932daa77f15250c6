//! AlterUserScramCredentials: set and remove passwords (KIP-554). A salted password is a secret, so it has no `Debug`.

use crate::{Bytes, ErrorCode, Message, Str};

#[derive(Message, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AlterUserScramCredentialsRequest {
    pub deletions: Vec<Deletion>,
    pub upsertions: Vec<Upsertion>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Deletion {
    pub name: Str,
    pub mechanism: i8,
}

#[derive(Message, Clone, PartialEq, Eq)]
pub struct Upsertion {
    pub name: Str,
    pub mechanism: i8,
    pub iterations: i32,
    pub salt: Bytes,
    pub salted_password: Bytes,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AlterUserScramCredentialsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<UserResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct UserResult {
    pub user: Str,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}
