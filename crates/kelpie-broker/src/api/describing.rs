//! What several APIs say about brokers and partitions.

use std::collections::BTreeSet;

use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::{Broker, Image, Partition, validate_topic_name};
use kelpie_replicas::{Catalog, HostedTopic};
use kelpie_security::Authorizer;
use kelpie_wire::messages::leaders::{LeaderIdAndEpoch, NodeEndpoint};
use kelpie_wire::{ErrorCode, NodeId};

/// All that a client may do to a resource, if it has asked for that.
pub(super) fn operations_if(asked: bool, authorizer: &Authorizer, image: &Image, resource: Resource<'_>) -> i32 {
    match asked {
        false => i32::MIN,
        true if authorizer.may(image, Describe, resource) => authorizer.operations(image, resource).0,
        true => 0,
    }
}

/// Why there is no topic of this name.
pub(super) fn missing_topic(name: &str) -> ErrorCode {
    if validate_topic_name(name).is_ok() {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
    } else {
        ErrorCode::INVALID_TOPIC_EXCEPTION
    }
}

/// A broker's address on a listener, if it has that one.
pub(super) fn endpoint(listener: &str, broker: &Broker) -> Option<NodeEndpoint> {
    let endpoint = broker.endpoint(listener)?;
    Some(NodeEndpoint {
        node_id: broker.id,
        host: endpoint.host.clone(),
        port: endpoint.port.into(),
        rack: broker.rack.clone(),
    })
}

/// The replicas of a partition that are known to be unusable.
pub(super) fn offline_replicas(catalog: &Catalog, topic: &HostedTopic, index: usize) -> Vec<NodeId> {
    let is_offline =
        |&id: &NodeId| catalog.image.live_broker(id).is_none() || id == catalog.node && topic.is_offline(index);
    topic.metadata.partitions[index].replicas.iter().copied().filter(is_offline).collect()
}

/// The leaders that a response points its client to, which spares it a Metadata request (KIP-951).
#[derive(Debug, Default)]
pub(super) struct Redirects(BTreeSet<NodeId>);

impl Redirects {
    /// The leader to name beside a partition's error code, if it is a code that calls for one.
    #[inline]
    pub(super) fn after<'a>(
        &mut self,
        code: ErrorCode,
        state: impl FnOnce() -> Option<&'a Partition>,
    ) -> LeaderIdAndEpoch {
        if matches!(code, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH)
            && let Some(state) = state()
        {
            self.0.extend(state.leader);
            return LeaderIdAndEpoch { leader_id: state.leader, leader_epoch: Some(state.leader_epoch) };
        }
        LeaderIdAndEpoch::default()
    }

    pub(super) fn endpoints(self, listener: &str, image: &Image) -> Vec<NodeEndpoint> {
        self.0.into_iter().filter_map(|id| endpoint(listener, image.broker(id)?)).collect()
    }
}
