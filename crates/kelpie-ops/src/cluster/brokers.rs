//! Which brokers serve, and how much each carries.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_client::{Address, Broker, Client, Error, Metadata, StorageTrouble};
use kelpie_wire::{ErrorCode, NodeId, Str};

/// A broker that takes longer to describe its directories has a disk that hangs.
pub(super) const STORAGE_TIMEOUT: Duration = Duration::from_secs(4);

/// One broker.
#[derive(Debug)]
pub struct BrokerHealth {
    /// Its `node.id`.
    pub id: NodeId,
    /// Unknown for one that is absent.
    pub address: Option<Address>,
    /// Its `broker.rack`.
    pub rack: Option<Str>,
    /// Whether it serves.
    pub state: BrokerState,
    /// How many partitions it leads.
    pub leads: usize,
    /// How many it has a replica of, those that it leads included.
    pub holds: usize,
    /// What is wrong with its disks and its store. Only one that is live is asked.
    pub troubles: Vec<StorageTrouble>,
}

/// Whether a broker serves.
#[derive(Debug)]
pub enum BrokerState {
    /// The cluster lists it, and it answers.
    Live,
    /// The cluster lists it, and it does not answer. Without a quorum, a dead broker stays so.
    Unreachable(Error),
    /// It is registered, and the controller has taken it out of service.
    Fenced,
    /// Only its replicas tell of it.
    Absent,
}

pub(super) async fn reach(client: &Client, metadata: &Metadata) -> Vec<(Broker, BrokerState)> {
    let reach = async |broker: &Broker| {
        (broker.clone(), client.reach(broker).await.map_or_else(BrokerState::Unreachable, |()| BrokerState::Live))
    };
    join_all(metadata.brokers.values().map(reach)).await
}

pub(super) async fn storage_troubles(
    client: &Client,
    brokers: &[&Broker],
) -> BTreeMap<NodeId, Result<Vec<StorageTrouble>, Error>> {
    let ask = async |broker: &Broker| {
        let troubles = client.within(STORAGE_TIMEOUT, client.storage_troubles(broker)).await;
        (broker.id, troubles.unwrap_or(Err(Error::Cluster(ErrorCode::REQUEST_TIMED_OUT))))
    };
    join_all(brokers.iter().copied().map(ask)).await.into_iter().collect()
}

pub(super) fn tally(
    metadata: &Metadata,
    listed: Vec<(Broker, BrokerState)>,
    fenced: Vec<(Broker, Option<Str>)>,
) -> Vec<BrokerHealth> {
    let absent = |id| BrokerHealth {
        id,
        address: None,
        rack: None,
        state: BrokerState::Absent,
        leads: 0,
        holds: 0,
        troubles: vec![],
    };
    let known =
        |Broker { id, address }, rack, state| (id, BrokerHealth { address: Some(address), rack, state, ..absent(id) });
    let listed = listed.into_iter().map(|(broker, state)| {
        let rack = metadata.racks.get(&broker.id).cloned();
        known(broker, rack, state)
    });
    let fenced = fenced.into_iter().map(|(broker, rack)| known(broker, rack, BrokerState::Fenced));
    let mut brokers: BTreeMap<_, _> = listed.chain(fenced).collect();
    for (_, partition) in metadata.partitions() {
        for &replica in &partition.replicas {
            let broker = brokers.entry(replica).or_insert_with(|| absent(replica));
            broker.holds += 1;
            broker.leads += usize::from(partition.leader == Some(replica));
        }
    }
    brokers.into_values().collect()
}
