//! What a plan of moves does, and how it is getting on.

use std::collections::BTreeSet;

use kelpie_ops::reassign::{Event, Move, Plan};

use crate::{count, size, some_of};

/// What stands out about one move, if anything.
pub fn remark(planned: &Move) -> String {
    if let Some(obstacle) = planned.obstacle() {
        return format!("cannot move: {obstacle}");
    }
    let remarks = [
        (planned.has_begun(), "under way"),
        (planned.under_way.is_some() && !planned.has_begun(), "redirects the move under way"),
        (planned.under_way.is_none() && planned.adding().next().is_none(), "only the order changes"),
        (planned.loses_a_rack, "ends in fewer racks"),
    ];
    Vec::from_iter(remarks.into_iter().filter(|it| it.0).map(|it| it.1)).join("; ")
}

/// What a plan costs and risks.
pub fn notes(plan: &Plan) -> Vec<String> {
    let mut notes = Vec::new();
    let (copies, bytes) = plan.copies();
    let pace = match plan.request.throttle {
        Some(rate) => format!("at up to {}/s for each broker", size(rate)),
        None => "and sets no throttle".to_owned(),
    };
    if copies > 0 {
        notes.push(format!("It copies {}, {} in all, {pace}.", count(copies, "replica"), size(bytes)));
    }
    let exposed = some_of(plan.moves.iter().filter(|it| it.1.loses_a_rack).map(|it| it.0));
    if !exposed.is_empty() {
        notes.push(format!("Warning: the replicas of {exposed} will be in fewer racks than now."));
    }
    let down = BTreeSet::from_iter(plan.moves.values().flat_map(|it| &it.stalled_by));
    if !down.is_empty() {
        let (stalled, down) =
            (plan.moves.iter().filter(|it| !it.1.stalled_by.is_empty()).map(|it| it.0), some_of(down));
        notes.push(format!(
            "Warning: {} cannot finish moving while broker {down} is down; if it will not return, drain it too.",
            some_of(stalled)
        ));
    }
    if !plan.throttles.of_moves.is_empty() {
        notes.push(format!("It removes the throttle of earlier moves from {}.", some_of(&plan.throttles.of_moves)));
    }
    notes
}

/// One line of a run's progress.
pub fn progress(event: &Event) -> String {
    match event {
        Event::Waiting { left, down } if down.is_empty() => format!("Waiting for {}.", count(*left, "move")),
        Event::Waiting { left, down } => {
            let left = count(*left, "move");
            format!("Waiting for {left}. Broker {} is down; if it will not return, drain it too.", some_of(down))
        }
        Event::Unthrottled => "Removed the throttle.".to_owned(),
        Event::ThrottleKept(partition) => format!("The throttle stays, because {partition} is moving."),
    }
}
