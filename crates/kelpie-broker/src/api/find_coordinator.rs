//! FindCoordinator, v0 to v6, for groups and transactions. The first request for either makes its topic.

use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::find_coordinator::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};
use kelpie_wire::messages::leaders::NodeEndpoint;
use kelpie_wire::{ErrorCode, NodeId, Str};

use super::{Handle, RequestContext, describing};
use crate::Admin;
use crate::internal_topics::InternalTopic;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const SEVERAL_KEYS_SINCE: i16 = 4;

impl Handle for FindCoordinatorRequest {
    type Part = Admin;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> FindCoordinatorResponse {
        let keys = if version >= SEVERAL_KEYS_SINCE { self.coordinator_keys } else { vec![self.key] };
        let coordinators = match self.key_type {
            GROUP => find(context, InternalTopic::Offsets, keys, |id| Resource::Group(id)).await,
            TRANSACTION => find(context, InternalTopic::Transactions, keys, |id| Resource::TransactionalId(id)).await,
            _ => keys.into_iter().map(|key| coordinator(key, Err(ErrorCode::INVALID_REQUEST))).collect(),
        };
        // The older versions have the one answer in fields of their own.
        let Coordinator { node_id, host, port, error_code, error_message, .. } =
            coordinators.first().cloned().unwrap_or_default();
        FindCoordinatorResponse { throttle_time_ms: 0, error_code, error_message, node_id, host, port, coordinators }
    }
}

async fn find(
    context: RequestContext<'_, Admin>,
    topic: InternalTopic,
    keys: Vec<Str>,
    resource: fn(&str) -> Resource<'_>,
) -> Vec<Coordinator> {
    let (admin, authorizer) = context.item_by_item();
    if admin.replicas.with_image(|image| keys.iter().any(|key| authorizer.may(image, Describe, resource(key)))) {
        admin.create_internal_topic(topic).await;
    }
    let catalog = admin.replicas.catalog();
    let locate = |key: &str| {
        let leader = topic.coordinator_of(&catalog, key)?;
        describing::endpoint(context.listener(), catalog.image.broker(leader)?)
    };
    let answer = |key: &str| {
        authorizer.require(&catalog.image, Describe, resource(key))?;
        locate(key).ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)
    };
    keys.into_iter().map(|key| coordinator(key.clone(), answer(&key))).collect()
}

fn coordinator(key: Str, found: Result<NodeEndpoint, ErrorCode>) -> Coordinator {
    match found {
        Ok(NodeEndpoint { node_id, host, port, .. }) => {
            Coordinator { key, node_id, host, port, ..Coordinator::default() }
        }
        Err(error_code) => Coordinator { key, node_id: NodeId(-1), port: -1, error_code, ..Coordinator::default() },
    }
}
