//! What must not be overlooked in a plan, even among a thousand rows or beside JSON.

use kelpie_ops::rewind::{Caveat, Cut, Destination, Effect, Move, Plan, Uncounted};
use kelpie_ops::{Application, GroupKind};

use super::moves::{is_forward, moves, older};
use super::share;
use crate::{Advice, count, position, read_would, some_of};

/// More commands than this would bury the other notes.
const MAX_COMMANDS: usize = 4;

/// What the plan's moves leave out or risk.
pub fn about_moves(plan: &Plan, advice: &Advice) -> Vec<String> {
    let named = |holds: &dyn Fn(&Move) -> bool| {
        Some(some_of(moves(plan).filter(|(_, step)| holds(step)).map(|(it, _)| it))).filter(|names| !names.is_empty())
    };
    let with = |caveat| named(&|step| step.caveat == Some(caveat));
    let denied = moves(plan).filter(|(_, step)| step.is_read_denied()).map(|(partition, _)| partition);
    let position = position(plan.kind());
    let (reset, if_out_of_range) = match plan.kind() {
        GroupKind::Consumer => ("auto.offset.reset", "auto.offset.reset will decide"),
        GroupKind::Share => ("share.auto.offset.reset", "the group gets only what the log holds from there on"),
    };
    let notes = [
        (!plan.vanished.is_empty())
            .then(|| format!("Deleted since, and so left out: {}.", some_of(plan.vanished.keys()))),
        (!plan.replaced.is_empty()).then(|| {
            format!("Deleted and made again since, so another topic, and left out: {}.", some_of(plan.replaced.keys()))
        }),
        with(Caveat::MissedByBroker)
            .map(|names| format!("The broker missed the match in {names}, so it was found by reading the log.")),
        with(Caveat::NoCommit).map(|names| format!("There is no {position} to move by records in {names}.")),
        named(&|step| step.count.uncounted == Some(Uncounted::OverBudget)).map(|names| {
            format!(
                "Not every record was counted in {names}, so those rows are upper bounds; rewind --scan counts all."
            )
        }),
        moves(plan).find_map(|(partition, step)| match &step.count.uncounted {
            Some(Uncounted::Failed(cause)) => {
                Some(format!("The records in {partition} could not be counted: {cause}."))
            }
            _ => None,
        }),
        read_would(denied, "count records instead of offsets, check the destination, and allow the move"),
        with(Caveat::BeforeRetention).map(|names| {
            format!("Warning: the time is before retention in {names}; deleted records cannot be read again.")
        }),
        named(&|step| matches!(step.caveat, Some(Caveat::Deleted | Caveat::BeyondEnd)))
            .map(|names| format!("Warning: the saved offset is out of range in {names}; {if_out_of_range}.")),
        with(Caveat::FewerRecords).map(|names| format!("Warning: there are fewer records than that in {names}.")),
        with(Caveat::OpenTransaction)
            .filter(|_| plan.request.destination.is_relative())
            .map(|names| format!("Warning: there are fewer records than that before an open transaction in {names}.")),
        with(Caveat::FromLogStart).map(|names| {
            format!(
                "Warning: the group has no {position} within the log of {names}, so this counts from the log start."
            )
        }),
        named(&|step| step.effect() == Effect::Forgets)
            .filter(|_| !plan.is_undo())
            .map(|names| format!("Warning: the group loses its {position} in {names}; {reset} will decide.")),
        named(&is_forward)
            .map(|names| format!("Warning: the group moves forward in {names}, and never reads what it skips.")),
    ];
    notes.into_iter().flatten().chain(share::about_acknowledgements(plan)).chain(about_disorder(plan, advice)).collect()
}

