//! ShareGroupHeartbeat and ShareGroupDescribe, v1.

use std::sync::Arc;

use kelpie_coordinator::Step;
use kelpie_groups::{Answer, Client, Groups};
use kelpie_metadata::acl::Operation::{Describe, Read};
use kelpie_metadata::acl::Resource;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::share_group_describe::{
    DescribedGroup, ShareGroupDescribeRequest, ShareGroupDescribeResponse,
};
use kelpie_wire::messages::share_group_heartbeat::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use kelpie_wire::{ErrorCode, Str};

use crate::api::describing::operations_if;
use crate::api::repeats::distinct;
use crate::api::{Handle, RequestContext};
use crate::{GroupCoordinator, ShareGroups};

impl Handle for ShareGroupHeartbeatRequest {
    type Part = ShareGroups;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        header: &RequestHeader,
    ) -> ShareGroupHeartbeatResponse {
        let answered = heartbeat(self, context, context.as_client(header)).await;
        answered.unwrap_or_else(|error_code| ShareGroupHeartbeatResponse { error_code, ..Default::default() })
    }
}

async fn heartbeat(
    request: ShareGroupHeartbeatRequest,
    context: RequestContext<'_, ShareGroups>,
    Client { id, host, version }: Client<'_>,
) -> Result<ShareGroupHeartbeatResponse, ErrorCode> {
    let share_groups = context.require_share_group(Read, &request.group_id)?;
    for topic in request.subscribed_topic_names.iter().flatten() {
        context.require(Describe, Resource::Topic(topic))?;
    }
    let (group_id, id, host) = (Str::from(request.group_id.to_string()), id.to_owned(), host.to_owned());
    let beat = move |groups: &mut Groups, step: &mut Step<'_, Answer>| {
        groups.share_heartbeat(&request, Client { id: &id, host: &host, version }, step)
    };
    // Any heartbeat may be the one that has the group assigned anew.
    let (response, to_initialize) = share_groups.groups.call_apart(&group_id, beat).await?;
    if let Some(change) = to_initialize {
        tokio::spawn(Arc::clone(share_groups).initialize(group_id, change));
    }
    Ok(response)
}

impl Handle for ShareGroupDescribeRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> ShareGroupDescribeResponse {
        let mut response = ShareGroupDescribeResponse::default();
        for id in distinct(self.group_ids, |id| id) {
            let described = describe(context, &id, self.include_authorized_operations).await;
            let refusal = |error_code| DescribedGroup { error_code, group_id: id, ..Default::default() };
            response.groups.push(described.unwrap_or_else(refusal));
        }
        response
    }

    fn items(response: &Self::Response) -> usize {
        let members = response.groups.iter().flat_map(|group| &group.members);
        response.groups.len() + members.map(|member| 1 + member.subscribed_topic_names.len()).sum::<usize>()
    }
}

async fn describe(
    context: RequestContext<'_, GroupCoordinator>,
    id: &str,
    wants_operations: bool,
) -> Result<DescribedGroup, ErrorCode> {
    let coordinator = context.require_share_group(Describe, id)?;
    let mut group = coordinator.call(id, |groups, step| groups.describe_share(id, step.image)).await?;
    for topic in group.members.iter().flat_map(|member| &member.assignment.topic_partitions) {
        context.require(Describe, Resource::Topic(&topic.topic_name))?;
    }
    let (is_asked, (_, authorizer)) = (wants_operations && group.error_code == ErrorCode::NONE, context.item_by_item());
    group.authorized_operations = operations_if(is_asked, authorizer, &context.catalog().image, Resource::Group(id));
    Ok(group)
}
