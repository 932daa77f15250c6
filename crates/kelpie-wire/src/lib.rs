//! Kafka's formats: frames, messages, record batches, compression, and the types of its numbers.
//!
//! Nothing here touches a socket, a clock or a file. Decoding never trusts a length: it shares the frame's bytes, and
//! charges whatever it allocates to a budget.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

// Lets the derive name this crate in the same way inside and outside it.
extern crate self as kelpie_wire;

pub mod arrival;
pub mod batch;
mod codec;
pub mod crc32c;
mod error_code;
pub mod frame;
pub mod messages;
mod numbers;
pub mod schema;
mod uuid;

pub use bytes::Bytes;
/// A string that shares the bytes of the frame it came in. Copy it before keeping it: it keeps the frame alive.
pub use bytestring::ByteString as Str;
pub use codec::{DecodeError, Encoded, Float, Gap, Message, Nullable, Reader, Records, Struct, Wire, Writer};
pub use error_code::ErrorCode;
pub use kelpie_wire_derive::Message;
pub use numbers::{IsolationLevel, LeaderEpoch, NodeId, Offset, ProducerId, Timestamp};
pub use uuid::{InvalidUuid, Uuid};
