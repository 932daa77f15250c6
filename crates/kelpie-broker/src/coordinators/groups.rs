//! Hosting the group coordinator.

use std::sync::Arc;

use kelpie_coordinator::Coordinator;
use kelpie_coordinator::runtime::{Admission, Host, ProducerLocks, Shard, Shards};
use kelpie_groups::{Answer, Groups};
use kelpie_log::AppendError;
use kelpie_replicas::ReplicaManager;
use kelpie_settings::GroupSettings;
use kelpie_wire::batch::{Marker, Producer};
use kelpie_wire::{ErrorCode, Offset};

use super::hosting::Coordinators;
use super::log::PartitionLog;
use crate::internal_topics::InternalTopic;

/// A broker's part of the consumer groups.
pub type GroupCoordinator = Coordinators<GroupHost>;

/// What the shards of the group coordinator share.
pub struct GroupHost {
    settings: GroupSettings,
    pub(super) producer_locks: Arc<ProducerLocks>,
}

impl Host for GroupHost {
    type Coordinator = Groups;
    type Log = PartitionLog;

    fn new_coordinator(&self) -> Groups {
        Groups::new(self.settings.clone())
    }
}

impl GroupCoordinator {
    /// It has no shards until it [follows](Self::follow) the catalog.
    pub fn for_groups(replicas: &Arc<ReplicaManager>) -> Arc<Self> {
        let host = GroupHost { settings: replicas.settings().groups.clone(), producer_locks: Arc::default() };
        let shards = Shards::new(host, |shard, answer: Answer| shard.answer(answer.ticket, answer));
        Arc::new(Self {
            shards,
            replicas: Arc::clone(replicas),
            appends: Arc::default(),
            topic: InternalTopic::Offsets,
        })
    }

    /// Asks the log whether it would take a write in the producer's transaction, so that a late one changes no state.
    pub(super) async fn admit(
        &self,
        shard: &Shard<GroupHost>,
        producer: Producer,
        verified_at: Option<Offset>,
    ) -> Result<Admission, AppendError> {
        let lock = shard.host().producer_locks.lock(producer.id).await;
        let partition = Arc::clone(&shard.log().partition);
        self.replicas.pools().write.run(move || partition.log().check_transaction(producer, verified_at)).await?;
        Ok(Admission { verified_at, lock })
    }

    /// Tells a shard of a marker that is in its log. One that is loading may have read past the place already, and is
    /// waited for. If there is none, or it has stopped, the next one finds the marker when it loads.
    pub(super) async fn tell_of_marker(&self, index: i32, Marker { producer, txn_result, .. }: Marker) {
        let Some(shard) = self.shards.at(index) else { return };
        let tell = || shard.call(|groups, _| groups.end_transaction(producer, txn_result));
        while tell().await == Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) {}
    }
}
