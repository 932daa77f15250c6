//! The ways in which a connection ends early.

use std::io;

/// Why a connection ends, other than by the client closing it between requests.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Hangup {
    #[error("the connection was idle for connections.max.idle.ms")]
    Idle,
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Entry(#[from] kelpie_security::EntryError),
    #[error("the client made no progress for connections.max.stall.ms")]
    Stalled,
    #[error("the client moved under 64 KiB in a second, while it held memory that others were waiting for")]
    Slow,
    #[error("a request claims {size} bytes, and the limit is {limit}; the client may be using TLS")]
    FrameSize { size: i32, limit: usize },
    #[error("a request is malformed: {0}")]
    Malformed(#[from] kelpie_wire::DecodeError),
    #[error("API {0} is not supported")]
    UnknownApi(i16),
    #[error("API {0} is not served on a controller's listener; clients connect to a broker's")]
    NotForControllers(i16),
    #[error("a write with acks=0 failed with {0}, and there is no other way to say so")]
    UnacknowledgedFailure(kelpie_wire::ErrorCode),
    #[error("a response could not be finished: {0}")]
    Storage(#[from] kelpie_log::ReadError),
}
