//! Answering a request, or one item of it, with an error.

use std::fmt::Display;

use kelpie_wire::messages::Request;
use kelpie_wire::{ErrorCode, Str};

/// A request that the controller answers.
pub trait Refusable: Request + Sync {
    /// The response that refuses all of it.
    fn refused(&self, code: ErrorCode, message: &str) -> Self::Response;
}

/// Why a request, or one item of it, is not carried out.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    pub(crate) code: ErrorCode,
    pub(crate) message: Str,
}

impl Refusal {
    /// Messages quote the request, whose strings can be as long as the longest that a response may hold.
    /// This is room enough to name every setting that there is.
    const MAX_MESSAGE_BYTES: usize = 16 << 10;

    pub(crate) fn new(code: ErrorCode, message: impl Display) -> Self {
        let message = message.to_string();
        Self { code, message: message[..message.floor_char_boundary(Self::MAX_MESSAGE_BYTES)].into() }
    }

    pub(crate) fn invalid_request(message: impl Display) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }

    pub(crate) fn denied(code: ErrorCode) -> Self {
        Self::new(code, "Authorization failed.")
    }

    pub(crate) fn unknown_topic() -> Self {
        Self::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "This server does not host this topic-partition.")
    }

    /// The error code and message of a response.
    pub(crate) fn fields(refusal: Option<&Self>) -> (ErrorCode, Option<Str>) {
        refusal.map_or((ErrorCode::NONE, None), |refusal| (refusal.code, Some(refusal.message.clone())))
    }
}
