//! What Metadata does not say of brokers: which are fenced, which answer, and what they speak. Also
//! unregistering one.

use futures_util::future::BoxFuture;
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use kelpie_wire::messages::describe_cluster::{self as wire, DescribeClusterRequest};
use kelpie_wire::messages::unregister_broker::UnregisterBrokerRequest;
use kelpie_wire::{NodeId, Str};

use crate::{Address, Broker, Client, Error};

/// From this version of DescribeCluster on, fenced brokers can be listed (KIP-1073).
const WITH_FENCED: i16 = 2;

type BrokerInRack = (Broker, Option<Str>);

impl Client {
    /// Lists the brokers that are registered and not serving, each with its rack. It takes Kafka 4.0.
    pub fn fenced_brokers(&self) -> BoxFuture<'_, Result<Vec<BrokerInRack>, Error>> {
        self.fenced_brokers_at(None)
    }

    /// The same, as this broker or else any has them.
    pub fn fenced_brokers_at<'a>(
        &'a self,
        broker: Option<&'a Broker>,
    ) -> BoxFuture<'a, Result<Vec<BrokerInRack>, Error>> {
        Box::pin(async move {
            let request = DescribeClusterRequest { include_fenced_brokers: true, ..DescribeClusterRequest::default() };
            let response = self.ask_at(broker, &request, WITH_FENCED..).await?;
            response.error_code.into_result().map_err(|code| Error::Cluster(code).explained(response.error_message))?;
            let broker = |wire::Broker { broker_id, host, port, rack, .. }| {
                Some((Broker { id: broker_id, address: Address::advertised(&host, port)? }, rack))
            };
            Ok(response.brokers.into_iter().filter(|broker| broker.is_fenced).filter_map(broker).collect())
        })
    }

    /// Has the controller forget a broker. A cluster with ZooKeeper does that by itself, and lacks the request.
    pub fn unregister_broker(&self, broker_id: NodeId) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let request = UnregisterBrokerRequest { broker_id };
            let unregister = |_| async {
                let response = self.connect_to_controller().await?.call(&request, ..).await?;
                Error::of_cluster(response.error_code, response.error_message)
            };
            self.retry_one(unregister).await
        })
    }

    /// Checks that a broker answers at the address that it advertises. Tries only once.
    pub fn reach<'a>(&'a self, broker: &'a Broker) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move { self.connect(broker).await.map(drop) })
    }

    /// Asks a broker, at the address that it advertises, which versions of each API it serves. Tries only once.
    pub fn api_versions<'a>(&'a self, broker: &'a Broker) -> BoxFuture<'a, Result<Vec<ApiVersion>, Error>> {
        Box::pin(async move {
            let response = self.connect(broker).await?.call(&ApiVersionsRequest::default(), ..=0).await?;
            response.error_code.into_result().map(|()| response.api_keys).map_err(Error::Cluster)
        })
    }
}
