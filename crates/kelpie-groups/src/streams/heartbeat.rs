//! StreamsGroupHeartbeat: joining, catching up and leaving.

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_settings::StreamsSettings;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::create_topics::NewTopic;
use kelpie_wire::messages::streams_group_describe::TaskOffset;
use kelpie_wire::messages::streams_group_heartbeat::{
    Status, StreamsGroupHeartbeatRequest as Request, StreamsGroupHeartbeatResponse as Response,
};

use super::group::StreamsGroup;
use super::member::{Member, Profile};
use super::progress::Progress;
use super::tasks::{Duties, Duty, Task, pack, unpack};
use super::topics::{NotReady, summary};
use super::topology::Topology;
use crate::Client;
use crate::consumer::Refusal;
use crate::context::Context;
use crate::owned::Text;
use crate::progress::{AWAY, JOINING, Timer};
use crate::roster::Identity;

/// A request that has passed every check, and has changed nothing yet.
#[derive(Debug)]
pub(crate) struct Admitted {
    id: Text,
    /// The static member that it takes over from.
    predecessor: Option<Text>,
    /// Set if the member is new or has changed.
    profile: Option<Profile>,
    /// Set if the group has none yet.
    topology: Option<Topology>,
    /// The tasks that it says that it has.
    reported: Option<Duties>,
}

