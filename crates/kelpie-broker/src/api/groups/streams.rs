//! StreamsGroupHeartbeat v0-v1, StreamsGroupDescribe v0-v1 and StreamsGroupTopologyDescriptionUpdate v0 (KIP-1071).

use std::sync::Arc;

use kelpie_coordinator::Step;
use kelpie_groups::{Answer, Client, Groups, summary};
use kelpie_metadata::STREAMS_VERSION_FEATURE;
use kelpie_metadata::acl::Operation::{self, Create, Describe, Read};
use kelpie_metadata::acl::Resource;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::create_topics::NewTopic;
use kelpie_wire::messages::streams_group_describe::{
    DescribedGroup, StreamsGroupDescribeRequest, StreamsGroupDescribeResponse,
};
use kelpie_wire::messages::streams_group_heartbeat::{
    Status, StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse, Subtopology,
};
use kelpie_wire::messages::streams_group_topology_description_update::{
    StreamsGroupTopologyDescriptionUpdateRequest as UpdateRequest,
    StreamsGroupTopologyDescriptionUpdateResponse as UpdateResponse,
};

use crate::api::describing::operations_if;
use crate::api::repeats::distinct;
use crate::api::{Handle, RequestContext};
use crate::{GroupCoordinator, StreamsGroups};

impl<'a, P> RequestContext<'a, P> {
    /// For a request about a streams group, which the cluster must have turned on.
    fn require_streams_group(self, operation: Operation, id: &str) -> Result<&'a Arc<P>, ErrorCode> {
        if self.catalog().image.feature(STREAMS_VERSION_FEATURE) == 0 {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        self.require(operation, Resource::Group(id))
    }
}

impl Handle for StreamsGroupHeartbeatRequest {
    type Part = StreamsGroups;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> Self::Response {
        heartbeat(self, context, context.as_client(header)).await.unwrap_or_else(|error_code| {
            StreamsGroupHeartbeatResponse { error_code, status: Some(Vec::new()), ..Default::default() }
        })
    }

    fn items(response: &Self::Response) -> usize {
        let endpoints = response.partitions_by_user_endpoint.iter().flatten();
        endpoints.map(|it| 1 + it.active_partitions.len() + it.standby_partitions.len()).sum()
    }
}

async fn heartbeat(
    request: StreamsGroupHeartbeatRequest,
    context: RequestContext<'_, StreamsGroups>,
    Client { id, host, version }: Client<'_>,
) -> Result<StreamsGroupHeartbeatResponse, ErrorCode> {
    let streams_groups = context.require_streams_group(Read, &request.group_id)?;
    for topic in request.topology.iter().flat_map(|topology| &topology.subtopologies).flat_map(Subtopology::topics) {
        context.require(Describe, Resource::Topic(topic))?;
    }
    let (group_id, id, host) = (request.group_id.clone(), id.to_owned(), host.to_owned());
    let beat = move |groups: &mut Groups, step: &mut Step<'_, Answer>| {
        groups.streams_heartbeat(&request, Client { id: &id, host: &host, version }, step)
    };
    // Any heartbeat may be the one that has the group assigned anew.
    let (mut response, missing) = streams_groups.groups.call_apart(&group_id, beat).await?;
    if let Some(status) =
        response.status.iter_mut().flatten().find(|it| it.status_code == Status::MISSING_INTERNAL_TOPICS)
        && let Some(obstacle) = create(missing, context)
    {
        status.status_detail = format!("{}; {obstacle}.", status.status_detail).into();
    }
    Ok(response)
}

/// Creates all of the topics if the client may, or else none. Tells what is in the way.
fn create(topics: Vec<NewTopic>, context: RequestContext<'_, StreamsGroups>) -> Option<String> {
    let ((streams_groups, authorizer), image) = (context.item_by_item(), &context.catalog().image);
    let names = topics.iter().map(|topic| &*topic.name);
    let denied = Vec::from_iter(names.filter(|name| authorizer.require_on_cluster_or(image, Create, name).is_err()));
    if !denied.is_empty() {
        return Some(format!("Unauthorized to CREATE on topics {}", summary(denied.into_iter())));
    }
    streams_groups.create(topics, authorizer.identity()).map(|refusals| format!("Creation failed: {refusals}"))
}

impl Handle for StreamsGroupDescribeRequest {
    type Part = GroupCoordinator;

    async fn handle(mut self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> Self::Response {
        let mut response = StreamsGroupDescribeResponse::default();
        for id in distinct(std::mem::take(&mut self.group_ids), |id| id) {
            let described = describe(context, &id, &self).await;
            let refusal = |error_code| DescribedGroup { error_code, group_id: id, ..Default::default() };
            response.groups.push(described.unwrap_or_else(refusal));
        }
        response
    }

    fn items(response: &Self::Response) -> usize {
        let members = response.groups.iter().flat_map(|group| &group.members);
        let members = members.map(|member| 1 + member.assignment.active_tasks.len() + member.task_offsets.len());
        response.groups.len() + members.sum::<usize>()
    }
}

async fn describe(
    context: RequestContext<'_, GroupCoordinator>,
    id: &str,
    request: &StreamsGroupDescribeRequest,
) -> Result<DescribedGroup, ErrorCode> {
    let (coordinator, wants_description) =
        (context.require_streams_group(Describe, id)?, request.include_topology_description);
    let mut group =
        coordinator.call(id, |groups, step| groups.describe_streams(id, wants_description, step.image)).await?;
    for subtopology in group.topology.iter().flat_map(|topology| topology.subtopologies.iter().flatten()) {
        let internal = subtopology.repartition_source_topics.iter().chain(&subtopology.state_changelog_topics);
        let named = subtopology.source_topics.iter().chain(&subtopology.repartition_sink_topics);
        for topic in named.chain(internal.map(|topic| &topic.name)) {
            context.require(Describe, Resource::Topic(topic))?;
        }
    }
    let is_asked = request.include_authorized_operations && group.error_code == ErrorCode::NONE;
    let (_, authorizer) = context.item_by_item();
    group.authorized_operations = operations_if(is_asked, authorizer, &context.catalog().image, Resource::Group(id));
    Ok(group)
}

impl Handle for UpdateRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> UpdateResponse {
        let id = self.group_id.clone();
        let updated = async {
            let coordinator = context.require_streams_group(Read, &id)?;
            coordinator.call_apart(&id, move |groups, _| groups.update_topology_description(&self)).await
        };
        updated.await.unwrap_or_else(|error_code| UpdateResponse { error_code, ..Default::default() })
    }
}
