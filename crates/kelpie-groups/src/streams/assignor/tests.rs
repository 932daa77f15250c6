use std::collections::{BTreeMap, BTreeSet};

use super::{Seat, assign};
use crate::owned::Text;
use crate::streams::tasks::{Duties, Role, Task};
use crate::streams::topics::{Layout, Tasks};

#[derive(Debug, Clone, Default)]
struct Member {
    process: String,
    target: Duties,
    offsets: BTreeMap<Task, i64>,
}

fn members(processes: &[&str]) -> Vec<Member> {
    processes.iter().map(|&process| Member { process: process.into(), ..Member::default() }).collect()
}

fn layout(subtopologies: impl IntoIterator<Item = (i32, bool)>) -> Layout {
    let tasks = subtopologies.into_iter().map(|(count, are_stateful)| Tasks { count, are_stateful });
    (0..).map(|id: i32| Text::copy(&id.to_string())).zip(tasks).collect()
}

/// Gives how many active tasks were taken from members.
fn reassign(layout: &Layout, members: &mut [Member], standbys: usize) -> usize {
    let seats = members.iter().map(|it| Seat { process: &it.process, previous: &it.target, offsets: &it.offsets });
    let targets = assign(layout, &Vec::from_iter(seats), standbys);
    let taken = members.iter_mut().zip(targets).map(|(member, target)| {
        let previous = std::mem::replace(&mut member.target, target);
        previous.difference(&member.target).filter(|duty| duty.role == Role::Active).count()
    });
    taken.sum()
}

fn actives(member: &Member) -> Vec<&Task> {
    member.target.iter().filter(|duty| duty.role == Role::Active).map(|duty| &duty.task).collect()
}

#[test]
fn every_assignment_is_whole_even_and_moves_no_more_than_it_must() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let layout = layout(Vec::from_iter((0..random.usize(1..5)).map(|_| (random.i32(1..12), random.bool()))));
        let total: usize = layout.values().map(|tasks| tasks.count as usize).sum();
        let mut members = Vec::<Member>::new();
        for _ in 0..15 {
            members.retain(|_| random.u8(..6) > 0);
            for _ in 0..random.usize(usize::from(members.is_empty())..3) {
                let task = Task { subtopology: Text::copy("0"), partition: random.i32(-1..14) };
                let (process, offsets) = (random.u8(..4).to_string(), [(task, random.i64(..))].into());
                members.insert(random.usize(..=members.len()), Member { process, offsets, ..Member::default() });
            }
            let (standbys, share, spare) = (random.usize(..3), total / members.len(), total % members.len());
            let had = Vec::from_iter(members.iter().map(|member| actives(member).len()));
            let excess: usize = had.iter().map(|count| count.saturating_sub(share)).sum();
            let fewest_moves = excess - spare.min(had.iter().filter(|&&count| count > share).count());

            assert_eq!(reassign(&layout, &mut members, standbys), fewest_moves, "seed {seed}");
            assert!(members.iter().all(|it| (share..=share + 1).contains(&actives(it).len())), "seed {seed}");
            let processes = BTreeSet::from_iter(members.iter().map(|member| &member.process)).len();
            let mut holders = BTreeMap::<&Task, Vec<_>>::new();
            for member in &members {
                member
                    .target
                    .iter()
                    .for_each(|duty| holders.entry(&duty.task).or_default().push((duty.role, &member.process)));
            }
            assert_eq!(holders.len(), total, "seed {seed}");
            for (task, holders) in holders {
                let copies = if layout[&task.subtopology].are_stateful { processes.min(1 + standbys) } else { 1 };
                let active = holders.iter().filter(|(role, _)| *role == Role::Active).count();
                let distinct = BTreeSet::from_iter(holders.iter().map(|(_, process)| process)).len();
                assert_eq!((active, holders.len(), distinct), (1, copies, copies), "seed {seed}: {task:?}");
            }
        }
    }
}

#[test]
fn a_task_whose_owner_has_gone_goes_to_its_standby() {
    let (layout, mut members) = (layout([(3, true)]), members(&["a", "b", "c"]));
    reassign(&layout, &mut members, 1);
    let orphan = actives(&members.remove(0))[0].clone();
    let heir = members.iter().position(|member| member.target.contains(&orphan.in_role(Role::Standby))).unwrap();
    reassign(&layout, &mut members, 1);
    assert!(actives(&members[heir]).contains(&&orphan));
}

#[test]
fn after_a_restart_a_task_goes_to_the_member_with_most_of_its_state() {
    let (task, mut members) = (Task { subtopology: Text::copy("0"), partition: 0 }, members(&["a", "b", "c"]));
    members[1].offsets.insert(task.clone(), 10);
    members[2].offsets.insert(task.clone(), 20);
    reassign(&layout([(3, true)]), &mut members, 0);
    assert_eq!(actives(&members[2]), [&task]);
}

#[test]
fn few_tasks_are_spread_over_processes_before_threads() {
    let mut members = members(&["a", "a", "a", "b", "b", "b"]);
    reassign(&layout([(2, false)]), &mut members, 0);
    assert_eq!(Vec::from_iter(members.iter().filter(|it| !it.target.is_empty()).map(|it| &it.process)), ["a", "b"]);
}
