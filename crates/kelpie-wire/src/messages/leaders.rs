//! What tells a client where a partition's leader has gone (KIP-951).

use crate::{LeaderEpoch, Message, NodeId, Str};

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct LeaderIdAndEpoch {
    pub leader_id: Option<NodeId>,
    pub leader_epoch: Option<LeaderEpoch>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct NodeEndpoint {
    pub node_id: NodeId,
    pub host: Str,
    pub port: i32,
    pub rack: Option<Str>,
}
