//! A fetch, and what comes of it.

use std::sync::Arc;
use std::time::Duration;

use kelpie_log::{EpochEnd, Loaded};
use kelpie_network::MemoryPermit;
use kelpie_security::Authorizer;
use kelpie_wire::NodeId;
use kelpie_wire::messages::fetch::{AbortedTransaction, FetchTopic, ForgottenTopic};

use crate::{Bounds, ReadFailure, Reader, Unavailable};

/// A fetch request, in the broker's terms.
#[derive(Debug)]
pub struct Fetch {
    /// Who asks.
    pub authorizer: Authorizer,
    /// What applies to every partition.
    pub params: FetchParams,
    /// How long it may wait for `min_bytes`.
    pub max_wait: Duration,
    /// A consumer's rack, if it is to be sent to a replica there.
    pub rack: Option<Box<str>>,
    /// What it says about its session.
    pub session: SessionRequest,
    /// No partition is named twice.
    pub topics: Vec<FetchTopic>,
    /// The partitions to take out of its session.
    pub forgotten: Vec<ForgottenTopic>,
}

/// What applies to all the partitions of a fetch.
#[derive(Debug, Clone, Copy)]
pub struct FetchParams {
    /// Who reads.
    pub reader: Reader,
    /// Whether a follower may answer (KIP-392).
    pub from_any_replica: bool,
    /// How it names its topics.
    pub naming: Naming,
    /// Less than this is worth waiting on.
    pub min_bytes: u64,
    /// Only the first batch may go over this.
    pub max_bytes: usize,
    /// If so, it gets no records, and the rest of its answer at once.
    pub is_over_quota: bool,
    /// Whether the response goes through TLS, and so through memory.
    pub is_encrypted: bool,
    /// Whether the broker looks at the records itself, as for a share group. None are then left in their files.
    pub is_inspected: bool,
}

/// How a request names its topics. Ids came with KIP-516.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// Up to Fetch v12.
    ByName,
    /// From Fetch v13 on.
    ById,
}

/// The session epoch with which a follower asks for its waiting fetch to be answered at once, because it has a partition
/// to add. That spares it a new session. The request itself is refused, as any with a wrong epoch is.
pub const HURRY_EPOCH: i32 = -2;

/// What a request says about its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum SessionRequest {
    /// A full fetch without a session. It ends the one with this id, if there is one.
    None { closing: i32 },
    /// A full fetch that would like a session, in place of the one with this id.
    Open { closing: i32, is_follower: bool },
    /// An incremental fetch.
    Continue { id: i32, epoch: i32 },
}

/// What a fetch comes to.
#[derive(Debug)]
pub struct Fetched<C> {
    /// The session that the fetch opened or continued.
    pub session_id: Option<i32>,
    /// The partitions that were looked at.
    pub topics: Vec<FetchTopic>,
    /// One for each of those, in the same order.
    pub results: Vec<PartitionResult>,
    /// What they were looked up in.
    pub catalog: Arc<C>,
    /// Covers the records that were copied.
    pub permit: MemoryPermit,
    /// How long the connection is to be muted, if it is replaying history beside live records.
    pub throttle_time: Duration,
}

/// What a fetch says of one partition.
#[derive(Debug)]
pub struct PartitionResult {
    /// Its offsets and its records, or why there are none.
    pub outcome: Result<(Bounds, Outcome), ReadFailure>,
    /// Whether the session has said all of this before, so that it is left out.
    pub is_repeat: bool,
}

/// What there is to read in a partition.
#[derive(Debug)]
pub enum Outcome {
    /// There is nothing to read yet.
    CaughtUp,
    /// There are records, and the limits or a throttle left no room for them, or they have yet to be downloaded.
    NoRoom,
    /// Batches, and for a `read_committed` consumer the aborted transactions among them.
    Records(Loaded, Vec<AbortedTransaction>),
    /// The fetcher's log differs from this one, and it must truncate (KIP-595).
    Diverged(EpochEnd),
    /// The consumer should read from this replica, which is in its rack (KIP-392).
    Nearer(NodeId),
    /// The follower should skip to where the local log starts (KIP-405).
    MovedToTier,
}

impl PartitionResult {
    /// Whether the partition does not exist, as far as this client may know.
    pub(crate) fn is_unknown(&self) -> bool {
        use Unavailable::{Forbidden, UnknownTopicId, UnknownTopicOrPartition};
        matches!(self.outcome, Err(ReadFailure::Unavailable(UnknownTopicOrPartition | UnknownTopicId | Forbidden)))
    }
}
