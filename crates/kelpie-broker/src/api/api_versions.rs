//! ApiVersions, v0 to v5.

use kelpie_network::Response;
use kelpie_replicas::ReplicaManager;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::ApiKey;
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kelpie_wire::{ErrorCode, Message};

use super::{Apis, Handle, RequestContext, encode};

impl Handle for ApiVersionsRequest {
    type Part = ReplicaManager;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> ApiVersionsResponse {
        let replicas = context.for_anyone();
        if let Err(error_code) = check(&self, replicas, version) {
            return ApiVersionsResponse { error_code, ..ApiVersionsResponse::default() };
        }
        ApiVersionsResponse {
            api_keys: api_keys().collect(),
            time: self.wants_time.then(|| replicas.clock().believed()),
            ..replicas.with_image(|image| image.describe_features(version))
        }
    }
}

/// A client that is newer than the broker is told, in version 0, which versions to try (KIP-511).
pub(super) fn refuse_if_unsupported(header: &RequestHeader) -> Option<Response> {
    (header.api_key == ApiKey::ApiVersions as i16 && !ApiVersionsRequest::VERSIONS.contains(&header.version)).then(
        || {
            let api_keys = api_keys().filter(|api| api.api_key == header.api_key).collect();
            let response =
                ApiVersionsResponse { error_code: ErrorCode::UNSUPPORTED_VERSION, api_keys, ..Default::default() };
            encode::<ApiVersionsRequest>(&response, 0, header.correlation_id)
        },
    )
}

fn api_keys() -> impl Iterator<Item = ApiVersion> {
    Apis::advertised().into_iter().map(|(key, versions)| ApiVersion {
        api_key: key as i16,
        min_version: *versions.start(),
        max_version: *versions.end(),
    })
}

fn check(request: &ApiVersionsRequest, replicas: &ReplicaManager, version: i16) -> Result<(), ErrorCode> {
    let is_word = |text: &str| {
        let is_edge = |letter: char| letter.is_ascii_alphanumeric();
        text.starts_with(is_edge)
            && text.ends_with(is_edge)
            && text.chars().all(|letter| is_edge(letter) || "-.".contains(letter))
    };
    if version >= 3 && !(is_word(&request.client_software_name) && is_word(&request.client_software_version)) {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    // A client may say whom it means to reach, in case the address has passed to another broker (KIP-1242).
    match (&request.cluster_id, request.node_id) {
        (None, None) => Ok(()),
        (Some(cluster), Some(node)) if **cluster == *replicas.cluster_id() && node == replicas.settings().node_id => {
            Ok(())
        }
        (Some(_), Some(_)) => Err(ErrorCode::REBOOTSTRAP_REQUIRED),
        (Some(_), None) | (None, Some(_)) => Err(ErrorCode::INVALID_REQUEST),
    }
}
