//! ShareGroupHeartbeat: joining, changing a subscription, taking a new assignment and leaving.

use std::time::Duration;

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::consumer_group_heartbeat::{Assignment, TopicPartitions};
use kelpie_wire::messages::share_group_heartbeat::{
    ShareGroupHeartbeatRequest as Request, ShareGroupHeartbeatResponse as Response,
};

use super::group::ShareGroup;
use super::state_partitions::StateChange;
use crate::Client;
use crate::assignor::by_topic;
use crate::consumer::Refusal;
use crate::context::Context;
use crate::names::Names;
use crate::owned::Text;
use crate::records::ShareGroupMemberMetadataValue as Profile;

/// The epoch in a member's first heartbeat, and in the first after it was fenced.
pub(crate) const JOINING: i32 = 0;
/// The epoch in its last.
const LEAVING: i32 = -1;
/// How soon members ask again while partitions are being initialized, which seldom takes longer.
const INITIALIZING_INTERVAL: Duration = Duration::from_millis(200);

/// Refuses a heartbeat that would be wrong for any group.
pub(crate) fn check_heartbeat(request: &Request) -> Result<(), Refusal> {
    let is_blank = |text: &str| text.trim().is_empty();
    let has_no_topics = request.subscribed_topic_names.as_ref().is_none_or(Vec::is_empty);
    let faults = [
        (is_blank(&request.member_id), "The member id is empty."),
        (is_blank(&request.group_id), "The group id is empty."),
        (request.rack_id.as_deref().is_some_and(is_blank), "The rack id is empty."),
        (request.member_epoch == JOINING && has_no_topics, "A member that joins must give topic names."),
        (request.member_epoch < LEAVING, "The member epoch is below -1."),
    ];
    let fault = faults.into_iter().find(|&(applies, _)| applies);
    fault.map_or(Ok(()), |(_, reason)| Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason)))
}

impl ShareGroup {
    /// Also gives the partitions that the host is now to initialize, if there are any.
    pub(crate) fn heartbeat(
        &mut self,
        request: &Request,
        client: Client<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(Response, Option<StateChange>), Refusal> {
        let id = self.admit(request, cx)?;
        let mut response = Response { member_id: Some(id.share()), member_epoch: LEAVING, ..Response::default() };
        if request.member_epoch == LEAVING {
            self.remove(&id, "it left", cx);
            return Ok((response, None));
        }
        let settings = cx.share_settings();
        self.note_added_to_subscriptions(cx);
        self.update_profile(&id, request, client, cx)?;
        self.sessions.set(id.clone(), cx.after(settings.session_timeout));
        self.update_targets(cx)?;
        self.take_target(&id, cx);

        let member = &self.members[&id];
        response.member_epoch = member.epoch;
        // A member names its topics when it may have missed an answer.
        response.assignment =
            (member.epoch != request.member_epoch || request.subscribed_topic_names.is_some()).then(|| {
                let topics = by_topic(member.assigned.iter().copied());
                let topics = topics.map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
                Assignment { topic_partitions: topics.collect() }
            });
        let interval = match self.state.initializing.is_empty() {
            true => settings.heartbeat_interval,
            false => settings.heartbeat_interval.min(INITIALIZING_INTERVAL),
        };
        response.heartbeat_interval_ms = interval.as_millis().try_into().unwrap_or(i32::MAX);
        Ok((response, self.begin_initializing(cx)))
    }

    fn admit(&self, request: &Request, cx: &Context<'_>) -> Result<Text, Refusal> {
        match (self.members.get_key_value(&*request.member_id), request.member_epoch) {
            (None, JOINING) if self.members.len() >= cx.settings.share.max_size => {
                Err(Refusal::new(ErrorCode::GROUP_MAX_SIZE_REACHED, "The group has group.share.max.size members."))
            }
            (None, JOINING) => Ok(Text::copy(&request.member_id)),
            (None, _) => Err(ErrorCode::UNKNOWN_MEMBER_ID.into()),
            (Some((id, member)), epoch) if [JOINING, LEAVING, member.epoch, member.previous_epoch].contains(&epoch) => {
                Ok(id.clone())
            }
            (Some(_), _) => {
                let reason = "The member's epoch is not the one that it was given. It must join again.";
                Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, reason))
            }
        }
    }

    fn update_profile(
        &mut self,
        id: &Text,
        request: &Request,
        client: Client<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let known = self.members.get(id).map(|member| &member.profile);
        let known_names = known.map(|known| &known.subscribed_topic_names);
        let names = request.subscribed_topic_names.as_deref().map(Names::copy);
        let profile = Profile {
            rack_id: request.rack_id.as_deref().map(Text::copy).or_else(|| known?.rack_id.clone()),
            client_id: Text::copy(client.id),
            client_host: Text::copy(client.host),
            subscribed_topic_names: names.or_else(|| known_names.cloned()).unwrap_or_default(),
        };
        if known == Some(&profile) {
            return Ok(());
        }
        let entry = Self::profile_entry(cx.group_id, id, &profile);
        cx.check_size(entry.size())?;
        if known_names != Some(&profile.subscribed_topic_names) {
            self.raise_epoch(cx);
        }
        cx.log(entry);
        self.members.entry(id.clone()).or_default().profile = profile;
        Ok(())
    }

    fn take_target(&mut self, id: &Text, cx: &mut Context<'_>) {
        if let Some(member) = self.members.get_mut(id).filter(|member| member.epoch != self.target_epoch) {
            member.previous_epoch = std::mem::replace(&mut member.epoch, self.target_epoch);
            member.assigned = self.targets.get(id).cloned().unwrap_or_default();
            cx.log(Self::progress_entry(cx.group_id, id, member));
        }
    }
}
