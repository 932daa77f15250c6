//! One member of a streams group, which is one stream thread.

use std::collections::BTreeMap;

use kelpie_wire::messages::streams_group_heartbeat::StreamsGroupHeartbeatRequest as Request;

use super::progress::Progress;
use super::tasks::Task;
use crate::Client;
use crate::owned::{Text, detached};
use crate::progress::JOINING;
pub(super) use crate::records::StreamsGroupMemberMetadataValue as Profile;
use crate::roster::Instance;

#[derive(Debug, Default)]
pub(super) struct Member {
    pub(super) profile: Profile,
    pub(super) progress: Progress,
    /// How much it has of each task's state. Like the next, this is not logged, and members report it again.
    pub(super) offsets: BTreeMap<Task, i64>,
    /// How much there is to have.
    pub(super) end_offsets: BTreeMap<Task, i64>,
}

impl Instance for Member {
    fn instance_id(&self) -> Option<&Text> {
        self.profile.instance_id.as_ref()
    }
}

impl Profile {
    /// What it is after a heartbeat, unless it is the same.
    pub(super) fn updated(&self, request: &Request, client: Client<'_>) -> Option<Self> {
        let text = |given: Option<&str>, known: Option<&Text>| given.map(Text::copy).or_else(|| known.cloned());
        let mut client_tags = request.client_tags.as_ref().unwrap_or(&self.client_tags).clone();
        client_tags.sort_by(|a, b| a.key.cmp(&b.key));
        // A member that joins without an endpoint has none, whatever it had.
        let known_endpoint = self.user_endpoint.as_ref().filter(|_| request.member_epoch != JOINING);
        let updated = Self {
            instance_id: text(request.instance_id.as_deref(), self.instance_id.as_ref()),
            rack_id: text(request.rack_id.as_deref(), self.rack_id.as_ref()),
            client_id: Text::copy(client.id),
            client_host: Text::copy(client.host),
            rebalance_timeout_ms: match request.rebalance_timeout_ms {
                -1 => self.rebalance_timeout_ms,
                given => given,
            },
            topology_epoch: request.topology.as_ref().map_or(self.topology_epoch, |topology| topology.epoch),
            process_id: request.process_id.as_deref().map_or_else(|| self.process_id.clone(), Text::copy),
            user_endpoint: request.user_endpoint.as_ref().or(known_endpoint).cloned(),
            client_tags,
        };
        (updated != *self).then(|| detached(updated))
    }

    /// As the log has it. Kafka writes the tags in any order.
    pub(super) fn loaded(mut self) -> Self {
        self.client_tags.sort_by(|a, b| a.key.cmp(&b.key));
        detached(self)
    }

    /// Whether an assignor could tell the two apart.
    pub(super) fn is_placed_like(&self, other: &Self) -> bool {
        self.process_id == other.process_id
            && self.topology_epoch == other.topology_epoch
            && self.rack_id == other.rack_id
            && self.client_tags == other.client_tags
    }
}
