//! What controllers say to one another, on the controller listener, under an API key of Kelpie's own.
//!
//! It is versioned like any other request, and each call uses the newest version that both sides have.

use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{Bytes, ErrorCode, LeaderEpoch, Message, Offset, Str};

use super::stored::{SnapshotManifest, StoredEntry, StoredLogId, StoredMember, StoredVote, StoredVoter};

/// Has at most one of its parts. With none, it only asks who is there.
#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct RaftRequest {
    pub(super) cluster_id: Str,
    /// Whom it is meant for. The node at that address may have a new disk, and so be another voter.
    pub(super) recipient: Option<StoredVoter>,
    pub(super) append: Option<Append>,
    pub(super) ballot: Option<Ballot>,
    pub(super) install: Option<Install>,
    pub(super) handover: Option<Handover>,
    /// A controller that asks the leader for a vote, or tells it of a new address.
    pub(super) applicant: Option<StoredMember>,
    /// The highest level of `kelpie.version` that the sender has.
    #[field(tag = 0)]
    pub(super) kelpie_version: i16,
}

#[derive(Message, Debug, Clone)]
pub(super) struct Append {
    pub(super) vote: StoredVote,
    pub(super) previous: Option<StoredLogId>,
    pub(super) entries: Vec<StoredEntry>,
    pub(super) committed: Option<StoredLogId>,
}

#[derive(Message, Debug, Clone)]
pub(super) struct Ballot {
    pub(super) vote: StoredVote,
    pub(super) last: Option<StoredLogId>,
    /// Whether it only asks how the vote would go, which disturbs no leader.
    pub(super) is_trial: bool,
    pub(super) is_handover: bool,
}

#[derive(Message, Debug, Clone)]
pub(super) struct Install {
    pub(super) vote: StoredVote,
    pub(super) manifest: SnapshotManifest,
    pub(super) checkpoint: Bytes,
}

#[derive(Message, Debug, Clone)]
pub(super) struct Handover {
    pub(super) vote: StoredVote,
    pub(super) successor: StoredVoter,
    pub(super) last: Option<StoredLogId>,
}

#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct RaftResponse {
    pub(super) error_code: ErrorCode,
    pub(super) error_message: Option<Str>,
    /// Whether the entries were appended, or the vote was granted.
    pub(super) is_accepted: bool,
    /// The responder's vote. After an append, only if it is higher.
    pub(super) vote: Option<StoredVote>,
    pub(super) last: Option<StoredLogId>,
    pub(super) greeting: Option<Greeting>,
}

/// Who is there.
#[derive(Message, Debug, Clone)]
pub(super) struct Greeting {
    pub(super) voter: StoredVoter,
    /// Whether it has never been in a quorum.
    pub(super) is_pristine: bool,
    pub(super) leader: Option<StoredMember>,
    /// The controllers in its settings, by id or else by address, in order.
    pub(super) roster: Vec<Str>,
    /// The highest level of `kelpie.version` that it has.
    #[field(tag = 0)]
    pub(super) kelpie_version: i16,
    /// Differs from one process to the next, or is 0 if it does not say.
    #[field(tag = 1)]
    pub(super) incarnation: i64,
    /// The last entry of its log.
    #[field(tag = 2)]
    pub(super) last: Option<StoredLogId>,
    /// How many voters it knows the quorum to have, or 0 if it does not say.
    #[field(tag = 3)]
    pub(super) voter_count: i32,
    /// Kafka's log, while it [has yet to be taken over](super::takeover).
    #[field(tag = 4)]
    pub(super) kafka_log: Option<KafkaLog>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub(super) struct KafkaLog {
    /// That of its last batch.
    pub(super) epoch: LeaderEpoch,
    pub(super) end_offset: Offset,
}

impl RaftRequest {
    pub(super) fn is_greeting(&self) -> bool {
        matches!(self, Self { append: None, ballot: None, install: None, handover: None, applicant: None, .. })
    }
}

impl Request for RaftRequest {
    const KEY: ApiKey = ApiKey::KelpieRaft;
    type Response = RaftResponse;
}
