//! JoinGroup, SyncGroup, Heartbeat and LeaveGroup, of the classic protocol, and ConsumerGroupHeartbeat (KIP-848).

use kelpie_coordinator::{Step, Ticket};
use kelpie_groups::{Answer, Client, Groups, Response};
use kelpie_metadata::GROUP_VERSION_FEATURE;
use kelpie_metadata::acl::Operation::{Describe, Read};
use kelpie_metadata::acl::Resource;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kelpie_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kelpie_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kelpie_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};
use kelpie_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use crate::GroupCoordinator;
use crate::api::{Handle, RequestContext};

impl Handle for JoinGroupRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> JoinGroupResponse {
        let Client { id, host, version } = context.as_client(header);
        let (id, host) = (id.to_owned(), host.to_owned());
        let (group_id, member_id) = (self.group_id.clone(), self.member_id.clone());
        let join = move |groups: &mut Groups, ticket, step: &mut Step<'_, Answer>| {
            groups.join(ticket, &self, Client { id: &id, host: &host, version }, step);
        };
        match call_and_park(context, &group_id, join).await {
            Ok(Answer { response: Response::Joined(response), .. }) => response,
            Ok(Answer { response: Response::Synced(_), .. }) => unreachable!("a ticket is answered in kind"),
            Err(error_code) => JoinGroupResponse { error_code, member_id, ..Default::default() },
        }
    }
}

impl Handle for SyncGroupRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> SyncGroupResponse {
        let group_id = self.group_id.clone();
        match call_and_park(context, &group_id, move |groups, ticket, step| groups.sync(ticket, &self, step)).await {
            Ok(Answer { response: Response::Synced(response), .. }) => response,
            Ok(Answer { response: Response::Joined(_), .. }) => unreachable!("a ticket is answered in kind"),
            Err(error_code) => SyncGroupResponse { error_code, ..Default::default() },
        }
    }
}

impl Handle for HeartbeatRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> HeartbeatResponse {
        let answered = context.call_group(Read, &self.group_id, |groups, step| groups.heartbeat(&self, step));
        answered.await.unwrap_or_else(|error_code| HeartbeatResponse { error_code, ..Default::default() })
    }
}

impl Handle for LeaveGroupRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> LeaveGroupResponse {
        let client = context.as_client(header);
        let answered = context.call_group(Read, &self.group_id, |groups, step| groups.leave(&self, client, step));
        answered.await.unwrap_or_else(|error_code| LeaveGroupResponse { error_code, ..Default::default() })
    }
}

impl Handle for ConsumerGroupHeartbeatRequest {
    type Part = GroupCoordinator;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        header: &RequestHeader,
    ) -> ConsumerGroupHeartbeatResponse {
        let Client { id, host, version } = context.as_client(header);
        let (id, host, authorizer) = (id.to_owned(), host.to_owned(), context.item_by_item().1.clone());
        let group_id = self.group_id.clone();
        let beat = move |groups: &mut Groups, step: &mut Step<'_, Answer>| {
            let client = Client { id: &id, host: &host, version };
            let (image, mut topics) = (step.image, self.subscribed_topic_names.iter().flatten());
            if image.feature(GROUP_VERSION_FEATURE) == 0 {
                return Err(ErrorCode::UNSUPPORTED_VERSION);
            }
            topics.try_for_each(|topic| authorizer.require(image, Describe, Resource::Topic(topic)))?;
            Ok(groups.consumer_heartbeat(
                &self,
                client,
                &|topic| authorizer.may(image, Describe, Resource::Topic(topic)),
                step,
            ))
        };
        // Any heartbeat may be the one that has the group assigned anew.
        let answered = async { context.require(Read, Resource::Group(&group_id))?.call_apart(&group_id, beat).await };
        answered
            .await
            .flatten()
            .unwrap_or_else(|error_code| ConsumerGroupHeartbeatResponse { error_code, ..Default::default() })
    }
}

async fn call_and_park(
    context: RequestContext<'_, GroupCoordinator>,
    id: &str,
    call: impl FnOnce(&mut Groups, Ticket, &mut Step<'_, Answer>) + Send + 'static,
) -> Result<Answer, ErrorCode> {
    context.require(Read, Resource::Group(id))?.of(id)?.call_and_park(call).await
}
