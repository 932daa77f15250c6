//! Groups as tables and as JSON.

use std::collections::BTreeSet;

use kelpie_client::{Member, StreamThread, TopicPartition};
use kelpie_ops::groups::{Description, Report};
use serde_json::{Value, json};

use crate::commands::rows::GROUPS;
use crate::table::{Column, cell};
use crate::terminal::{self, words};

pub(super) fn list(report: &Report, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        return GROUPS.print_json(&report.groups, |_, it| summary(it, member_count(it).into()));
    } else if report.groups.is_empty() && report.unlisted.is_empty() {
        terminal::note("There are no groups.");
        return Ok(());
    }
    let columns = [Column::Left("TYPE"), Column::Left("STATE"), Column::Right("MEMBERS"), Column::Left("TOPICS")];
    GROUPS.print_table(&report.groups, &columns, |table, name, description| {
        let group = &description.group;
        let cells = [name.to_string(), word(&group.protocol_type), word(&group.state), cell(member_count(description))];
        table.push(cells, &word(&words::some_of(description.topics())));
    })
}

pub(super) fn descriptions(report: &Report, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        return GROUPS.print_json(&report.groups, |_, it| {
            summary(it, it.has_details.then(|| it.group.members.iter().map(member).collect::<Value>()).into())
        });
    }
    let columns = ["STATE", "MEMBER", "CLIENT", "HOST", "ASSIGNMENT"].map(Column::Left);
    GROUPS.print_table(&report.groups, &columns, |table, name, description| {
        let start = [name.to_string(), word(&description.group.state)];
        for member in &description.group.members {
            let id =
                member.instance_id.as_ref().map_or_else(|| member.id.to_string(), |it| format!("{} ({it})", member.id));
            let cells = start.iter().cloned().chain([id, word(&member.client_id), word(&member.host)]);
            let work = member.thread.iter().flat_map(tasks).chain([assignment(&member.assignment)]);
            table.push(cells, &word(&work.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")));
        }
        match (member_count(description), words::some_of(description.topics())) {
            (None, _) => table
                .push(start, &format!("the members of a {} group cannot be shown", description.group.protocol_type)),
            (Some(0), topics) if topics.is_empty() => table.push(start, "no members"),
            (Some(0), topics) => table.push(start, &format!("no members; it has commits in {topics}")),
            _ => {}
        }
    })
}

fn member_count(description: &Description) -> Option<usize> {
    description.has_details.then_some(description.group.members.len())
}

fn word(text: &str) -> String {
    cell(Some(text).filter(|text| !text.is_empty()))
}

/// As in `tasks 0_0 1_0` and `standby 1_1`.
fn tasks(thread: &StreamThread) -> impl Iterator<Item = String> {
    let lists = [("tasks", &thread.active_tasks), ("standby", &thread.standby_tasks)].into_iter();
    lists.filter(|(_, names)| !names.is_empty()).map(|(label, names)| format!("{label} {}", names.join(" ")))
}

/// As in `orders:0,1 payments:3`.
fn assignment(partitions: &BTreeSet<TopicPartition>) -> String {
    let of_topic = |own: &[&TopicPartition]| {
        format!("{}:{}", own[0].topic, own.iter().map(|it| it.partition.to_string()).collect::<Vec<_>>().join(","))
    };
    Vec::from_iter(partitions)
        .chunk_by(|one, other| one.topic == other.topic)
        .map(of_topic)
        .collect::<Vec<_>>()
        .join(" ")
}

fn summary(description: &Description, members: Value) -> Value {
    let topics = description.has_details.then(|| description.topics().into_iter().map(|it| &**it).collect::<Value>());
    json!({ "type": &*description.group.protocol_type, "state": &*description.group.state, "members": members, "topics": topics })
}

fn member(member: &Member) -> Value {
    let assignment = member.assignment.iter().map(|it| json!({ "topic": &*it.topic, "partition": it.partition }));
    let mut shown = json!({
        "id": &*member.id,
        "instance_id": member.instance_id.as_deref(),
        "client_id": &*member.client_id,
        "host": &*member.host,
        "assignment": assignment.collect::<Value>(),
    });
    if let Some(StreamThread { process_id, active_tasks, standby_tasks }) = &member.thread {
        shown["process"] = (&**process_id).into();
        shown["tasks"] = json!({ "active": active_tasks, "standby": standby_tasks });
    }
    shown
}
