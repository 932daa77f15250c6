//! Having the cluster forget a broker that is gone for good.

use futures_util::future::BoxFuture;
use kelpie_client::{Client, TopicPartition};
use kelpie_wire::NodeId;

use crate::inventory::Inventory;
use crate::spreading;

/// Why a broker cannot be unregistered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cluster gave no answer.
    #[error(transparent)]
    Client(#[from] kelpie_client::Error),
    /// Kafka would drop it from every ISR while it runs.
    #[error("broker {0} is serving; stop it first, and wait until the cluster has fenced it")]
    Serving(NodeId),
    /// It never was registered, or is unregistered already.
    #[error("broker {0} is not registered")]
    NotRegistered(NodeId),
}

/// Checks that a broker is registered and down, and gives the partitions that still have a replica on it.
pub fn plan(client: &Client, broker: NodeId) -> BoxFuture<'_, Result<Vec<TopicPartition>, Error>> {
    Box::pin(async move {
        let inventory = Inventory::take(client).await?;
        if inventory.metadata.brokers.contains_key(&broker) {
            return Err(Error::Serving(broker));
        } else if inventory.fenced.as_ref().is_some_and(|fenced| !fenced.contains_key(&broker)) {
            return Err(Error::NotRegistered(broker));
        }
        Ok(inventory.held_by(broker).collect())
    })
}

/// Unregisters it, and gives the other brokers a moment to hear of that.
pub fn execute(client: &Client, broker: NodeId) -> BoxFuture<'_, Result<(), Error>> {
    Box::pin(async move {
        client.unregister_broker(broker).await?;
        let shows_it = |other| async move {
            Ok(client.fenced_brokers_at(Some(&other)).await?.iter().all(|(fenced, _)| fenced.id != broker))
        };
        spreading::everywhere(client, shows_it).await;
        Ok(())
    })
}
