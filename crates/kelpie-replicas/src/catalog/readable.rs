//! A catalog as fetches see it.

use std::sync::Arc;

use kelpie_fetch::source::{LogCatalog, Readable};
use kelpie_fetch::{Naming, Unavailable};
use kelpie_metadata::Image;
use kelpie_metadata::acl::Operation;
use kelpie_security::Authorizer;
use kelpie_wire::{LeaderEpoch, NodeId, Uuid};

use super::{Catalog, HostedTopic, LocalReplica};
use crate::Partition;

impl LogCatalog for Catalog {
    type Topic = Arc<HostedTopic>;
    type Log = Partition;

    #[inline]
    fn image(&self) -> &Image {
        &self.image
    }

    #[inline]
    fn find(&self, naming: Naming, name: &str, id: Uuid) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.find(naming, name, id)
    }

    #[inline]
    fn find_for(
        &self,
        need: (&Authorizer, Operation),
        naming: Naming,
        name: &str,
        id: Uuid,
    ) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.find_for(need, naming, name, id)
    }

    #[inline]
    fn log(topic: &Arc<HostedTopic>, index: i32) -> Option<&Arc<Partition>> {
        topic.partition(index)
    }

    #[inline]
    fn readable<'a>(
        &'a self,
        topic: &'a Arc<HostedTopic>,
        index: i32,
        believed_epoch: Option<LeaderEpoch>,
        from_any_replica: bool,
    ) -> Result<Readable<'a, Partition>, Unavailable> {
        let LocalReplica { image, topic, partition, state } = match from_any_replica {
            true => self.held(Ok(topic), index, believed_epoch)?,
            false => self.led(Ok(topic), index, believed_epoch)?,
        };
        Ok(Readable { log: partition, image, state, is_tiered: topic.rules.tiering.is_some() })
    }

    #[inline]
    fn throttles(&self, topic: &Arc<HostedTopic>, index: i32, follower: NodeId) -> bool {
        let is_catching_up = || topic.state(index).is_some_and(|state| !state.isr.contains(&follower));
        self.leader_rate.is_some() && topic.rules.is_throttled_as_leader(index) && is_catching_up()
    }
}
