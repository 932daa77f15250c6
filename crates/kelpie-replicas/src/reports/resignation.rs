//! When a replica gives up its part in a partition, because it cannot serve or must be copied again.

use kelpie_wire::NodeId;
use kelpie_wire::messages::alter_partition::BrokerState;

use crate::catalog::Replica;
use crate::partition::{Proposal, is_released};
use crate::sources::Sources;
use crate::{Catalog, HostedTopic};

impl Catalog {
    /// What to ask the controller for, if this broker should give up its part in a partition and can.
    ///
    /// Kafka's controller takes no such request for a replica that `is_damaged` alone.
    pub(crate) fn resignation(
        &self,
        topic: &HostedTopic,
        index: usize,
        sources: &Sources,
        is_under_kafka: bool,
    ) -> Option<Proposal> {
        let (state, node) = (&topic.metadata.partitions[index], self.node);
        let is_leader = state.leader? == node;
        let should = match &topic.replicas[index] {
            _ if is_leader && topic.is_offline(index) => true,
            _ if is_under_kafka => false,
            // Even if it is not in the ISR, since the leader may be about to add it.
            Replica::Open(partition) => partition.is_damaged(),
            Replica::Damaged | Replica::Missing(_) => {
                !is_released(node, state) && sources.has(&self.image, (topic.metadata.id, index as i32), state)
            }
            Replica::Elsewhere
            | Replica::Changing
            | Replica::Failed
            | Replica::Obsolete
            | Replica::Lost
            | Replica::Refused => false,
        };
        let others = state.isr.iter().filter(|&&id| should && id != node);
        let isr: Vec<_> = others.map(|&broker_id| BrokerState { broker_id, broker_epoch: -1 }).collect();
        let is_live = |id| id != node && self.image.live_broker(id).is_some();
        (should && has_successor(node, state, !topic.is_offline(index), is_live)).then_some(Proposal {
            leader_epoch: state.leader_epoch,
            partition_epoch: state.partition_epoch,
            isr,
            keeps_log: false,
        })
    }
}

/// Whether the others can do without a replica. One that still serves may have records that no eligible replica has.
///
/// Nothing was committed without those that were last known to be eligible, so the controller can compare their logs.
fn has_successor(
    node: NodeId,
    state: &kelpie_metadata::Partition,
    serves: bool,
    is_live: impl Fn(NodeId) -> bool,
) -> bool {
    state.isr.iter().any(|&id| id != node)
        || !serves && state.elr.iter().chain(&state.last_known_elr).copied().any(is_live)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leader_that_serves_resigns_only_to_a_replica_in_sync() {
        let (node, other) = (NodeId(1), NodeId(2));
        let state = |isr: &[NodeId], elr: &[NodeId]| kelpie_metadata::Partition {
            isr: isr.to_vec(),
            elr: elr.to_vec(),
            ..Default::default()
        };
        assert!(has_successor(node, &state(&[node, other], &[]), true, |_| true));
        assert!(!has_successor(node, &state(&[node], &[other]), true, |_| true));
        assert!(has_successor(node, &state(&[node], &[other]), false, |_| true));
        assert!(!has_successor(node, &state(&[node], &[other]), false, |_| false));
        let crashed = kelpie_metadata::Partition { last_known_elr: vec![other], ..state(&[node], &[]) };
        assert_eq!([true, false].map(|serves| has_successor(node, &crashed, serves, |_| true)), [false, true]);
    }
}
