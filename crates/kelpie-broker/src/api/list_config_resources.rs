//! ListConfigResources, v0 and v1 (KIP-1142).

use kelpie_metadata::Image;
use kelpie_metadata::acl::Operation::DescribeConfigs;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::records::ConfigRecord;
use kelpie_replicas::ReplicaManager;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::list_config_resources::{
    ConfigResource, ListConfigResourcesRequest, ListConfigResourcesResponse,
};
use kelpie_wire::{ErrorCode, Str};

use super::{Handle, RequestContext};

const SERVED: [i8; 4] = [ConfigRecord::GROUP, ConfigRecord::BROKER_LOGGER, ConfigRecord::BROKER, ConfigRecord::TOPIC];

impl Handle for ListConfigResourcesRequest {
    type Part = ReplicaManager;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> Self::Response {
        let asked = if header.version == 0 { vec![ConfigRecord::CLIENT_METRICS] } else { self.resource_types };
        match context.require(DescribeConfigs, Resource::Cluster).and_then(|it| list(&it.catalog().image, &asked)) {
            Ok(config_resources) => ListConfigResourcesResponse { config_resources, ..Default::default() },
            Err(error_code) => ListConfigResourcesResponse { error_code, ..Default::default() },
        }
    }

    fn items(response: &Self::Response) -> usize {
        response.config_resources.len()
    }
}

fn list(image: &Image, asked: &[i8]) -> Result<Vec<ConfigResource>, ErrorCode> {
    // Our controllers have no subscriptions to clients' metrics. Kafka's may have some that the image leaves out.
    let is_known_empty = |kind| kind == ConfigRecord::CLIENT_METRICS && image.kafka_controllers().next().is_none();
    if !asked.iter().all(|kind| SERVED.contains(kind) || is_known_empty(*kind)) {
        return Err(ErrorCode::UNSUPPORTED_VERSION);
    }
    let of_type = |resource_type| {
        let names: Vec<Str> = match resource_type {
            ConfigRecord::GROUP => image.configured_groups().cloned().collect(),
            ConfigRecord::TOPIC => image.topics().map(|topic| topic.name.clone()).collect(),
            _ => image.brokers().map(|broker| broker.id.to_string().into()).collect(),
        };
        names.into_iter().map(move |resource_name| ConfigResource { resource_name, resource_type })
    };
    Ok(SERVED.into_iter().filter(|kind| asked.is_empty() || asked.contains(kind)).flat_map(of_type).collect())
}
