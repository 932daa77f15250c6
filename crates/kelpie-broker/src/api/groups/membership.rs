//! JoinGroup, SyncGroup, Heartbeat and LeaveGroup, of the classic protocol, and ConsumerGroupHeartbeat (KIP-848).

use kelpie_groups::{Answer, Response};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kelpie_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kelpie_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kelpie_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};
use kelpie_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use crate::api::{Caller, Handle};

impl Handle for JoinGroupRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> JoinGroupResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        match broker
            .groups
            .call_and_park(broker, &self.group_id, |groups, ticket, step| groups.join(ticket, &self, client, step))
            .await
        {
            Ok(Answer { response: Response::Joined(response), .. }) => response,
            Ok(Answer { response: Response::Synced(_), .. }) => unreachable!("a ticket is answered in kind"),
            Err(error_code) => JoinGroupResponse { error_code, member_id: self.member_id, ..Default::default() },
        }
    }
}

impl Handle for SyncGroupRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> SyncGroupResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        match broker
            .groups
            .call_and_park(broker, &self.group_id, |groups, ticket, step| groups.sync(ticket, &self, client, step))
            .await
        {
            Ok(Answer { response: Response::Synced(response), .. }) => response,
            Ok(Answer { response: Response::Joined(_), .. }) => unreachable!("a ticket is answered in kind"),
            Err(error_code) => SyncGroupResponse { error_code, ..Default::default() },
        }
    }
}

impl Handle for HeartbeatRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> HeartbeatResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        let answered = broker.groups.call(broker, &self.group_id, |groups, step| groups.heartbeat(&self, client, step));
        answered.await.unwrap_or_else(|error_code| HeartbeatResponse { error_code, ..Default::default() })
    }
}

impl Handle for LeaveGroupRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> LeaveGroupResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        let answered = broker.groups.call(broker, &self.group_id, |groups, step| groups.leave(&self, client, step));
        answered.await.unwrap_or_else(|error_code| LeaveGroupResponse { error_code, ..Default::default() })
    }
}

impl Handle for ConsumerGroupHeartbeatRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> ConsumerGroupHeartbeatResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        let answered =
            broker.groups.call(broker, &self.group_id, |groups, step| groups.consumer_heartbeat(&self, client, step));
        answered.await.unwrap_or_else(|error_code| ConsumerGroupHeartbeatResponse { error_code, ..Default::default() })
    }
}
