//! FindCandidates, which is Kelpie's own: which offsets may hold records with some times, or with a key.
//!
//! An answer may name too many offsets, and never too few. So a client fetches and filters as it would without one.

use super::{ApiKey, Request};
use crate::{Bytes, ErrorCode, LeaderEpoch, Message, Offset, Timestamp, Uuid};

/// The key begins with a zero, or a header names its schema. So it may be from one of Confluent's serializers.
pub const MAY_HAVE_SCHEMA: i8 = 1;
/// It begins as a JSON object, array or string may, and those have many spellings.
pub const MAY_BE_JSON: i8 = 2;
/// It is not 1, 2, 4 or 8 bytes long.
pub const IS_NO_INTEGER: i8 = 4;

/// The header in which Confluent's serializers may put a key's schema id.
pub const KEY_SCHEMA_HEADER: &[u8] = b"__key_schema_id";

/// Which of this module's traits a key's bytes have. Stored indexes depend on this, so it cannot change.
#[inline]
pub fn key_traits(key: &[u8]) -> i8 {
    let by_start = match key.first() {
        Some(0) => MAY_HAVE_SCHEMA,
        // The last begins a byte-order mark.
        Some(b'{' | b'[' | b'"' | b' ' | b'\t' | b'\n' | b'\r' | 0xef) => MAY_BE_JSON,
        _ => 0,
    };
    by_start | if matches!(key.len(), 1 | 2 | 4 | 8) { 0 } else { IS_NO_INTEGER }
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub struct FindCandidatesRequest {
    pub sought: Sought,
    /// Two candidates with fewer bytes between them become one, to save a round trip.
    pub min_gap_bytes: i32,
    pub partitions: Vec<PartitionQuery>,
}

/// The records with `from <= timestamp < until`, and with one of the keys. No control record is among them.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Sought {
    pub from: Timestamp,
    pub until: Timestamp,
    /// The ways in which one key may be written. Without any, all records count, with or without a key.
    pub keys: Vec<Bytes>,
    /// A key with any of these traits counts too, since its bytes do not show whether it is the one.
    pub doubtful_traits: i8,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionQuery {
    pub topic_id: Uuid,
    pub partition_index: i32,
    pub current_leader_epoch: Option<LeaderEpoch>,
    pub start_offset: Offset,
    pub end_offset: Offset,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub struct FindCandidatesResponse {
    pub throttle_time_ms: i32,
    /// In the order of the request.
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResponse {
    pub error_code: ErrorCode,
    /// Between the query's start and this, no record outside the candidates is sought. It is at most the high watermark.
    pub end_offset: Offset,
    /// Whether a query from there would learn more.
    pub has_more: bool,
    /// In order.
    pub candidates: Vec<Candidate>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub start_offset: Offset,
    pub end_offset: Offset,
    /// About how much there is to fetch.
    pub bytes: i64,
}

impl Request for FindCandidatesRequest {
    const KEY: ApiKey = ApiKey::KelpieFindCandidates;
    type Response = FindCandidatesResponse;
}
