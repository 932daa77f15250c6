//! DescribeConfigs v1-v4, for topics, groups, this node and its loggers, and the defaults of all brokers.

use kelpie_metadata::ELR_VERSION_FEATURE;
use kelpie_metadata::records::ConfigRecord;
use kelpie_metadata::{Image, acl, validate_topic_name};
use kelpie_security::Authorizer;
use kelpie_settings::{Configs, Described, Settings, describe_cluster_defaults};
use kelpie_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResponse, Resource, ResourceResult,
};
use kelpie_wire::{ErrorCode, Str};

use super::loggers;
use crate::refusal::Refusable;

/// A description is a thousand times the size of its question, so a request may have only this many more than there
/// are topics.
const SPARE_DESCRIPTIONS: usize = 1000;
/// Groups are counted apart, since the metadata does not say how many there are.
const MAX_GROUPS: usize = 20_000;

type Description = Result<Vec<Described>, (ErrorCode, Option<String>)>;

/// It may take long, so call it apart from an event loop.
pub fn describe_configs(
    request: &DescribeConfigsRequest,
    settings: &Settings,
    image: &Image,
    authorizer: &Authorizer,
) -> DescribeConfigsResponse {
    let mut rooms = [image.topic_count() + SPARE_DESCRIPTIONS, MAX_GROUPS];
    let answer = |resource: &Resource| {
        let described = match &mut rooms[usize::from(resource.resource_type == ConfigRecord::GROUP)] {
            0 => Err((ErrorCode::INVALID_REQUEST, Some("the request repeats itself too often".into()))),
            room => describe(settings, image, authorizer, resource).inspect(|_| *room -= 1),
        };
        result(request, resource, described)
    };
    DescribeConfigsResponse { throttle_time_ms: 0, results: request.resources.iter().map(answer).collect() }
}

fn describe(settings: &Settings, image: &Image, authorizer: &Authorizer, resource: &Resource) -> Description {
    let guarded = acl::Resource::of_settings(resource.resource_type, &resource.resource_name);
    authorizer.require(image, acl::Operation::DescribeConfigs, guarded).map_err(|code| (code, None))?;
    let invalid = |message| Err((ErrorCode::INVALID_REQUEST, Some(message)));
    match (resource.resource_type, &*resource.resource_name) {
        (ConfigRecord::TOPIC, name) => {
            validate_topic_name(name).map_err(|error| (ErrorCode::INVALID_TOPIC_EXCEPTION, Some(error.to_string())))?;
            let topic = image.topic(name).ok_or((ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, None))?;
            let mut described = settings.describe_topic(image, &topic.configs);
            if let Some(of_cluster) = cluster_min_isr(settings, image) {
                described.iter_mut().for_each(|setting| setting.credit_default_to(&of_cluster));
            }
            Ok(described)
        }
        (ConfigRecord::BROKER, "") => {
            Ok(describe_cluster_defaults(image).into_iter().chain(cluster_min_isr(settings, image)).collect())
        }
        (ConfigRecord::BROKER | ConfigRecord::BROKER_LOGGER, id) if id.parse() != Ok(settings.node_id.0) => {
            invalid(format!("this is broker {}, which describes no other", settings.node_id))
        }
        (ConfigRecord::BROKER, _) => Ok(settings.describe_broker(image)),
        (ConfigRecord::BROKER_LOGGER, _) => Ok(loggers::describe()),
        (ConfigRecord::GROUP, "") => invalid("Group name must not be empty".into()),
        (ConfigRecord::GROUP, id) => {
            Ok(settings.describe_group(image, image.group_configs(id).unwrap_or(&Configs::new())))
        }
        (ConfigRecord::CLIENT_METRICS, _) => invalid("Kelpie does not collect the metrics of clients.".into()),
        (other, _) => invalid(format!("resources of type {other} have no settings here")),
    }
}

fn cluster_min_isr(settings: &Settings, image: &Image) -> Option<Described> {
    settings.describe_cluster_min_isr(image).filter(|_| image.feature(ELR_VERSION_FEATURE) > 0)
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

impl Refusable for DescribeConfigsRequest {
    fn refused(&self, code: ErrorCode, message: &str) -> DescribeConfigsResponse {
        let refuse = |resource| result(self, resource, Err((code, Some(message.into()))));
        DescribeConfigsResponse { throttle_time_ms: 0, results: self.resources.iter().map(refuse).collect() }
    }
}
