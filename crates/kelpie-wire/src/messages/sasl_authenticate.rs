//! SaslAuthenticate: one step of a login. The tokens hold secrets, so these messages have no `Debug`.

use crate::{Bytes, ErrorCode, Message, Str};

#[derive(Message, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct SaslAuthenticateRequest {
    pub auth_bytes: Bytes,
}

#[derive(Message, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct SaslAuthenticateResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub auth_bytes: Bytes,
    /// How long the login lasts, or 0 for as long as the connection (KIP-368).
    #[field(since = 1)]
    pub session_lifetime_ms: i64,
}
