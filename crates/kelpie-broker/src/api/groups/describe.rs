//! ListGroups, DescribeGroups, ConsumerGroupDescribe and DeleteGroups.

use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::consumer_group_describe::{
    self, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
};
use kelpie_wire::messages::delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse, GroupResult};
use kelpie_wire::messages::describe_groups::{self, DescribeGroupsRequest, DescribeGroupsResponse};
use kelpie_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};

use crate::api::describing::{GROUP_OPERATIONS, operations_if};
use crate::api::repeats::distinct;
use crate::api::{Caller, Handle};

impl Handle for ListGroupsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> ListGroupsResponse {
        match caller.broker.groups.gather(|groups, _| groups.list(&self)).await {
            Ok(groups) => ListGroupsResponse { groups, ..Default::default() },
            Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
        }
    }
}

impl Handle for DescribeGroupsRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> DescribeGroupsResponse {
        let (broker, mut response) = (&caller.broker, DescribeGroupsResponse::default());
        for id in distinct(self.groups, |id| id) {
            let described = broker.groups.call(broker, &id, |groups, _| groups.describe(&id, header.version)).await;
            let mut group = described.unwrap_or_else(|error_code| describe_groups::DescribedGroup {
                error_code,
                group_id: id,
                ..Default::default()
            });
            group.authorized_operations = operations_if(
                self.include_authorized_operations && group.error_code == ErrorCode::NONE,
                GROUP_OPERATIONS,
            );
            response.groups.push(group);
        }
        response
    }
}

impl Handle for ConsumerGroupDescribeRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> ConsumerGroupDescribeResponse {
        let (broker, mut response) = (&caller.broker, ConsumerGroupDescribeResponse::default());
        for id in distinct(self.group_ids, |id| id) {
            let described = broker.groups.call(broker, &id, |groups, step| groups.describe_consumer(&id, step)).await;
            let mut group = described.unwrap_or_else(|error_code| consumer_group_describe::DescribedGroup {
                error_code,
                group_id: id,
                ..Default::default()
            });
            group.authorized_operations = operations_if(
                self.include_authorized_operations && group.error_code == ErrorCode::NONE,
                GROUP_OPERATIONS,
            );
            response.groups.push(group);
        }
        response
    }
}

impl Handle for DeleteGroupsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> DeleteGroupsResponse {
        let (broker, mut response) = (&caller.broker, DeleteGroupsResponse::default());
        for id in distinct(self.groups_names, |id| id) {
            let deleted = broker.groups.call(broker, &id, |groups, step| groups.delete(&id, step)).await;
            response.results.push(deleted.unwrap_or_else(|error_code| GroupResult {
                group_id: id,
                error_code,
                error_message: None,
            }));
        }
        response
    }
}
