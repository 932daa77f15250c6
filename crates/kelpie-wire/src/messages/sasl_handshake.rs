//! SaslHandshake: choose a mechanism. From v1 on, its tokens travel in SaslAuthenticate.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1)]
pub struct SaslHandshakeRequest {
    pub mechanism: Str,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1)]
pub struct SaslHandshakeResponse {
    pub error_code: ErrorCode,
    pub mechanisms: Vec<Str>,
}
