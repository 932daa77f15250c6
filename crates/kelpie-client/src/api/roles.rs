//! What a controller's node is besides, which only that node can say (KIP-919).

use futures_util::future::BoxFuture;
use kelpie_wire::NodeId;
use kelpie_wire::messages::describe_configs::{DescribeConfigsRequest, Resource};

use crate::{Address, Client, Error};

const BROKER_RESOURCE: i8 = 4;
const ROLES: &str = "process.roles";

impl Client {
    /// Asks the controller at this address whether its node is meant to be a broker too. Tries only once.
    pub fn has_broker_role<'a>(&'a self, id: NodeId, address: &'a Address) -> BoxFuture<'a, Result<bool, Error>> {
        Box::pin(async move {
            let resource = Resource {
                resource_type: BROKER_RESOURCE,
                resource_name: id.to_string().into(),
                configuration_keys: Some(vec![ROLES.into()]),
            };
            let request = DescribeConfigsRequest { resources: vec![resource], ..Default::default() };
            let node = self.connect_aside(address).await?.call(&request, 1..).await?.results.pop();
            let node = node.ok_or(Error::Unanswered)?;
            node.error_code.into_result().map_err(Error::Cluster)?;
            let roles = node.configs.into_iter().find(|config| config.name == ROLES).and_then(|config| config.value);
            Ok(roles.ok_or(Error::Unanswered)?.split(',').any(|role| role.trim() == "broker"))
        })
    }
}
