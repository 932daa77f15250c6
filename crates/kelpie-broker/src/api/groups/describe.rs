//! ListGroups, DescribeGroups, ConsumerGroupDescribe and DeleteGroups.

use kelpie_metadata::acl::Operation::{Delete, Describe};
use kelpie_metadata::acl::Resource;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::consumer_group_describe::{
    self, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
};
use kelpie_wire::messages::delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse, GroupResult};
use kelpie_wire::messages::describe_groups::{self, DescribeGroupsRequest, DescribeGroupsResponse};
use kelpie_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};

use crate::api::describing::operations_if;
use crate::api::repeats::distinct;
use crate::api::{Handle, RequestContext};
use crate::{GroupCoordinator, ShareGroups};

impl Handle for ListGroupsRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> ListGroupsResponse {
        let (coordinator, authorizer) = context.item_by_item();
        let listed = coordinator.gather(|groups, step| {
            let mut listed = groups.list(&self);
            if !authorizer.may(step.image, Describe, Resource::Cluster) {
                listed.retain(|group| authorizer.may(step.image, Describe, Resource::Group(&group.group_id)));
            }
            listed
        });
        match listed.await {
            Ok(groups) => ListGroupsResponse { groups, ..Default::default() },
            Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
        }
    }

    fn items(response: &Self::Response) -> usize {
        response.groups.len()
    }
}

impl Handle for DescribeGroupsRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> DescribeGroupsResponse {
        let ((_, authorizer), mut response) = (context.item_by_item(), DescribeGroupsResponse::default());
        for id in distinct(self.groups, |id| id) {
            let described = context.call_group(Describe, &id, |groups, step| {
                let mut group = groups.describe(&id, header.version);
                let is_asked = self.include_authorized_operations && group.error_code == ErrorCode::NONE;
                group.authorized_operations = operations_if(is_asked, authorizer, step.image, Resource::Group(&id));
                group
            });
            let refusal =
                |error_code| describe_groups::DescribedGroup { error_code, group_id: id.clone(), ..Default::default() };
            response.groups.push(described.await.unwrap_or_else(refusal));
        }
        response
    }

    fn items(response: &Self::Response) -> usize {
        response.groups.iter().map(|group| 1 + group.members.len()).sum()
    }
}

impl Handle for ConsumerGroupDescribeRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> ConsumerGroupDescribeResponse {
        let ((_, authorizer), mut response) = (context.item_by_item(), ConsumerGroupDescribeResponse::default());
        for id in distinct(self.group_ids, |id| id) {
            let described = context.call_group(Describe, &id, |groups, step| {
                let mut group = groups.describe_consumer(&id, step);
                let assignments =
                    group.members.iter().flat_map(|member| [&member.assignment, &member.target_assignment]);
                for topic in assignments.flat_map(|assignment| &assignment.topic_partitions) {
                    authorizer.require(step.image, Describe, Resource::Topic(&topic.topic_name))?;
                }
                let is_asked = self.include_authorized_operations && group.error_code == ErrorCode::NONE;
                group.authorized_operations = operations_if(is_asked, authorizer, step.image, Resource::Group(&id));
                Ok(group)
            });
            let refusal = |error_code| consumer_group_describe::DescribedGroup {
                error_code,
                group_id: id.clone(),
                ..Default::default()
            };
            response.groups.push(described.await.flatten().unwrap_or_else(refusal));
        }
        response
    }

    fn items(response: &Self::Response) -> usize {
        let members = response.groups.iter().flat_map(|group| &group.members);
        response.groups.len() + members.map(|member| 1 + member.subscribed_topic_names.len()).sum::<usize>()
    }
}

impl Handle for DeleteGroupsRequest {
    type Part = ShareGroups;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DeleteGroupsResponse {
        let mut response = DeleteGroupsResponse::default();
        for id in distinct(self.groups_names, |id| id) {
            let deleted = async { context.require(Delete, Resource::Group(&id))?.delete_group(&id).await }.await;
            response.results.push(deleted.unwrap_or_else(|error_code| GroupResult {
                group_id: id,
                error_code,
                error_message: None,
            }));
        }
        response
    }
}
