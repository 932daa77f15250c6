//! The move in one partition.

use kelpie_client::TopicPartition;
use kelpie_ops::GroupKind;
use kelpie_ops::rewind::{Caveat, Effect, Move, Plan};

use crate::{count, position};

/// Each partition that could be planned.
pub(super) fn moves(plan: &Plan) -> impl Iterator<Item = (&TopicPartition, &Move)> {
    plan.moves.iter().filter_map(|(partition, step)| Some((partition, step.as_ref().ok()?)))
}

/// What a move does to the group.
pub fn effect(step: &Move, kind: GroupKind) -> String {
    let at_most = if step.count.is_exact() { "" } else { "at most " };
    let records = |number| format!("{at_most}{}", count(number, "record"));
    let effect = match step.effect() {
        Effect::Stays => "stays".to_owned(),
        Effect::Rereads(number) => return format!("reads {} again", records(number)),
        Effect::Skips(number) => format!("FORWARD, skips {}", records(number)),
        Effect::SkipsNothing => "misses no record".to_owned(),
        Effect::Starts => format!("gets its first {}", position(kind)),
        Effect::Forgets => format!("loses its {}", position(kind)),
    };
    match step.rereads() {
        0 => effect,
        number => format!("{effect}, and reads {} again", records(number)),
    }
}

/// Whether the group will never read some records.
pub fn is_forward(step: &Move) -> bool {
    matches!(step.effect(), Effect::Skips(_))
}

/// How many of the records that are read again were seen to be older than the time.
pub fn older(step: &Move) -> Option<i64> {
    step.count.disorder.map(|disorder| disorder.older)
}

/// What else there is to know about a move. It is empty if there is nothing.
pub fn remarks(step: &Move, kind: GroupKind) -> String {
    let at_least = if step.count.is_exact() { "" } else { "at least " };
    let older = older(step).map(|older| format!("{at_least}{older} of them older than the time"));
    step.caveat.map(|caveat| remark(caveat, kind)).into_iter().chain(older.as_deref()).collect::<Vec<_>>().join("; ")
}

fn remark(caveat: Caveat, kind: GroupKind) -> &'static str {
    match caveat {
        Caveat::BeforeRetention => "the time is before retention",
        Caveat::NothingAfter if kind == GroupKind::Share => "nothing after the time, so the end of what it may read",
        Caveat::NothingAfter => "nothing after the time, so the last stable offset",
        Caveat::OpenTransaction => "a transaction is open, so the last stable offset",
        Caveat::MissedByBroker => "found by reading the log",
        Caveat::OutOfOrder => "timestamps are out of order",
        Caveat::FewerRecords => "there are no more records",
        Caveat::FromLogStart => "counted from the log start",
        Caveat::NoCommit if kind == GroupKind::Share => "there is no start offset to move",
        Caveat::NoCommit => "there is no commit to move",
        Caveat::ReadDenied => "unchecked without the right to Read",
        Caveat::Deleted => "retention has passed that offset",
        Caveat::BeyondEnd => "that offset is beyond the end of the log",
    }
}