impl StreamsGroup {
    pub(crate) fn admit(&self, request: &Request, client: Client<'_>, cx: &Context<'_>) -> Result<Admitted, Refusal> {
        let reported = match (&request.active_tasks, &request.standby_tasks, &request.warmup_tasks) {
            (Some(active), Some(standby), Some(warmup)) => Some(unpack([active, standby, warmup])),
            _ => None,
        };
        let (id, predecessor) = match request.member_epoch {
            JOINING => self.seat(identity(request), cx)?,
            epoch => (self.recognize(identity(request), epoch, reported.as_ref())?, None),
        };
        let topology = match (&self.topology, &request.topology) {
            (None, Some(given)) => Some(Topology::of_request(given)),
            (None, None) => return Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, "The group has no topology.")),
            (Some(known), Some(given)) if given.epoch >= known.epoch() && !known.is_same_as(given) => {
                let reason = "The group has another topology. To change it, stop the application and delete the group.";
                return Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
            }
            (Some(_), _) => None,
        };
        if let Some(topology) = &topology {
            cx.check_size(Self::topology_entry(cx.group_id, topology).size())?;
        }
        let profile = match self.members.get(predecessor.as_ref().unwrap_or(&id)) {
            Some(member) => member.profile.updated(request, client),
            None => Profile::default().updated(request, client),
        };
        if let Some(profile) = &profile {
            let first_progress = Self::progress_entry(cx.group_id, &id, &Progress::default());
            cx.check_size(Self::profile_entry(cx.group_id, &id, profile).size() + first_progress.size())?;
        }
        Ok(Admitted { id, predecessor, profile, topology, reported })
    }

    /// Finds room for one that joins. Gives its member id, and that of the static member that it takes over from.
    fn seat(&self, who: Identity<'_>, cx: &Context<'_>) -> Result<(Text, Option<Text>), Refusal> {
        let (id, is_member) = (Text::copy(who.member_id), self.members.contains_key(who.member_id));
        match self.members.holder_of(who.instance_id) {
            None if !is_member && self.members.len() >= cx.settings.streams.max_size => {
                Err(Refusal::new(ErrorCode::GROUP_MAX_SIZE_REACHED, "The group has group.streams.max.size members."))
            }
            None => Ok((id, None)),
            // It has missed the answer to its join, or was told that its epoch is wrong.
            Some((holder_id, holder)) if *holder_id == id && holder.progress.epoch != AWAY => Ok((id, None)),
            Some((_, holder)) if holder.progress.epoch != AWAY => {
                Err(Refusal::new(ErrorCode::UNRELEASED_INSTANCE_ID, "A live member has this instance id."))
            }
            Some((holder_id, _)) if is_member && *holder_id != id => {
                Err(Refusal::new(ErrorCode::FENCED_INSTANCE_ID, "The two ids belong to different members."))
            }
            Some((holder_id, _)) => Ok((id, Some(holder_id.clone()))),
        }
    }

    /// The member that a later heartbeat is from.
    fn recognize(&self, who: Identity<'_>, epoch: i32, reported: Option<&Duties>) -> Result<Text, Refusal> {
        let (id, Member { progress, .. }) = self.members.identify(who)?;
        if !progress.accepts(epoch, reported) {
            let reason = "The member's epoch is not the one that it was given. It must drop its tasks and join.";
            return Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, reason));
        }
        // A member may still have a task of a topic that has been made again with fewer partitions.
        let is_unheard_of = |duty: &Duty| {
            let Some(layout) = self.layout().filter(|_| progress.owned_since(duty).is_none()) else { return false };
            !layout.get(&duty.task.subtopology).is_some_and(|tasks| (0..tasks.count).contains(&duty.task.partition))
        };
        if reported.into_iter().flatten().any(is_unheard_of) {
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, "The member reports a task that the topology lacks."));
        }
        Ok(id.clone())
    }

    /// Takes in what a member has said, and moves it towards its target. Also gives the internal topics to create.
    pub(crate) fn heartbeat(
        &mut self,
        Admitted { id, predecessor, profile, topology, reported }: Admitted,
        request: &Request,
        version: i16,
        cx: &mut Context<'_>,
    ) -> Result<(Response, Vec<NewTopic>), Refusal> {
        let settings = cx.streams_settings();
        if let Some(topology) = topology {
            cx.log(Self::topology_entry(cx.group_id, &topology));
            self.topology = Some(topology);
        }
        if let Some(predecessor) = predecessor {
            self.hand_over(&predecessor, &id, cx)?;
        }
        if self.is_empty() {
            self.delayed_until = Some(cx.after(settings.initial_rebalance_delay));
        }
        self.check_topics(cx.image);
        let known = self.members.get(&id).map(|member| &member.profile);
        let is_new = known.is_none_or(|known| profile.as_ref().is_some_and(|profile| !profile.is_placed_like(known)));
        self.update_epoch(is_new, &settings, cx);
        if let Some(profile) = profile {
            self.set_profile(&id, profile, cx)?;
        }
        self.deadlines.set(Timer::Session(id.clone()), cx.after(settings.session_timeout));
        self.note_offsets(&id, request);
        if request.shutdown_application {
            self.shutdown_requested_by.get_or_insert_with(|| id.clone());
        }
        // A member can only wait in an epoch that tells it that it has joined.
        self.delayed_until = self.delayed_until.filter(|&until| until > cx.now.instant && self.target_epoch > JOINING);
        if self.delayed_until.is_none() {
            self.update_targets(&settings, cx)?;
        }
        let is_reassigned = self.reconcile(&id, reported.as_ref(), cx)?;

        let Member { profile, progress, .. } = &self.members[&id];
        let whole_millis = |time: Duration| time.as_millis().try_into().unwrap_or(i32::MAX);
        // The epoch of a member that joins may be that of an earlier group of this name.
        let known_endpoints = if request.member_epoch == JOINING { 0 } else { request.endpoint_information_epoch };
        let mut response = Response {
            member_id: id.share(),
            member_epoch: progress.epoch,
            heartbeat_interval_ms: whole_millis(settings.heartbeat_interval),
            task_offset_interval_ms: whole_millis(settings.task_offset_interval),
            acceptable_recovery_lag: settings.acceptable_recovery_lag,
            status: Some(self.statuses(profile, version, &settings)),
            endpoint_information_epoch: self.endpoints_epoch,
            partitions_by_user_endpoint: (known_endpoints != self.endpoints_epoch).then(|| self.endpoints(cx.image)),
            ..Response::default()
        };
        // A member that reports other tasks than it has may have missed an answer.
        let is_behind = reported.is_some_and(|reported| !reported.iter().eq(progress.assigned.keys()));
        if request.member_epoch == JOINING || is_reassigned || is_behind {
            let tasks = pack(progress.assigned.keys());
            response.active_tasks = Some(tasks.active_tasks);
            response.standby_tasks = Some(tasks.standby_tasks);
            response.warmup_tasks = Some(tasks.warmup_tasks);
        }
        let can_describe = version >= 1 && !self.is_stale(profile);
        response.topology_description_required = can_describe && self.description.ask(cx.now.instant);
        Ok((response, self.not_ready().map(|not_ready| not_ready.missing.clone()).unwrap_or_default()))
    }

    /// Gives all that a static member had to its successor. The others notice nothing.
    fn hand_over(&mut self, predecessor: &Text, id: &Text, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let Member { profile, progress, .. } = &self.members[predecessor];
        let successor = Member { profile: profile.clone(), progress: progress.inherited(), ..Member::default() };
        let (target, group_id) = (self.target_of(predecessor).clone(), cx.group_id);
        cx.log_together(Self::member_tombstones(group_id, predecessor).into_iter().chain([
            Self::profile_entry(group_id, id, &successor.profile),
            Self::target_entry(group_id, id, &target),
            Self::progress_entry(group_id, id, &successor.progress),
        ]))?;
        self.forget(predecessor);
        self.members.insert(id.clone(), successor);
        self.targets.insert(id.clone(), target);
        self.hold(id);
        Ok(())
    }

    fn set_profile(&mut self, id: &Text, profile: Profile, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let known = self.members.get(id);
        // Kafka cannot serve a member that has only one of its two records.
        let first_progress = known.is_none().then(|| Self::progress_entry(cx.group_id, id, &Progress::default()));
        cx.log_together([Self::profile_entry(cx.group_id, id, &profile)].into_iter().chain(first_progress))?;
        if known.and_then(|member| member.profile.user_endpoint.as_ref()) != profile.user_endpoint.as_ref() {
            self.note_new_endpoints();
        }
        self.change_member(id, |member| member.profile = profile);
        Ok(())
    }

    /// Keeps what a member says of its copies of state, for the subtopologies that exist.
    fn note_offsets(&mut self, id: &Text, request: &Request) {
        let (Some(topology), Some(member)) = (&self.topology, self.members.get_mut(id)) else { return };
        let by_task = |offsets: &[TaskOffset]| {
            BTreeMap::from_iter(offsets.iter().filter_map(|TaskOffset { subtopology_id, partition, offset }| {
                let subtopology = topology.subtopology(subtopology_id)?.0.clone();
                Some((Task { subtopology, partition: *partition }, *offset))
            }))
        };
        if let Some(offsets) = &request.task_offsets {
            member.offsets = by_task(offsets);
        }
        if let Some(offsets) = &request.task_end_offsets {
            member.end_offsets = by_task(offsets);
        }
    }

    /// Tells whether the member's tasks have changed.
    fn reconcile(&mut self, id: &Text, reported: Option<&Duties>, cx: &mut Context<'_>) -> Result<bool, Refusal> {
        let Member { profile, progress, .. } = &self.members[id];
        let target = (self.target_epoch, self.target_of(id));
        let Some(next) = progress.advance(target, reported, |duty| self.is_free(duty, id)) else { return Ok(false) };
        let is_reassigned = !next.assigned.keys().eq(progress.assigned.keys());
        if is_reassigned && profile.user_endpoint.is_some() {
            self.note_new_endpoints();
        }
        self.set_progress(id, next, cx)?;
        Ok(is_reassigned)
    }

    fn not_ready(&self) -> Option<&NotReady> {
        self.checked.as_ref()?.layout.as_ref().err()
    }

    fn is_stale(&self, profile: &Profile) -> bool {
        self.topology.as_ref().is_some_and(|topology| profile.topology_epoch < topology.epoch())
    }

    fn statuses(&self, profile: &Profile, version: i16, settings: &StreamsSettings) -> Vec<Status> {
        let mut statuses = Vec::new();
        if self.is_stale(profile) {
            let detail =
                format!("The member's topology has epoch {}, and the group's is later.", profile.topology_epoch);
            statuses.push(Status::new(Status::STALE_TOPOLOGY, detail));
        }
        if self.delayed_until.is_some() {
            let detail = "The group waits for more members, for streams.initial.rebalance.delay.ms.";
            statuses.push(Status::new(Status::ASSIGNMENT_DELAYED, detail));
        }
        statuses.extend(self.not_ready().map(|not_ready| not_ready.status.clone()));
        if let Some(id) = &self.shutdown_requested_by {
            let detail =
                format!("Member {:.100} has failed, and asked for the whole application to stop.", id.as_str());
            statuses.push(Status::new(Status::SHUTDOWN_APPLICATION, detail));
        }
        let lacks = |tag: &&str| profile.client_tags.binary_search_by(|given| (*given.key).cmp(tag)).is_err();
        let lacking = Vec::from_iter(settings.rack_aware_tags.iter().map(String::as_str).filter(lacks));
        if version >= 1 && !lacking.is_empty() {
            let detail = format!("The member has no client.tag for {}.", summary(lacking.into_iter()));
            statuses.push(Status::new(Status::MISSING_CLIENT_TAGS, detail));
        }
        statuses
    }

    pub(crate) fn leave(&mut self, request: &Request, cx: &mut Context<'_>) -> Result<Response, Refusal> {
        let (id, member) = self.members.identify(identity(request))?;
        let id = id.clone();
        if request.shutdown_application {
            self.shutdown_requested_by.get_or_insert_with(|| id.clone());
        }
        match request.member_epoch {
            AWAY => self.set_progress(&id, member.progress.away(), cx)?,
            _ => self.remove(&id, "it left", cx),
        }
        let (member_id, member_epoch) = (id.share(), request.member_epoch);
        Ok(Response { member_id, member_epoch, status: Some(Vec::new()), ..Response::default() })
    }
}

fn identity(request: &Request) -> Identity<'_> {
    Identity { member_id: &request.member_id, instance_id: request.instance_id.as_deref() }
}
