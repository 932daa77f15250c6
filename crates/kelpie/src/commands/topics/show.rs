//! Topics as tables and as JSON.

use std::collections::BTreeMap;

use kelpie_client::{ByName, Config, Partition, Topic};
use kelpie_ops::topics::Description;
use kelpie_wire::{NodeId, Str};
use serde_json::{Map, Value, json};

use crate::table::{Column, Table};
use crate::terminal::{self, Tone};

pub(super) fn list(topics: &ByName<Topic>, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        return print_json(topics, |topic| {
            let partitions = topic.partitions.len();
            let replication_factor = replication_factor(topic);
            json!({ "partitions": partitions, "replication_factor": replication_factor, "internal": topic.internal })
        });
    }
    let columns = vec![Column::Left("TOPIC"), Column::Right("PARTITIONS"), Column::Right("REPLICAS")];
    print_table(topics, columns, |table, name, topic| {
        let cells = [name.to_string(), topic.partitions.len().to_string(), replication_factor(topic).to_string()];
        match topic.partitions.values().filter_map(trouble).min_by_key(|&(tone, _)| tone != Tone::Failure) {
            Some((tone, trouble)) => table.push_in(tone, cells, &format!("a partition has {trouble}")),
            None => table.push(cells, ""),
        }
    })
}

/// Shows which topics were `done`, as in "created".
pub(super) fn outcomes(outcomes: &ByName<()>, done: &str, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        return print_json(outcomes, |()| json!({ done: true }));
    }
    let columns = vec![Column::Left("TOPIC"), Column::Left("RESULT")];
    print_table(outcomes, columns, |table, name, ()| table.push([name.to_string(), done.to_owned()], ""))
}

pub(super) fn descriptions(topics: &ByName<Description>, with_inherited: bool, as_json: bool) -> anyhow::Result<()> {
    let mut settings = Table::new(vec![Column::Left("TOPIC"), Column::Left("SETTING"), Column::Left("VALUE")]);
    let mut has_settings = false;
    for (name, description) in topics {
        match description.as_ref().map(|description| &description.configs) {
            Ok(Ok(configs)) => shown(configs, with_inherited).for_each(|(key, value)| {
                settings.push([name, key].map(ToString::to_string), value.unwrap_or("-"));
                has_settings = true;
            }),
            Ok(Err(error)) => terminal::note(&format!("The settings of {name} cannot be read: {error}.")),
            Err(_) => {}
        }
    }
    if as_json {
        return print_json(topics, |description| description_json(description, with_inherited));
    }
    print_partitions(topics)?;
    if has_settings { terminal::print("\n").and_then(|()| settings.print()) } else { Ok(()) }
}

fn print_partitions(topics: &ByName<Description>) -> anyhow::Result<()> {
    let columns = vec![
        Column::Left("TOPIC"),
        Column::Right("PARTITION"),
        Column::Right("LEADER"),
        Column::Left("REPLICAS"),
        Column::Left("IN-SYNC"),
    ];
    let nodes = |nodes: &[NodeId]| match nodes {
        [] => "-".to_owned(),
        _ => nodes.iter().map(ToString::to_string).collect::<Vec<_>>().join(","),
    };
    print_table(topics, columns, |table, name, description| {
        for (number, partition) in &description.topic.partitions {
            let brokers = [partition.leader.as_slice(), &partition.replicas, &partition.isr].map(nodes);
            let (tone, trouble) = trouble(partition).unwrap_or((Tone::Plain, ""));
            table.push_in(tone, [name.to_string(), number.to_string()].into_iter().chain(brokers), trouble);
        }
    })
}

fn description_json(Description { topic, configs }: &Description, with_inherited: bool) -> Value {
    let nodes = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect::<Value>();
    let partition = |(number, partition): (&i32, &Partition)| {
        json!({
            "partition": number,
            "leader": partition.leader.map(|node| node.0),
            "replicas": nodes(&partition.replicas),
            "in_sync": nodes(&partition.isr),
        })
    };
    let configs = configs.as_ref().ok().map(|configs| {
        shown(configs, with_inherited).map(|(key, value)| (key.to_string(), value.into())).collect::<Map<_, _>>()
    });
    let partitions: Value = topic.partitions.iter().map(partition).collect();
    json!({ "id": topic.id.to_string(), "internal": topic.internal, "partitions": partitions, "configs": configs })
}

fn shown(configs: &BTreeMap<Str, Config>, with_inherited: bool) -> impl Iterator<Item = (&Str, Option<&str>)> {
    let shown = configs.iter().filter(move |(_, config)| with_inherited || config.overridden);
    shown.map(|(key, config)| (key, config.value.as_deref()))
}

/// A partition that is being moved has extra replicas for a while.
fn replication_factor(topic: &Topic) -> usize {
    topic.partitions.values().map(|partition| partition.replicas.len()).min().unwrap_or(0)
}

fn trouble(partition: &Partition) -> Option<(Tone, &'static str)> {
    match partition.leader {
        None => Some((Tone::Failure, "no leader")),
        Some(_) if partition.isr.len() < partition.replicas.len() => Some((Tone::Warning, "a replica out of sync")),
        Some(_) => None,
    }
}

fn print_table<T>(topics: &ByName<T>, columns: Vec<Column>, push: impl Fn(&mut Table, &Str, &T)) -> anyhow::Result<()> {
    let mut table = Table::new(columns);
    for (name, topic) in topics {
        match topic {
            Ok(topic) => push(&mut table, name, topic),
            Err(error) => table.push_in(Tone::Failure, [name.to_string()], &format!("failed: {error}")),
        }
    }
    table.print()
}

/// Prints an array with each topic's name, followed by its fields or by its error.
fn print_json<T>(topics: &ByName<T>, fields: impl Fn(&T) -> Value) -> anyhow::Result<()> {
    let objects = topics.iter().map(|(name, topic)| {
        let mut object = Map::from_iter([("topic".to_owned(), (**name).into())]);
        let fields =
            topic.as_ref().map_or_else(|error| json!({ "error": terminal::escape(&error.to_string()) }), &fields);
        if let Value::Object(fields) = fields {
            object.extend(fields);
        }
        object
    });
    terminal::print(&format!("{:#}\n", objects.collect::<Value>()))
}
