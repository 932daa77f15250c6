//! The types that openraft is instantiated with.

use std::fmt;

use kelpie_settings::Address;
use kelpie_wire::batch::Batch;
use kelpie_wire::{LeaderEpoch, NodeId, Uuid};
use openraft::EntryPayload;
use openraft::type_config::alias::SnapshotMetaOf;
use openraft::vote::leader_id_std::{CommittedLeaderId, LeaderId};

openraft::declare_raft_types!(
    pub(super) Types:
        D = Proposal,
        R = Outcome,
        NodeId = Voter,
        Node = Address,
        // The default allows several leaders in one term, which a Kafka epoch cannot express.
        LeaderId = LeaderId<u64, Voter>,
);

pub(super) type Entry = openraft::Entry<CommittedLeaderId<u64>, EntryPayload<Proposal, Voter, Address>>;
pub(super) type LogId = openraft::LogId<CommittedLeaderId<u64>>;
pub(super) type Membership = openraft::Membership<Voter, Address>;
pub(super) type Metrics = openraft::RaftMetrics<Types>;
pub(super) type SnapshotMeta = SnapshotMetaOf<Types>;
pub(super) type Vote = openraft::Vote<LeaderId<u64, Voter>>;

/// A node with one disk (KIP-853). With an empty disk the same node is another voter, since it has forgotten
/// what it promised.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Voter {
    pub(crate) node_id: NodeId,
    pub(crate) directory_id: Uuid,
}

/// A finished batch, offsets and epoch included, so that every voter's derived log has the same bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Proposal(pub(super) Batch);

/// What applying an entry did to the image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Applied,
    /// Nothing: the entry has no batch, or one that was decided in another term.
    Void,
}

/// The epoch of the batches that are decided in `term`.
pub(super) fn epoch_of(term: u64) -> LeaderEpoch {
    LeaderEpoch(term.try_into().unwrap_or(i32::MAX))
}

impl fmt::Display for Voter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.node_id, self.directory_id)
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} records at offset {}", self.0.header.record_count, self.0.header.base_offset)
    }
}
