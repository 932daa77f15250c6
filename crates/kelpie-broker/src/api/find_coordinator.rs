//! FindCoordinator, v0 to v6, for groups, transactions and share partitions. The first of each kind makes its topic.

use kelpie_metadata::acl::Operation::{self, ClusterAction, Describe};
use kelpie_metadata::acl::Resource;
use kelpie_share::SharePartitionKey;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::find_coordinator::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};
use kelpie_wire::messages::leaders::NodeEndpoint;
use kelpie_wire::{ErrorCode, NodeId, Str};

use super::{Handle, RequestContext, describing};
use crate::Admin;
use crate::internal_topics::InternalTopic;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const SHARE: i8 = 2;
const SEVERAL_KEYS_SINCE: i16 = 4;
const SHARE_SINCE: i16 = 6;

impl Handle for FindCoordinatorRequest {
    type Part = Admin;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> FindCoordinatorResponse {
        let keys = if version >= SEVERAL_KEYS_SINCE { self.coordinator_keys } else { vec![self.key] };
        let coordinators = match self.key_type {
            GROUP => find(context, InternalTopic::Offsets, keys, |id| Ok((Describe, Resource::Group(id)))).await,
            TRANSACTION => {
                find(context, InternalTopic::Transactions, keys, |id| Ok((Describe, Resource::TransactionalId(id))))
                    .await
            }
            SHARE if version >= SHARE_SINCE => {
                find(context, InternalTopic::ShareState, keys, |key| {
                    key.parse::<SharePartitionKey>().map(|_| (ClusterAction, Resource::Cluster))
                })
                .await
            }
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
    need: fn(&str) -> Result<(Operation, Resource<'_>), ErrorCode>,
) -> Vec<Coordinator> {
    let (admin, authorizer) = context.item_by_item();
    let mut needs = keys.iter().filter_map(|key| need(key).ok());
    if admin.replicas.with_image(move |image| needs.any(|(operation, it)| authorizer.may(image, operation, it))) {
        admin.create_internal_topic(topic).await;
    }
    let catalog = admin.replicas.catalog();
    let locate = |key: &str| {
        let leader = topic.coordinator_of(&catalog, key)?;
        describing::endpoint(context.listener(), catalog.image.broker(leader)?)
    };
    let answer = |key: &str| {
        let (operation, resource) = need(key)?;
        authorizer.require(&catalog.image, operation, resource)?;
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
