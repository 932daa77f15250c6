//! The requests about streams groups.

use kelpie_coordinator::Step;
use kelpie_metadata::Image;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::create_topics::NewTopic;
use kelpie_wire::messages::streams_group_describe::DescribedGroup;
use kelpie_wire::messages::streams_group_heartbeat::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
use kelpie_wire::messages::streams_group_topology_description_update::{
    StreamsGroupTopologyDescriptionUpdateRequest as UpdateRequest,
    StreamsGroupTopologyDescriptionUpdateResponse as UpdateResponse,
};

use super::require_id;
use crate::consumer::Refusal;
use crate::group::{Group, Protocol};
use crate::streams::{NOT_A_STREAMS_GROUP, check_heartbeat};
use crate::{Answer, Client, Groups};

impl Groups {
    /// StreamsGroupHeartbeat. Also gives the group's internal topics that are missing, for the host to create.
    pub fn streams_heartbeat(
        &mut self,
        request: &StreamsGroupHeartbeatRequest,
        client: Client<'_>,
        step: &mut Step<'_, Answer>,
    ) -> (StreamsGroupHeartbeatResponse, Vec<NewTopic>) {
        let outcome = check_heartbeat(request).and_then(|()| {
            self.visit_or_create(&request.group_id, step, |group, cx| group.streams_heartbeat(request, client, cx))
        });
        outcome.unwrap_or_else(|Refusal { code, reason }| {
            let (error_code, error_message, status) = (code, reason, Some(Vec::new()));
            (StreamsGroupHeartbeatResponse { error_code, error_message, status, ..Default::default() }, Vec::new())
        })
    }

    /// One group of a StreamsGroupDescribe. The authorized operations are left unset.
    pub fn describe_streams(&self, group_id: &str, wants_description: bool, image: &Image) -> DescribedGroup {
        if let Some(Group { protocol: Protocol::Streams(group), .. }) = self.groups.get(group_id) {
            return group.describe(group_id.into(), wants_description, image);
        }
        let Refusal { code, reason } = require_id(group_id).map_or_else(Refusal::from, |()| NOT_A_STREAMS_GROUP);
        DescribedGroup { error_code: code, error_message: reason, group_id: group_id.into(), ..Default::default() }
    }

    /// StreamsGroupTopologyDescriptionUpdate.
    pub fn update_topology_description(&mut self, request: &UpdateRequest) -> UpdateResponse {
        let outcome = match self.groups.get_mut(&*request.group_id) {
            _ if request.group_id.is_empty() || request.member_id.is_empty() => {
                Err(Refusal::new(ErrorCode::INVALID_REQUEST, "The group id or the member id is empty."))
            }
            Some(Group { protocol: Protocol::Streams(group), .. }) => group.set_description(request),
            _ => Err(NOT_A_STREAMS_GROUP),
        };
        let Refusal { code, reason } = outcome.err().unwrap_or_else(|| ErrorCode::NONE.into());
        UpdateResponse { error_code: code, error_message: reason, ..Default::default() }
    }
}
