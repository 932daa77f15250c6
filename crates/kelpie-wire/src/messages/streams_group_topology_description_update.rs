//! StreamsGroupTopologyDescriptionUpdate: a member tells of its topology's processors, for people to see (KIP-1331).

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct StreamsGroupTopologyDescriptionUpdateRequest {
    pub group_id: Str,
    pub member_id: Str,
    pub topology_epoch: i32,
    pub topology_description: TopologyDescription,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopologyDescription {
    pub subtopologies: Vec<Subtopology>,
    pub global_stores: Vec<GlobalStore>,
}

impl TopologyDescription {
    /// All of its sources, processors and sinks.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let of_stores = self.global_stores.iter().flat_map(|store| [&store.source, &store.processor]);
        self.subtopologies.iter().flat_map(|subtopology| &subtopology.nodes).chain(of_stores)
    }
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Subtopology {
    pub subtopology_id: Str,
    pub nodes: Vec<Node>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub name: Str,
    /// 1 for a source, 2 for a processor and 3 for a sink.
    pub node_type: i8,
    pub source_topics: Vec<Str>,
    pub sink_topic: Option<Str>,
    pub stores: Vec<Str>,
    pub successors: Vec<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct GlobalStore {
    pub source: Node,
    pub processor: Node,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct StreamsGroupTopologyDescriptionUpdateResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}
