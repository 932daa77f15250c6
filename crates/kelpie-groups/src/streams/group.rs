//! A streams group's members: what they hold, how they stay, how they go, and whose offsets they may touch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use kelpie_coordinator::Deadlines;
use kelpie_settings::StreamsSettings;
use kelpie_wire::messages::streams_group_topology_description_update::TopologyDescription;
use kelpie_wire::{ErrorCode, Offset};

use super::member::Member;
use super::progress::Progress;
use super::tasks::{Duties, Duty, Role, Task};
use super::topics::{Layout, NotReady};
use super::topology::Topology;
use crate::consumer::{FIRST_EPOCH, Refusal, State};
use crate::context::{Context, millis};
use crate::owned::Text;
use crate::progress::{CommitScope, Timer};
use crate::records::StreamsGroupMetadataValue as Metadata;
use crate::roster::{Identity, Roster};

pub(crate) const NOT_A_STREAMS_GROUP: Refusal =
    Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, "There is no streams group with this id.");

static NO_DUTIES: Duties = Duties::new();

#[derive(Debug)]
pub(crate) struct StreamsGroup {
    /// Has the group's epoch.
    pub(super) metadata: Metadata,
    /// Missing only before the first member joins, or if the log has lost it.
    pub(super) topology: Option<Topology>,
    pub(super) members: Roster<Member>,
    pub(super) target_epoch: i32,
    pub(super) targets: BTreeMap<Text, Duties>,

    // The rest is not in the log.
    /// The members that have each task, or have yet to give it up.
    holders: BTreeMap<Task, Vec<(Text, Role)>>,
    pub(super) deadlines: Deadlines<Timer>,
    pub(super) checked: Option<Checked>,
    /// Until then, a group that was empty waits for more members.
    pub(super) delayed_until: Option<Instant>,
    /// The first member that asked for the application to stop. It is forgotten once all have gone.
    pub(super) shutdown_requested_by: Option<Text>,
    /// Changes whenever the answer to "which endpoint has which partitions" may have.
    pub(super) endpoints_epoch: i32,
    pub(super) description: Description,
}

/// What the topology came to against an image.
#[derive(Debug)]
pub(super) struct Checked {
    pub(super) image_end: Offset,
    pub(super) topics_hash: i64,
    pub(super) layout: Result<Layout, NotReady>,
}

/// What the coordinator has of the topology's processors (KIP-1331).
#[derive(Debug)]
pub(super) enum Description {
    /// With the time when a member was last asked for it.
    Wanted(Option<Instant>),
    Stored(TopologyDescription),
    /// It is too large, so there is no use in asking again.
    Refused,
}

/// The partitions that a commit may cover, by the tasks that read them.
pub(crate) struct TaskScope<'a>(CommitScope<'a, Duty>, Option<&'a Topology>);

impl TaskScope<'_> {
    pub(crate) fn check(&self, topic: &str, partition: i32) -> Result<(), ErrorCode> {
        self.0.check(|| {
            let subtopology = self.1?.readers.get(topic)?.clone();
            Some(Duty { role: Role::Active, task: Task { subtopology, partition } })
        })
    }
}

impl Context<'_> {
    pub(super) fn streams_settings(&self) -> StreamsSettings {
        self.settings.streams.of_group(self.image.group_configs(self.group_id))
    }
}

impl Default for StreamsGroup {
    fn default() -> Self {
        Self {
            metadata: Metadata { epoch: FIRST_EPOCH, ..Metadata::default() },
            topology: None,
            members: Roster::default(),
            target_epoch: FIRST_EPOCH,
            targets: BTreeMap::new(),
            holders: BTreeMap::new(),
            deadlines: Deadlines::default(),
            checked: None,
            delayed_until: None,
            shutdown_requested_by: None,
            endpoints_epoch: 0,
            description: Description::Wanted(None),
        }
    }
}

impl StreamsGroup {
    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether the topology had all of its topics when it was last checked.
    pub(super) fn is_ready(&self) -> bool {
        self.topology.as_ref().is_some_and(|topology| topology.epoch() == self.metadata.validated_topology_epoch)
    }

    /// The tasks, if the group is ready and a heartbeat has been heard since it was loaded.
    pub(super) fn layout(&self) -> Option<&Layout> {
        self.checked.as_ref()?.layout.as_ref().ok()
    }

