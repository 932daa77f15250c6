//! DescribeConfigs v1-v4 of the controller's own node (KIP-919), which is how a tool learns its `process.roles`.

use kelpie_metadata::Image;
use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::{Described, Settings};
use kelpie_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResponse, Resource, ResourceResult,
};
use kelpie_wire::{ErrorCode, Str};

use crate::refusal::Refusable;

pub(super) fn own(settings: &Settings, image: &Image, request: &DescribeConfigsRequest) -> DescribeConfigsResponse {
    let id = settings.node_id;
    let node = match &request.resources[..] {
        [only] if only.resource_type == ConfigRecord::BROKER && only.resource_name.parse() == Ok(id.0) => only,
        _ => return request.refused(ErrorCode::INVALID_REQUEST, &format!("Controller {id} describes only itself.")),
    };
    let keys = node.configuration_keys.as_deref().unwrap_or_default();
    let is_asked = |setting: &Described| keys.is_empty() || keys.iter().any(|key| **key == *setting.name);
    let described = settings.describe_broker(image).into_iter().filter(is_asked);
    let configs = described.map(|setting| setting.into_config(request)).collect();
    DescribeConfigsResponse { throttle_time_ms: 0, results: vec![ResourceResult { configs, ..result(node) }] }
}

fn result(resource: &Resource) -> ResourceResult {
    let Resource { resource_type, resource_name, .. } = resource.clone();
    ResourceResult { resource_type, resource_name, ..ResourceResult::default() }
}

impl Refusable for DescribeConfigsRequest {
    fn refused(&self, error_code: ErrorCode, message: &str) -> DescribeConfigsResponse {
        let error_message = Some(Str::from(message));
        let refuse = |resource| ResourceResult { error_code, error_message: error_message.clone(), ..result(resource) };
        DescribeConfigsResponse { throttle_time_ms: 0, results: self.resources.iter().map(refuse).collect() }
    }
}
