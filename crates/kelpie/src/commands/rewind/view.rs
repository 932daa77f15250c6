//! A plan as a table, as notes beside it, and as JSON.

use kelpie_client::TopicPartition;
use kelpie_ops::rewind::{Caveat, Effect, Move, Plan};
use serde_json::{Value, json};

use crate::table::{Column, Table, cell};
use crate::terminal::{Tone, escape, words};

const COLUMNS: [Column; 5] = [
    Column::Left("TOPIC"),
    Column::Right("PARTITION"),
    Column::Right("FROM"),
    Column::Right("TO"),
    Column::Left("EFFECT"),
];

pub(super) fn table(plan: &Plan) -> Table {
    let mut table = Table::new(COLUMNS.into());
    for (partition, step) in &plan.moves {
        let name = [partition.topic.to_string(), partition.partition.to_string()];
        match step {
            Ok(step) => {
                let (from, to) = step.offsets();
                let tone = if is_forward(step) { Tone::Warning } else { Tone::Plain };
                let cells = name.into_iter().chain([cell(from), cell(to), effect(step)]);
                table.push_in(tone, cells, step.caveat.map_or("", remark));
            }
            Err(error) => table.push_in(Tone::Failure, name, &format!("failed: {error}")),
        }
    }
    table
}

fn effect(step: &Move) -> String {
    let records = |number| words::count(number, "record");
    match step.effect() {
        Effect::Stays => "stays".to_owned(),
        Effect::Rereads(number) => format!("reads {} again", records(number)),
        Effect::Skips(number) => format!("FORWARD, skips {}", records(number)),
        Effect::Starts => "gets its first commit".to_owned(),
        Effect::Forgets => "loses its commit".to_owned(),
    }
}

fn is_forward(step: &Move) -> bool {
    matches!(step.effect(), Effect::Skips(_))
}

fn remark(caveat: Caveat) -> &'static str {
    match caveat {
        Caveat::BeforeRetention => "the time is before retention",
        Caveat::NothingAfter => "nothing after the time, so the last stable offset",
        Caveat::OpenTransaction => "a transaction is open, so the last stable offset",
        Caveat::MissedByBroker => "found by reading the log",
        Caveat::Deleted => "retention has passed that offset",
        Caveat::BeyondEnd => "that offset is beyond the end of the log",
    }
}

/// What must not be overlooked, even among a thousand rows or beside JSON.
pub(super) fn notes(plan: &Plan) -> impl Iterator<Item = String> {
    let named = |holds: &dyn Fn(&Move) -> bool| {
        let rows = plan.moves.iter().filter(|(_, step)| step.as_ref().is_ok_and(holds));
        Some(words::some_of(rows.map(|(partition, _)| partition))).filter(|names| !names.is_empty())
    };
    let with = |caveat| named(&|step| step.caveat == Some(caveat));
    let notes = [
        (!plan.vanished.is_empty())
            .then(|| format!("Deleted since, and so left out: {}.", words::some_of(plan.vanished.keys()))),
        with(Caveat::MissedByBroker)
            .map(|names| format!("The broker missed the match in {names}, so it was found by reading the log.")),
        with(Caveat::BeforeRetention).map(|names| {
            format!("Warning: the time is before retention in {names}; deleted records cannot be read again.")
        }),
        with(Caveat::Deleted).or_else(|| with(Caveat::BeyondEnd)).map(|names| {
            format!("Warning: the saved offset is out of range in {names}; auto.offset.reset will decide.")
        }),
        named(&is_forward)
            .map(|names| format!("Warning: the group moves forward in {names}, and never reads what it skips.")),
    ];
    notes.into_iter().flatten()
}

pub(super) fn json(plan: &Plan, is_executed: bool) -> Value {
    let object = |(partition, step): (&TopicPartition, &Result<Move, kelpie_ops::Error>)| {
        let mut object = json!({ "group": &*plan.group, "topic": &*partition.topic, "partition": partition.partition });
        match step {
            Ok(step) => fields(step, is_executed).into_iter().for_each(|(name, value)| object[name] = value),
            Err(error) => object["error"] = escape(&error.to_string()).into(),
        }
        object
    };
    plan.moves.iter().map(object).collect()
}

fn fields(step: &Move, is_executed: bool) -> [(&'static str, Value); 7] {
    let (from, to) = step.offsets();
    let (reread, skipped) = match step.effect() {
        Effect::Rereads(number) => (number, 0),
        Effect::Skips(number) => (0, number),
        Effect::Stays | Effect::Starts | Effect::Forgets => (0, 0),
    };
    let flag = step.caveat.map(|caveat| match caveat {
        Caveat::BeforeRetention => "before_retention",
        Caveat::NothingAfter => "nothing_after",
        Caveat::OpenTransaction => "open_transaction",
        Caveat::MissedByBroker => "missed_by_broker",
        Caveat::Deleted => "passed_by_retention",
        Caveat::BeyondEnd => "beyond_end",
    });
    [
        ("from", from.map(|offset| offset.0).into()),
        ("to", to.map(|offset| offset.0).into()),
        ("reread", reread.into()),
        ("skipped", skipped.into()),
        ("forward", is_forward(step).into()),
        ("flag", flag.into()),
        ("executed", is_executed.into()),
    ]
}
