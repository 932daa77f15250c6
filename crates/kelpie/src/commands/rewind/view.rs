//! A plan as a table, and as JSON.

use kelpie_client::TopicPartition;
use kelpie_ops::GroupKind;
use kelpie_ops::rewind::{Caveat, Effect, Move, Obstacle, Plan};
use kelpie_words::rewind::{effect, is_forward, older, remarks};
use serde_json::{Value, json};

use crate::table::{Column, Table, cell};
use crate::terminal::{Tone, escape};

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
                let cells = name.into_iter().chain([cell(from), cell(to), effect(step, plan.kind())]);
                table.push_in(tone, cells, &remarks(step, plan.kind()));
            }
            Err(error) => table.push_in(Tone::Failure, name, &format!("failed: {error}")),
        }
    }
    table
}

pub(super) fn json(plan: &Plan, is_executed: bool) -> Value {
    let object = |(partition, step): (&TopicPartition, &Result<Move, Obstacle>)| {
        let mut object =
            json!({ "group": &*plan.request.group, "topic": &*partition.topic, "partition": partition.partition });
        if plan.kind() == GroupKind::Share {
            object["type"] = GroupKind::Share.name().into();
        }
        match step {
            Ok(step) => fields(step, is_executed).into_iter().for_each(|(name, value)| object[name] = value),
            Err(error) => object["error"] = escape(&error.to_string()).into(),
        }
        object
    };
    plan.moves.iter().map(object).collect()
}

fn fields(step: &Move, is_executed: bool) -> [(&'static str, Value); 9] {
    let (from, to) = step.offsets();
    let skipped = if let Effect::Skips(number) = step.effect() { number } else { 0 };
    let flag = step.caveat.map(|caveat| match caveat {
        Caveat::BeforeRetention => "before_retention",
        Caveat::NothingAfter => "nothing_after",
        Caveat::OpenTransaction => "open_transaction",
        Caveat::MissedByBroker => "missed_by_broker",
        Caveat::OutOfOrder => "out_of_order",
        Caveat::FewerRecords => "fewer_records",
        Caveat::FromLogStart => "from_log_start",
        Caveat::NoCommit => "no_commit",
        Caveat::ReadDenied => "read_denied",
        Caveat::Deleted => "passed_by_retention",
        Caveat::BeyondEnd => "beyond_end",
    });
    [
        ("from", from.map(|offset| offset.0).into()),
        ("to", to.map(|offset| offset.0).into()),
        ("reread", step.rereads().into()),
        ("skipped", skipped.into()),
        ("older", older(step).unwrap_or(0).into()),
        ("exact", step.count.is_exact().into()),
        ("forward", is_forward(step).into()),
        ("flag", flag.into()),
        ("executed", is_executed.into()),
    ]
}
