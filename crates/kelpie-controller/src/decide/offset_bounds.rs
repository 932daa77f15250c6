//! RaiseOffsetBounds, a request of Kelpie's own: a leader's log has come near its bound.

use kelpie_metadata::records::PartitionChangeRecord;
use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{ErrorCode, Message, NodeId, Offset, Uuid};

use super::{Context, Decision, Operation, Refusal};

/// Asks for bounds that are well past these ends. The image shows the outcome.
#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RaiseOffsetBoundsRequest {
    /// The leader.
    pub broker_id: NodeId,
    /// The epoch of its registration.
    pub broker_epoch: i64,
    /// The logs that need one.
    pub log_ends: Vec<PartitionLogEnd>,
}

/// Where a partition's log ends.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionLogEnd {
    /// Its topic.
    pub topic_id: Uuid,
    /// Its index.
    pub partition_index: i32,
    /// The offset that its next record will have.
    pub offset: Offset,
}

/// Answers a [`RaiseOffsetBoundsRequest`].
#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RaiseOffsetBoundsResponse {
    /// For the request as a whole.
    pub error_code: ErrorCode,
}

impl Request for RaiseOffsetBoundsRequest {
    const KEY: ApiKey = ApiKey::KelpieRaiseOffsetBounds;
    type Response = RaiseOffsetBoundsResponse;
}

impl Operation for RaiseOffsetBoundsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        context.sender(self.broker_id, self.broker_epoch)?;
        super::recover_partitions::require_support(context)?;
        // A higher bound is never wrong, so it does not matter whether the sender still leads.
        let raise = |&PartitionLogEnd { topic_id, partition_index, offset }: &PartitionLogEnd| {
            let bound = context.image.topic_by_id(topic_id)?.partition(partition_index)?.next_offset_bound(offset)?;
            let unchanged = PartitionChangeRecord { topic_id, partition_id: partition_index, ..Default::default() };
            Some(PartitionChangeRecord { offset_bound: Some(bound), ..unchanged }.into())
        };
        Ok(Decision { records: self.log_ends.iter().filter_map(raise).collect(), reply: Default::default() })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        RaiseOffsetBoundsResponse { error_code: refusal.code }
    }
}
