//! AlterConfigs and IncrementalAlterConfigs. The controller decides them, but only a broker can try its own key stores,
//! or change its own loggers.

use std::sync::Arc;

use kelpie_controller::Refusable;
use kelpie_controller::own::alter_loggers;
use kelpie_metadata::acl::Operation::AlterConfigs;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::records::ConfigRecord;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
use kelpie_wire::messages::incremental_alter_configs::{
    DELETE, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};
use kelpie_wire::{ErrorCode, Str};

use super::forwarded::forward;
use super::{Handle, RequestContext};
use crate::Admin;

/// The name of a broker, one of its settings, and the new value.
type Change<'a> = (&'a Str, &'a Str, Option<&'a Str>);

impl Handle for AlterConfigsRequest {
    type Part = Admin;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> AlterConfigsResponse {
        let mut changes = Vec::new();
        for broker in self.resources.iter().filter(|resource| resource.resource_type == ConfigRecord::BROKER) {
            changes.extend(broker.configs.iter().map(|it| (&broker.resource_name, &it.name, it.value.as_ref())));
        }
        alter(&self, changes, true, context, header).await
    }
}

impl Handle for IncrementalAlterConfigsRequest {
    type Part = Admin;

    async fn handle(
        mut self,
        context: RequestContext<'_, Self::Part>,
        header: &RequestHeader,
    ) -> IncrementalAlterConfigsResponse {
        let node = context.for_anyone().replicas.settings().node_id;
        let loggers = alter_loggers(&mut self, node, || context.require(AlterConfigs, Resource::Cluster).map(drop));
        let mut changes = Vec::new();
        for broker in self.resources.iter().filter(|resource| resource.resource_type == ConfigRecord::BROKER) {
            for asked in &broker.configs {
                let value = asked.value.as_ref().filter(|_| asked.config_operation != DELETE);
                changes.push((&broker.resource_name, &asked.name, value));
            }
        }
        // A logger is often wanted just when there is no controller.
        let mut response = match self.resources.is_empty() {
            true => IncrementalAlterConfigsResponse::default(),
            false => alter(&self, changes, false, context, header).await,
        };
        loggers.add_to(&mut response.responses);
        response
    }
}

async fn alter<R: Refusable>(
    request: &R,
    mut changes: Vec<Change<'_>>,
    replaces_all: bool,
    context: RequestContext<'_, Admin>,
    header: &RequestHeader,
) -> R::Response {
    let node = context.for_anyone().replicas.settings().node_id;
    changes.retain(|(broker, name, _)| broker.parse() == Ok(node.0) && name.contains(".ssl."));
    // One who may not change them learns nothing here of which files there are.
    if let Some(Ok(admin)) = (!changes.is_empty()).then(|| context.require(AlterConfigs, Resource::Cluster)) {
        let image = admin.replicas.with_image(Arc::clone);
        let mut configs = image.broker_configs(Some(node)).filter(|_| !replaces_all).cloned().unwrap_or_default();
        for (_, name, value) in changes {
            match value {
                Some(value) => configs.insert(name.to_string(), value.to_string()),
                None => configs.remove(&**name),
            };
        }
        if let Err(cause) = admin.check_key_stores(configs).await {
            return request.refused(ErrorCode::INVALID_REQUEST, &cause.to_string());
        }
    }
    forward(request, context, header.version, None).await
}
