//! The sticky task assignor.
//!
//! Members get the same number of active tasks, give or take one. Within that, a task stays where it was, or else goes
//! to a member that has a copy of its state. No process gets a task twice, so standbys need other processes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kelpie_host::threads::give_way_if_due;

use super::tasks::{Duties, Duty, Role, Task};
use super::topics::Layout;

pub(super) const NAME: &str = "sticky";

/// A member, as it comes to an assignment.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seat<'a> {
    pub(super) process: &'a str,
    /// Its last target.
    pub(super) previous: &'a Duties,
    /// How much it has of each task's state, as a sum of offsets in the changelogs.
    pub(super) offsets: &'a BTreeMap<Task, i64>,
}

/// Gives a target for each seat, in order.
pub(super) fn assign(layout: &Layout, seats: &[Seat<'_>], standby_replicas: usize) -> Vec<Duties> {
    if seats.is_empty() {
        return Vec::new();
    }
    let mut placements = placements(layout, seats);
    let mut loads = Loads::new(seats);
    place_actives(&mut placements, &mut loads);
    placements.retain(|placement| layout[&placement.task.subtopology].are_stateful);
    let copies = 1 + standby_replicas.min(loads.processes.len() - 1);
    place_standbys(&mut placements, copies, &mut loads);
    loads.targets
}

/// Where one task was, and where it is so far.
struct Placement {
    task: Task,
    /// The seat that had it active.
    owner: Option<usize>,
    /// The other seats that have its state, with the best copy first.
    warm: Vec<usize>,
    /// The processes that have been given it.
    processes: Vec<usize>,
}

/// In the order of their partitions, so that a member that must give up tasks keeps some of each subtopology.
fn placements(layout: &Layout, seats: &[Seat<'_>]) -> Vec<Placement> {
    let (mut owners, mut copies) = (BTreeMap::new(), BTreeMap::<&Task, Vec<_>>::new());
    for (index, seat) in seats.iter().enumerate() {
        for Duty { role, task } in seat.previous {
            match role {
                Role::Active => drop(owners.insert(task, index)),
                _ => copies.entry(task).or_default().push((Reverse((true, seat.offsets.get(task))), index)),
            }
        }
        for (task, offset) in seat.offsets {
            copies.entry(task).or_default().push((Reverse((false, Some(offset))), index));
        }
        give_way_if_due();
    }
    let tasks = layout
        .iter()
        .flat_map(|(id, tasks)| (0..tasks.count).map(|partition| Task { subtopology: id.clone(), partition }));
    let mut placements = Vec::from_iter(tasks.map(|task| {
        let mut copies = copies.remove(&task).unwrap_or_default();
        copies.sort_unstable();
        let (owner, warm) = (owners.get(&task).copied(), copies.into_iter().map(|(_, seat)| seat).collect());
        Placement { task, owner, warm, processes: Vec::new() }
    }));
    placements.sort_by_key(|placement| placement.task.partition);
    placements
}

fn place_actives(placements: &mut [Placement], loads: &mut Loads) {
    // Each seat gets `share` tasks, and `spare` of them get one more.
    let (share, mut spare) = (placements.len() / loads.targets.len(), placements.len() % loads.targets.len());
    let owner: fn(&Placement) -> &[usize] = |placement| placement.owner.as_slice();
    for preferred in [owner, |placement| &placement.warm] {
        for placement in placements.iter_mut().filter(|placement| placement.processes.is_empty()) {
            let has_room = |&seat: &usize| loads.of(seat) < share + usize::from(spare > 0);
            if let Some(seat) = preferred(placement).iter().copied().find(has_room) {
                spare -= usize::from(loads.of(seat) == share);
                loads.give(seat, placement, Role::Active);
            }
        }
    }
    // A subtopology at a time, so that each is spread over the members.
    placements.sort_by(|a, b| a.task.cmp(&b.task));
    for placement in placements.iter_mut().filter(|placement| placement.processes.is_empty()) {
        if let Some(seat) = loads.lightest_outside(&[]) {
            loads.give(seat, placement, Role::Active);
        }
    }
}

/// `copies` counts the active task too.
fn place_standbys(placements: &mut [Placement], copies: usize, loads: &mut Loads) {
    let total = loads.targets.iter().map(Duties::len).sum::<usize>() + placements.len() * (copies - 1);
    let share = total.div_ceil(loads.targets.len());
    for placement in &mut *placements {
        for seat in placement.owner.into_iter().chain(std::mem::take(&mut placement.warm)) {
            let is_wanted =
                placement.processes.len() < copies && !placement.processes.contains(&loads.process_of[seat]);
            if is_wanted && loads.of(seat) < share {
                loads.give(seat, placement, Role::Standby);
            }
        }
    }
    for placement in placements {
        while placement.processes.len() < copies
            && let Some(seat) = loads.lightest_outside(&placement.processes)
        {
            loads.give(seat, placement, Role::Standby);
        }
    }
}

/// The targets so far, kept so that the seat with the fewest tasks is found without a search.
struct Loads {
    targets: Vec<Duties>,
    process_of: Vec<usize>,
    processes: Vec<Process>,
    /// Each process after its [`Process::rank`].
    ranking: BTreeSet<((usize, usize), usize)>,
}

#[derive(Default)]
struct Process {
    /// Each of its seats, after the number of that seat's tasks.
    seats: BTreeSet<(usize, usize)>,
    tasks: usize,
}

impl Process {
    /// The tasks of its lightest seat, and then those of its average seat in thousandths.
    fn rank(&self) -> (usize, usize) {
        (self.seats.first().map_or(0, |&(tasks, _)| tasks), self.tasks * 1000 / self.seats.len())
    }
}

impl Loads {
    fn new(seats: &[Seat<'_>]) -> Self {
        let mut numbers = BTreeMap::new();
        let process_of = Vec::from_iter(seats.iter().map(|seat| {
            let next = numbers.len();
            *numbers.entry(seat.process).or_insert(next)
        }));
        let mut processes = Vec::from_iter(numbers.iter().map(|_| Process::default()));
        process_of.iter().enumerate().for_each(|(seat, &process)| _ = processes[process].seats.insert((0, seat)));
        let ranking = processes.iter().map(Process::rank).zip(0..).collect();
        Self { targets: vec![Duties::new(); seats.len()], process_of, processes, ranking }
    }

    fn of(&self, seat: usize) -> usize {
        self.targets[seat].len()
    }

    fn lightest_outside(&self, processes: &[usize]) -> Option<usize> {
        let &(_, process) = self.ranking.iter().find(|(_, process)| !processes.contains(process))?;
        self.processes[process].seats.first().map(|&(_, seat)| seat)
    }

    fn give(&mut self, seat: usize, placement: &mut Placement, role: Role) {
        let (number, tasks) = (self.process_of[seat], self.of(seat));
        let process = &mut self.processes[number];
        self.ranking.remove(&(process.rank(), number));
        process.seats.remove(&(tasks, seat));
        process.seats.insert((tasks + 1, seat));
        process.tasks += 1;
        self.ranking.insert((process.rank(), number));
        self.targets[seat].insert(placement.task.in_role(role));
        placement.processes.push(number);
        give_way_if_due();
    }
}

#[cfg(test)]
mod tests;
