//! Tasks, and the roles in which members hold them.

use std::collections::BTreeSet;

use kelpie_wire::messages::streams_group_describe::{Assignment, TaskIds};

use crate::owned::Text;

/// A subtopology's work on one partition of each of its inputs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Task {
    pub(super) subtopology: Text,
    pub(super) partition: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The member processes the task's records.
    Active,
    /// It keeps a copy of the task's state.
    Standby,
    /// It builds such a copy, to take the task over. Only another broker's records and members' reports have this role.
    Warmup,
}

/// In the order in which messages and records list them.
pub(super) const ROLES: [Role; 3] = [Role::Active, Role::Standby, Role::Warmup];

/// A task in a role.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Duty {
    pub(super) role: Role,
    pub(super) task: Task,
}

pub(super) type Duties = BTreeSet<Duty>;

impl Task {
    pub(super) fn in_role(&self, role: Role) -> Duty {
        Duty { role, task: self.clone() }
    }

    pub(super) fn each(subtopology: Text, partitions: &[i32]) -> impl Iterator<Item = Self> {
        partitions.iter().map(move |&partition| Self { subtopology: subtopology.clone(), partition })
    }
}

/// Spells out a list of tasks for each of [`ROLES`].
pub(super) fn unpack(lists: [&[TaskIds]; 3]) -> Duties {
    let duties = ROLES.into_iter().zip(lists).flat_map(|(role, list)| {
        let tasks = list.iter().flat_map(|ids| Task::each(Text::copy(&ids.subtopology_id), &ids.partitions));
        tasks.map(move |task| Duty { role, task })
    });
    duties.collect()
}

/// Lists duties, which must come in order, by role and subtopology.
pub(super) fn pack<'a>(duties: impl IntoIterator<Item = &'a Duty>) -> Assignment {
    let mut lists: [Vec<TaskIds>; 3] = Default::default();
    for Duty { role, task } in duties {
        let list = &mut lists[*role as usize];
        match list.last_mut() {
            Some(last) if last.subtopology_id == *task.subtopology => last.partitions.push(task.partition),
            _ => list.push(TaskIds { subtopology_id: task.subtopology.share(), partitions: vec![task.partition] }),
        }
    }
    let [active_tasks, standby_tasks, warmup_tasks] = lists;
    Assignment { active_tasks, standby_tasks, warmup_tasks }
}
