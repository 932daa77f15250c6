//! Hosting the share coordinator, calling it, and pruning its log.

use std::sync::Arc;

use futures_util::future::join_all;
use kelpie_coordinator::runtime::{CoordinatorLog, Host, Shard, Shards};
use kelpie_replicas::{ReplicaManager, WriteError};
use kelpie_share::{Prune, Serve, SharePartitionKey, ShareStates};
use kelpie_wire::{Str, Uuid};

use super::hosting::Coordinators;
use super::log::PartitionLog;
use crate::internal_topics::InternalTopic;

/// A broker's part of the share partitions' stored state.
pub type ShareCoordinator = Coordinators<ShareHost>;

/// What the shards of the share coordinator share.
pub struct ShareHost {
    updates_per_snapshot: usize,
}

impl Host for ShareHost {
    type Coordinator = ShareStates;
    type Log = PartitionLog;

    fn new_coordinator(&self) -> ShareStates {
        ShareStates::new(self.updates_per_snapshot)
    }
}

impl ShareCoordinator {
    /// It has no shards until it [follows](Self::follow) the catalog.
    pub fn for_share_partitions(replicas: &Arc<ReplicaManager>) -> Arc<Self> {
        let host = ShareHost { updates_per_snapshot: replicas.settings().groups.share.updates_per_snapshot };
        let shards = Shards::new(host, |shard, Prune| drop(tokio::spawn(prune(Arc::clone(shard)))));
        Arc::new(Self {
            shards,
            replicas: Arc::clone(replicas),
            appends: Arc::default(),
            topic: InternalTopic::ShareState,
        })
    }

    /// Gives a result for each partition, in their order.
    pub(crate) async fn serve<R: Serve>(&self, request: R) -> Vec<(Uuid, R::Result)> {
        let (group_id, partitions) = request.into_parts();
        let mut calls = Vec::with_capacity(partitions.len());
        for (topic_id, asked) in partitions {
            calls.push(self.serve_one::<R>(group_id.clone(), topic_id, asked));
        }
        join_all(calls).await
    }

    async fn serve_one<R: Serve>(&self, group_id: Str, topic_id: Uuid, asked: R::Partition) -> (Uuid, R::Result) {
        let key = SharePartitionKey { group_id, topic_id, partition: R::index(&asked) };
        let served = self.call(&key.to_string(), |states, step| R::serve(states, &key, &asked, step)).await;
        (topic_id, served.flatten().unwrap_or_else(|code| R::refusal(key.partition, code)))
    }
}

/// If this is cut short, the coordinator asks again once its log has grown some more.
async fn prune(shard: Arc<Shard<ShareHost>>) {
    let log = shard.log().clone();
    let end = log.partition.log().peek().end().offset();
    if shard.call_apart(ShareStates::snapshot_all).await.is_err() {
        return;
    }
    let (name, catalog) = (log.partition.log().name().clone(), log.replicas.catalog());
    let (index, epoch, now) = (log.index(), log.epoch, log.replicas.clock().now().for_stamps());
    let delete = move || {
        let led = catalog.led(catalog.topic(InternalTopic::ShareState.name()), index, Some(epoch))?;
        led.delete_own_before(Some(end), now)
    };
    let deleted: Result<_, WriteError> = log.replicas.pools().upkeep.run(delete).await;
    if let Err(error) = deleted {
        tracing::warn!(partition = %name, %error, "cannot prune a share coordinator's log");
    }
}