fn about_disorder(plan: &Plan, advice: &Advice) -> Vec<String> {
    let disordered = || moves(plan).filter(|(_, step)| step.caveat == Some(Caveat::OutOfOrder));
    if disordered().next().is_none() {
        return vec![];
    }
    let at_least = if disordered().all(|(_, step)| step.count.is_exact()) { "" } else { "at least " };
    let warning = format!(
        "Warning: timestamps are out of order in {}, so the group rereads {at_least}{} older than the time. \
         replay --from gives only those from the time on.",
        some_of(disordered().map(|(partition, _)| partition)),
        count(disordered().filter_map(|(_, step)| older(step)).sum::<i64>(), "record"),
    );
    let commands = disordered().filter_map(|(partition, step)| {
        let Cut { offset, left_out } = step.count.disorder?.cut?;
        let options = ["--topic", &partition.to_string(), "--to-offset", &offset.to_string()];
        let left_out = count(left_out, "record");
        let command = advice.kelpie("rewind", &plan.request.group, &options);
        Some(format!("  To start after the older ones, and miss {left_out} stamped later: {command}"))
    });
    [warning].into_iter().chain(commands.take(MAX_COMMANDS)).collect()
}

/// What the program behind the group will make of the move.
pub fn about_application(plan: &Plan, has_members: bool) -> Vec<String> {
    let group = &plan.request.group;
    let rereads = moves(plan).any(|(_, step)| matches!(step.effect(), Effect::Rereads(1..)));
    let is_skip = matches!(plan.request.destination, Destination::Skip(_));
    let note = match &plan.application {
        _ if !plan.changes_anything() => None,
        None if plan.kind() == GroupKind::Share => {
            Some(format!("Share group {group} has been deleted, and this creates it again."))
        }
        None => Some(format!("Group {group} does not exist yet, and this creates it.")),
        Some(Application::Consumers) => (!has_members).then(|| {
            "The group's members have left. If a job still commits to it, that will overwrite this move.".to_owned()
        }),
        Some(Application::ShareConsumers(_)) => {
            Some("Where a share group moves, each record's count of deliveries starts again.".to_owned())
        }
        Some(Application::SelfAssigned) => Some(format!(
            "Warning: group {group} is committed to without joining, as by Flink and Spark. Such a job, if it is \
             running, will overwrite this move, and one that restarts from a checkpoint ignores it."
        )),
        Some(Application::Streams) if rereads => Some(
            "Warning: Kafka Streams keeps its state, so what it reads again is aggregated again. To start afresh, use \
             kafka-streams-application-reset.sh, and clear each instance's state.dir."
                .to_owned(),
        ),
        Some(Application::Streams) => is_skip.then(|| {
            "Kafka Streams can pass over bad records itself: see deserialization.exception.handler.".to_owned()
        }),
        Some(Application::ConnectSink(name)) => Some(format!(
            "This looks like Kafka Connect's sink {name}. Resume it or restart its tasks afterwards. A sink that \
             keeps its offsets in its destination ignores this move."
        )),
    };
    let internal = (!plan.internal.is_empty()).then(|| {
        format!("Internal to Kafka Streams, and so left out unless --topic names them: {}.", some_of(&plan.internal))
    });
    internal.into_iter().chain(note).collect()
}

/// How to make the members leave, where that is not plain.
pub fn about_stopping(plan: &Plan) -> Option<String> {
    match plan.application.as_ref()? {
        Application::ConnectSink(name) => {
            Some(format!("A paused connector stays in its group. Stop it with PUT /connectors/{name}/stop."))
        }
        Application::Streams => {
            Some("An instance of Kafka Streams may stay a member for a session timeout after it stops.".to_owned())
        }
        Application::Consumers | Application::SelfAssigned | Application::ShareConsumers(_) => None,
    }
}

/// A skip that passes no record has not freed its consumer, so it is no success.
pub fn ensure_something_to_skip(plan: &Plan) -> Result<(), String> {
    if !matches!(plan.request.destination, Destination::Skip(_)) || plan.changes_anything() {
        return Ok(());
    }
    let reason = match moves(plan).any(|(_, step)| step.caveat == Some(Caveat::OpenTransaction)) {
        true => "the group waits at an open transaction; kelpie why says whose".to_owned(),
        false => format!("none follows the group's {}", position(plan.kind())),
    };
    Err(format!("there is no record to skip in {}: {reason}", some_of(plan.moves.keys())))
}