    pub(crate) fn state_name(&self) -> &'static str {
        if self.is_empty() {
            State::Empty.name()
        } else if !self.is_ready() {
            "NotReady"
        } else if self.target_epoch != self.metadata.epoch {
            State::Assigning.name()
        } else if self.members.values().all(|member| member.progress.has_reached(self.target_epoch)) {
            State::Stable.name()
        } else {
            State::Reconciling.name()
        }
    }

    pub(super) fn target_of(&self, id: &Text) -> &Duties {
        self.targets.get(id).unwrap_or(&NO_DUTIES)
    }

    pub(crate) fn subscribed_topics(&self) -> BTreeSet<Text> {
        let topology = self.topology.iter().filter(|_| !self.is_empty());
        topology.flat_map(|topology| topology.readers.keys().cloned()).collect()
    }

    /// Derives what the log does not hold, and gives every member a whole session in which to find us.
    pub(crate) fn begin(&mut self, cx: &mut Context<'_>) {
        let session_end = cx.after(cx.streams_settings().session_timeout);
        for id in Vec::from_iter(self.members.keys().cloned()) {
            self.hold(&id);
            self.time_revocation(&id, cx);
            self.deadlines.set(Timer::Session(id), session_end);
        }
        // Members have an epoch from the last coordinator, which must not be taken for ours.
        self.endpoints_epoch = cx.random.i32(1 << 20..1 << 30);
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.next()
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<'_>) {
        while let Some((id, reason)) = self.deadlines.pop_due(cx.now.instant).map(Timer::expired) {
            self.remove(&id, reason, cx);
        }
    }

    /// Logged before the change that calls for it, so that no crash leaves the change without a new assignment.
    pub(super) fn raise_epoch(&mut self, cx: &mut Context<'_>) {
        self.metadata.epoch = self.metadata.epoch.max(0).checked_add(1).unwrap_or(FIRST_EPOCH);
        cx.log(self.epoch_entry(cx.group_id));
    }

    pub(super) fn remove(&mut self, id: &Text, reason: &str, cx: &mut Context<'_>) {
        tracing::info!(group = &**cx.group_id, member = id.as_str(), reason, "removed a member");
        self.raise_epoch(cx);
        Self::member_tombstones(cx.group_id, id).into_iter().for_each(|entry| cx.log(entry));
        self.forget(id);
        if self.is_empty() {
            self.target_epoch = self.metadata.epoch;
            cx.log(self.target_epoch_entry(cx.group_id));
            (self.delayed_until, self.shutdown_requested_by) = (None, None);
        }
    }

    pub(super) fn forget(&mut self, id: &Text) {
        self.release(id);
        if self.members.remove(id).is_some_and(|member| member.profile.user_endpoint.is_some()) {
            self.note_new_endpoints();
        }
        self.targets.remove(id);
        self.deadlines.cancel(&Timer::Session(id.clone()));
        self.deadlines.cancel(&Timer::Rebalance(id.clone()));
    }

    pub(super) fn note_new_endpoints(&mut self) {
        self.endpoints_epoch = self.endpoints_epoch.checked_add(1).unwrap_or(1);
    }

    /// Whether a member may be given a duty: it would be the task's only owner, and its only holder in that process.
    pub(super) fn is_free(&self, duty: &Duty, id: &Text) -> bool {
        let process = |id: &Text| &self.members[id].profile.process_id;
        let mut others = self.holders.get(&duty.task).into_iter().flatten().filter(|(holder, _)| holder != id);
        !others.any(|(holder, role)| [*role, duty.role] == [Role::Active; 2] || process(holder) == process(id))
    }

    /// Changes nothing if the record would be too large.
    pub(super) fn set_progress(&mut self, id: &Text, next: Progress, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let entry = Self::progress_entry(cx.group_id, id, &next);
        cx.check_size(entry.size())?;
        cx.log(entry);
        self.release(id);
        if let Some(member) = self.members.get_mut(id) {
            member.progress = next;
        }
        self.hold(id);
        self.time_revocation(id, cx);
        Ok(())
    }

    pub(super) fn hold(&mut self, id: &Text) {
        for Duty { role, task } in self.members[id].progress.owned() {
            self.holders.entry(task).or_default().push((id.clone(), role));
        }
    }

    fn release(&mut self, id: &Text) {
        for Duty { task, .. } in self.members.get(id).into_iter().flat_map(|member| member.progress.owned()) {
            let Some(holders) = self.holders.get_mut(&task) else { continue };
            holders.retain(|(holder, _)| holder != id);
            if holders.is_empty() {
                self.holders.remove(&task);
            }
        }
    }

    fn time_revocation(&mut self, id: &Text, cx: &Context<'_>) {
        let (Member { profile, progress, .. }, timer) = (&self.members[id], Timer::Rebalance(id.clone()));
        match progress.is_revoking() {
            true => self.deadlines.set(timer, cx.after(millis(profile.rebalance_timeout_ms))),
            false => self.deadlines.cancel(&timer),
        }
    }

    /// What `who` may commit offsets for. `version` is that of an OffsetCommit, and `None` in a transaction.
    pub(crate) fn commit_scope(
        &self,
        who: Identity<'_>,
        epoch: i32,
        version: Option<i16>,
    ) -> Result<TaskScope<'_>, ErrorCode> {
        let scope = match self.members.committer(who, epoch, version.is_none())? {
            None => CommitScope::ANY,
            Some(_) if version.is_some_and(|version| version < 9) => return Err(ErrorCode::UNSUPPORTED_VERSION),
            Some(member) => member.progress.commit_scope(epoch, ErrorCode::STALE_MEMBER_EPOCH)?,
        };
        Ok(TaskScope(scope, self.topology.as_ref()))
    }

    /// Anyone may read the offsets, but one who claims to be a member must be up to date.
    pub(crate) fn accept_fetch(&self, member_id: Option<&str>, epoch: i32) -> Result<(), ErrorCode> {
        match self.members.fetcher(member_id, epoch)? {
            Some(member) if member.progress.epoch != epoch => Err(ErrorCode::STALE_MEMBER_EPOCH),
            _ => Ok(()),
        }
    }
}
