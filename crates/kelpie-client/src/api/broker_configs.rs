//! One broker's dynamic settings.

use futures_util::future::BoxFuture;
use kelpie_wire::Str;
use kelpie_wire::messages::incremental_alter_configs::{
    Alteration, DELETE, IncrementalAlterConfigsRequest, Resource, SET,
};

use crate::{Broker, Client, Error};

const BROKER_RESOURCE: i8 = 4;

impl Client {
    /// Sets some of a broker's own settings, or with `None` removes them. Only that broker takes the request.
    pub fn alter_broker_configs<'a>(
        &'a self,
        broker: &'a Broker,
        configs: Vec<(Str, Option<Str>)>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let alteration = |(name, value): (Str, Option<Str>)| Alteration {
                name,
                config_operation: if value.is_some() { SET } else { DELETE },
                value,
            };
            let resource = Resource {
                resource_type: BROKER_RESOURCE,
                resource_name: broker.id.to_string().into(),
                configs: configs.into_iter().map(alteration).collect(),
            };
            let request = IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false };
            let alter = |_| async {
                let result = self.connect(broker).await?.call(&request, ..).await?.responses.pop();
                result.map_or(Err(Error::Unanswered), |it| Error::of_cluster(it.error_code, it.error_message))
            };
            self.retry_one(alter).await
        })
    }
}
