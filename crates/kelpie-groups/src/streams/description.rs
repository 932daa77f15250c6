//! The description of a topology's processors, which members send for people to see (KIP-1331).
//!
//! Kafka's log has no record for it. So it is kept in memory, and a new coordinator asks a member for it again.

use std::time::{Duration, Instant};

use kelpie_wire::messages::streams_group_topology_description_update::StreamsGroupTopologyDescriptionUpdateRequest as Request;
use kelpie_wire::{ErrorCode, Message};

use super::group::{Description, StreamsGroup};
use crate::consumer::Refusal;
use crate::owned::detached;

/// How long a member that was asked has, before the next is.
const ASK_INTERVAL: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 1 << 20;

impl Description {
    /// Whether to ask the member that is being answered.
    pub(super) fn ask(&mut self, now: Instant) -> bool {
        let is_due = matches!(self, Self::Wanted(asked) if asked.is_none_or(|asked| asked + ASK_INTERVAL <= now));
        if is_due {
            *self = Self::Wanted(Some(now));
        }
        is_due
    }
}

impl StreamsGroup {
    pub(crate) fn set_description(&mut self, request: &Request) -> Result<(), Refusal> {
        if !self.members.contains_key(&*request.member_id) {
            return Err(ErrorCode::UNKNOWN_MEMBER_ID.into());
        } else if self.topology.as_ref().is_none_or(|topology| topology.epoch() != request.topology_epoch) {
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, "The group's topology has another epoch."));
        } else if !request.topology_description.nodes().all(|node| (1..=3).contains(&node.node_type)) {
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, "A node is no source, processor or sink."));
        } else if request.to_bytes(0).len() > MAX_BYTES {
            self.description = Description::Refused;
            let reason = "A topology's description may have 1 MiB at most.";
            return Err(Refusal::new(ErrorCode::STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED, reason));
        }
        self.description = Description::Stored(detached(request.clone()).topology_description);
        Ok(())
    }
}
