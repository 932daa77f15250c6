//! Topics as tables and as JSON.

use std::collections::BTreeMap;

use kelpie_client::{ByName, Config, Partition, Topic};
use kelpie_ops::topics::{Description, Sizes};
use kelpie_wire::{NodeId, Str};
use kelpie_words::topics::{Size, replication_factor, trouble, unknown, worst_trouble};
use serde_json::{Map, Value, json};

use crate::commands::rows::TOPICS;
use crate::table::{Column, Table};
use crate::terminal::{self, Tone};

pub(super) fn list(topics: &ByName<Topic>, sizes: &Sizes, as_json: bool) -> anyhow::Result<()> {
    note_unknown(sizes);
    if as_json {
        return TOPICS.print_json(topics, |name, topic| {
            let Size { records, bytes } = Size::of(sizes, name, topic.partitions.keys());
            json!({
                "partitions": topic.partitions.len(),
                "replication_factor": replication_factor(topic),
                "internal": topic.internal,
                "records": records,
                "bytes": bytes,
            })
        });
    }
    let columns = ["PARTITIONS", "REPLICAS", "RECORDS", "BYTES"].map(Column::Right);
    TOPICS.print_table(topics, &columns, |table, name, topic| {
        let cells = [name.to_string(), topic.partitions.len().to_string(), replication_factor(topic).to_string()];
        let cells = cells.into_iter().chain(Size::of(sizes, name, topic.partitions.keys()).cells());
        let (tone, trouble) = worst_trouble(topic).unwrap_or((Tone::Plain, String::new()));
        table.push_in(tone, cells, &trouble);
    })
}

fn note_unknown(sizes: &Sizes) {
    unknown(sizes).for_each(|sentence| terminal::note(&sentence));
}

pub(super) fn descriptions(
    topics: &ByName<Description>,
    sizes: &Sizes,
    with_inherited: bool,
    as_json: bool,
) -> anyhow::Result<()> {
    note_unknown(sizes);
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
        return TOPICS
            .print_json(topics, |name, description| description_json(name, description, sizes, with_inherited));
    }
    print_partitions(topics, sizes)?;
    if has_settings { terminal::print("\n").and_then(|()| settings.print()) } else { Ok(()) }
}

fn print_partitions(topics: &ByName<Description>, sizes: &Sizes) -> anyhow::Result<()> {
    let columns = [
        Column::Right("PARTITION"),
        Column::Right("LEADER"),
        Column::Left("REPLICAS"),
        Column::Left("IN-SYNC"),
        Column::Right("RECORDS"),
        Column::Right("BYTES"),
    ];
    let nodes = |nodes: &[NodeId]| match nodes {
        [] => "-".to_owned(),
        _ => nodes.iter().map(ToString::to_string).collect::<Vec<_>>().join(","),
    };
    TOPICS.print_table(topics, &columns, |table, name, description| {
        for (number, partition) in &description.topic.partitions {
            let brokers = [partition.leader.as_slice(), &partition.replicas, &partition.isr].map(nodes);
            let (tone, trouble) = trouble(partition).unwrap_or((Tone::Plain, ""));
            let size = Size::of(sizes, name, [number].into_iter()).cells();
            table.push_in(tone, [name.to_string(), number.to_string()].into_iter().chain(brokers).chain(size), trouble);
        }
    })
}

fn description_json(
    name: &Str,
    Description { topic, configs }: &Description,
    sizes: &Sizes,
    with_inherited: bool,
) -> Value {
    let nodes = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect::<Value>();
    let partition = |(number, partition): (&i32, &Partition)| {
        let Size { records, bytes } = Size::of(sizes, name, [number].into_iter());
        json!({
            "partition": number,
            "leader": partition.leader.map(|node| node.0),
            "replicas": nodes(&partition.replicas),
            "in_sync": nodes(&partition.isr),
            "records": records,
            "bytes": bytes,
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
