//! Reconciliation: how one member gets from the tasks that it has to those of its target.

use super::tasks::{Duties, Duty, ROLES, Role, Task, pack};
use crate::owned::Text;
use crate::progress::{Stage, still_has};
use crate::records::{HeldTasks, StreamsGroupCurrentMemberAssignmentValue as ProgressValue};

type Held = crate::progress::Held<Duty>;

pub(super) type Progress = crate::progress::Progress<Duty>;

/// A streams group's records number the stages from here.
const FIRST_STAGE: i8 = 1;

impl Progress {
    /// The next step towards `target`, if one can be taken. `reported` is what the member says that it has, if it
    /// says, and `is_free` tells whether no other member is in the way of a duty.
    ///
    /// A task that only changes its role is never taken away in between, so that the member keeps its state open.
    pub(super) fn advance(
        &self,
        (target_epoch, target): (i32, &Duties),
        reported: Option<&Duties>,
        is_free: impl Fn(&Duty) -> bool,
    ) -> Option<Self> {
        if self.has_reached(target_epoch) || still_has(&self.revoking, reported) {
            return None;
        }
        let wanted_form = |task: &Task| ROLES.into_iter().find_map(|role| target.get(&task.in_role(role)));
        let stays =
            |held: &Duty| target.contains(held) || held.role != Role::Active && wanted_form(&held.task).is_some();
        let (mut assigned, revoking): (Held, Held) =
            self.assigned.clone().into_iter().partition(|(held, _)| stays(held));
        let previous_epoch = self.epoch;
        if still_has(&revoking, reported) {
            let demoted = revoking.keys().filter_map(|held| wanted_form(&held.task)).filter(|wanted| is_free(wanted));
            assigned.extend(demoted.map(|wanted| (wanted.clone(), 0)));
            return Some(Self { epoch: self.epoch, previous_epoch, stage: Stage::Revoking, assigned, revoking });
        }
        let mut stage = Stage::Settled;
        for wanted in target {
            if assigned.contains_key(wanted) {
            } else if is_free(wanted) {
                ROLES.into_iter().for_each(|role| _ = assigned.remove(&wanted.task.in_role(role)));
                // Only an active task commits, so only its epoch is kept.
                assigned.insert(wanted.clone(), if wanted.role == Role::Active { target_epoch } else { 0 });
            } else {
                stage = Stage::Awaiting;
            }
        }
        Some(Self { epoch: target_epoch, previous_epoch, stage, assigned, revoking: Held::new() })
            .filter(|next| next != self)
    }
}

impl From<&Progress> for ProgressValue {
    fn from(progress: &Progress) -> Self {
        let [active_tasks, standby_tasks, warmup_tasks] = lists(&progress.assigned);
        let [active_tasks_pending_revocation, standby_tasks_pending_revocation, warmup_tasks_pending_revocation] =
            lists(&progress.revoking);
        Self {
            member_epoch: progress.epoch,
            previous_member_epoch: progress.previous_epoch,
            state: FIRST_STAGE + progress.stage as i8,
            active_tasks,
            standby_tasks,
            warmup_tasks,
            active_tasks_pending_revocation,
            standby_tasks_pending_revocation,
            warmup_tasks_pending_revocation,
        }
    }
}

/// One for each of [`ROLES`].
fn lists(held: &Held) -> [Vec<HeldTasks>; 3] {
    // The active tasks come first, and the epochs run out with them.
    let mut epochs = held.iter().filter(|(duty, _)| duty.role == Role::Active).map(|(_, &epoch)| epoch);
    let packed = pack(held.keys());
    [packed.active_tasks, packed.standby_tasks, packed.warmup_tasks].map(|list| {
        Vec::from_iter(list.into_iter().map(|ids| HeldTasks {
            subtopology_id: Text::copy(&ids.subtopology_id),
            assignment_epochs: Some(epochs.by_ref().take(ids.partitions.len()).collect()),
            partitions: ids.partitions,
        }))
    })
}

impl From<ProgressValue> for Progress {
    fn from(value: ProgressValue) -> Self {
        let gather = |lists: [&Vec<HeldTasks>; 3]| {
            let mut held = Held::new();
            for (role, tasks) in
                ROLES.into_iter().zip(lists).flat_map(|(role, list)| list.iter().map(move |it| (role, it)))
            {
                // Records from before KIP-1251 have no epochs of their own.
                let usual = if role == Role::Active { value.member_epoch.max(0) } else { 0 };
                let epochs = tasks.assignment_epochs.iter().flatten().copied().chain(std::iter::repeat(usual));
                let duties =
                    Task::each(tasks.subtopology_id.clone(), &tasks.partitions).map(|task| Duty { role, task });
                held.extend(duties.zip(epochs));
            }
            held
        };
        Self {
            epoch: value.member_epoch,
            previous_epoch: value.previous_member_epoch,
            stage: Stage::of_number(value.state.wrapping_sub(FIRST_STAGE)),
            assigned: gather([&value.active_tasks, &value.standby_tasks, &value.warmup_tasks]),
            revoking: gather([
                &value.active_tasks_pending_revocation,
                &value.standby_tasks_pending_revocation,
                &value.warmup_tasks_pending_revocation,
            ]),
        }
    }
}
