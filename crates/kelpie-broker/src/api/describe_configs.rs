//! DescribeConfigs, v1 to v4, for topics, for this broker, and for the defaults of all brokers.

use std::sync::Arc;

use kelpie_metadata::records::ConfigRecord;
use kelpie_metadata::{acl, validate_topic_name};
use kelpie_replicas::Catalog;
use kelpie_security::Authorizer;
use kelpie_settings::{Described, Settings, describe_cluster_defaults};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResponse, Resource, ResourceResult,
};
use kelpie_wire::{ErrorCode, Str};

use super::{Handle, Inspector, RequestContext};

/// A description is a thousand times the size of its question, so a request may have only this many more than there
/// are topics.
const SPARE_DESCRIPTIONS: usize = 1000;

impl Handle for DescribeConfigsRequest {
    type Part = Inspector;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeConfigsResponse {
        let (inspector, authorizer) = context.item_by_item();
        let (settings, catalog, authorizer) =
            (Arc::clone(inspector.replicas.settings()), inspector.replicas.catalog(), authorizer.clone());
        let describe_all = move || {
            let mut room = catalog.topics().len() + SPARE_DESCRIPTIONS;
            let answer = |resource: &Resource| {
                let described = match room {
                    0 => Err((ErrorCode::INVALID_REQUEST, Some("the request repeats itself too often".into()))),
                    _ => describe(&settings, &catalog, &authorizer, resource).inspect(|_| room -= 1),
                };
                result(&self, resource, described)
            };
            self.resources.iter().map(answer).collect()
        };
        DescribeConfigsResponse { throttle_time_ms: 0, results: inspector.pool.run(describe_all).await }
    }

    fn items(response: &Self::Response) -> usize {
        response.results.iter().map(|result| result.configs.len()).sum()
    }
}

type Description = Result<Vec<Described>, (ErrorCode, Option<String>)>;

fn describe(settings: &Settings, catalog: &Catalog, authorizer: &Authorizer, resource: &Resource) -> Description {
    let guarded = acl::Resource::of_settings(resource.resource_type, &resource.resource_name);
    authorizer.require(&catalog.image, acl::Operation::DescribeConfigs, guarded).map_err(|code| (code, None))?;
    let invalid = |message| Err((ErrorCode::INVALID_REQUEST, Some(message)));
    match (resource.resource_type, &*resource.resource_name) {
        (ConfigRecord::TOPIC, name) => {
            validate_topic_name(name).map_err(|error| (ErrorCode::INVALID_TOPIC_EXCEPTION, Some(error.to_string())))?;
            let topic = catalog.topic(name).map_err(|_| (ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, None))?;
            Ok(settings.describe_topic(&catalog.image, &topic.metadata.configs))
        }
        (ConfigRecord::BROKER, "") => Ok(describe_cluster_defaults(&catalog.image)),
        (ConfigRecord::BROKER, id) if id.parse() == Ok(settings.node_id.0) => {
            Ok(settings.describe_broker(&catalog.image))
        }
        (ConfigRecord::BROKER, _) => invalid(format!("this is broker {}, which describes no other", settings.node_id)),
        (other, _) => invalid(format!("resources of type {other} have no settings here")),
    }
}

fn result(request: &DescribeConfigsRequest, resource: &Resource, description: Description) -> ResourceResult {
    let result = ResourceResult {
        resource_type: resource.resource_type,
        resource_name: resource.resource_name.clone(),
        ..Default::default()
    };
    let keys = resource.configuration_keys.as_deref().unwrap_or_default();
    let is_asked = |setting: &Described| keys.is_empty() || keys.iter().any(|key| **key == *setting.name);
    let config = |setting: Described| setting.into_config(request);
    match description {
        Ok(settings) => {
            ResourceResult { configs: settings.into_iter().filter(is_asked).map(config).collect(), ..result }
        }
        Err((error_code, message)) => ResourceResult { error_code, error_message: message.map(Str::from), ..result },
    }
}
