//! Envelope: a broker passes a client's request on to the controller (KIP-590).

use crate::{Bytes, ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct EnvelopeRequest {
    /// The request's frame, without its size.
    pub request_data: Bytes,
    #[field(default = Some(Bytes::new()))]
    pub request_principal: Option<Bytes>,
    pub client_host_address: Bytes,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct EnvelopeResponse {
    /// The response's frame, without its size.
    pub response_data: Option<Bytes>,
    pub error_code: ErrorCode,
}

/// What `request_principal` holds, after an int16 version.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DefaultPrincipalData {
    pub r#type: Str,
    pub name: Str,
    pub token_authenticated: bool,
}
