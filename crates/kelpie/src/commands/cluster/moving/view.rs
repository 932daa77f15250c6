//! A plan of moves, as tables or as JSON.

use kelpie_ops::reassign::{BrokerChange, Outcomes, Plan};
use kelpie_words::reassign::remark;
use serde_json::{Value, json};

use crate::commands::cluster::planning::{ids_cell, ids_json};
use crate::table::Column::{Left, Right};
use crate::table::{Table, cell};
use crate::terminal::{self, Tone, words};

pub(super) fn print(plan: &Plan) -> anyhow::Result<()> {
    let mut moves = Table::new(vec![Left("TOPIC"), Right("PARTITION"), Left("FROM"), Left("TO"), Right("BYTES")]);
    for (name, it) in &plan.moves {
        let size = cell(it.bytes.map(|bytes| words::size(bytes as u64)));
        let cells = [name.topic.to_string(), name.partition.to_string(), ids_cell(&it.from), ids_cell(&it.to), size];
        let tone = match it.obstacle() {
            Some(_) => Tone::Failure,
            None if it.loses_a_rack => Tone::Warning,
            None => Tone::Plain,
        };
        moves.push_in(tone, cells, &remark(it));
    }
    if !plan.moves.is_empty() {
        moves.print().and_then(|()| terminal::print("\n"))?;
    }
    let mut brokers = Table::new(vec![Right("BROKER"), Left("RACK"), Right("HOLDS"), Right("PREFERRED")]);
    let change = |[old, new]: [usize; 2]| if old == new { old.to_string() } else { format!("{old} -> {new}") };
    for (id, BrokerChange { rack, holds, prefers }) in &plan.brokers {
        brokers.push([id.to_string(), cell(rack.as_ref()), change(*holds), change(*prefers)], "");
    }
    brokers.print()
}

pub(super) fn json(plan: &Plan, outcomes: &Outcomes) -> Value {
    let moves = plan.moves.iter().map(|(name, it)| {
        json!({
            "topic": &*name.topic,
            "partition": name.partition,
            "from": ids_json(&it.from),
            "to": ids_json(&it.to),
            "bytes": it.bytes,
            "under_way": it.under_way.is_some(),
            "executed": matches!(outcomes.get(name), Some(Ok(()))),
            "error": outcomes.get(name).and_then(|outcome| outcome.as_ref().err()).map(ToString::to_string),
        })
    });
    let change = |[before, after]: [usize; 2]| json!({"before": before, "after": after});
    let brokers = plan.brokers.iter().map(|(id, it)| {
        json!({"id": id.0, "rack": it.rack.as_deref(), "holds": change(it.holds), "preferred": change(it.prefers)})
    });
    json!({"moves": Value::from_iter(moves), "brokers": Value::from_iter(brokers), "throttle": plan.request.throttle})
}
