//! The report, for people and for scripts.

use kelpie_log::{Audit, Fault, PartitionName};
use serde_json::{Map, Value, json};

use super::Report;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::terminal::{Palette, escape, words};

pub(super) fn text(report: &Report, palette: Palette) -> String {
    let Report { survey, image, partitions, obstacles, consequences } = report;
    let stop = if survey.stopped_cleanly { "stopped cleanly" } else { "did not stop cleanly" };
    let writer = if survey.is_kafkas { "Apache Kafka" } else { "Kelpie" };
    let mut heading =
        vec![format!("Node {} of cluster {}. {writer} ran here last, and {stop}.", survey.node, survey.cluster_id)];
    if image.last_offset().is_some() {
        let counts = [
            (image.brokers().count(), "broker"),
            (image.topics().count(), "topic"),
            (image.acls().iter().len(), "ACL"),
            (image.credentials_from(0).count(), "SCRAM credential"),
        ];
        heading.push(format!("Its metadata has {}.", counts.map(|(count, noun)| words::count(count, noun)).join(", ")));
    }

    let columns = [
        Left("TOPIC"),
        Right("PARTITION"),
        Right("START"),
        Right("END"),
        Right("RECORDS"),
        Right("SEGMENTS"),
        Right("BYTES"),
    ];
    let mut table = Table::new(columns.into());
    for (PartitionName { topic, index }, Audit { segments, bytes, records, start, end, faults }) in partitions {
        let cells: [&dyn ToString; 7] = [topic, index, start, end, records, segments, bytes];
        let remark = if faults.is_empty() { String::new() } else { words::count(faults.len(), "fault") };
        table.push(cells.map(ToString::to_string), &remark);
    }

    let fault =
        |Fault { text, is_fatal }: &Fault| format!("{}: {text}", if *is_fatal { "Offline" } else { "Mendable" });
    let mut findings: Vec<_> = partitions.iter().flat_map(|(_, audit)| &audit.faults).map(fault).collect();
    if findings.is_empty() {
        findings.push("Every checksum and index agrees.".into());
    }
    findings.extend(obstacles.iter().map(|obstacle| format!("Obstacle: {obstacle}")));
    if report.can_open() {
        findings.push("Kelpie can open it.".into());
    }
    findings.extend(consequences.iter().cloned());
    let lines = |lines: Vec<String>| lines.iter().map(|line| escape(line) + "\n").collect::<String>();
    format!("{}\n{}\n{}", lines(heading), table.render(palette), lines(findings))
}

pub(super) fn json(report: &Report) -> Value {
    let Report { survey, image, partitions, obstacles, consequences } = report;
    let partition = |(name, audit): &(PartitionName, Audit)| {
        let faults = audit.faults.iter().map(|fault| json!({ "text": fault.text, "fatal": fault.is_fatal }));
        json!({
            "topic": &*name.topic,
            "partition": name.index,
            "start_offset": audit.start.0,
            "end_offset": audit.end.0,
            "records": audit.records,
            "segments": audit.segments,
            "bytes": audit.bytes,
            "faults": Value::from_iter(faults),
        })
    };
    json!({
        "cluster_id": survey.cluster_id,
        "node_id": survey.node.0,
        "directory_id": survey.id.to_string(),
        "written_by": if survey.is_kafkas { "kafka" } else { "kelpie" },
        "stopped_cleanly": survey.stopped_cleanly,
        "features": Map::from_iter(image.features().map(|(name, level)| (name.to_string(), level.into()))),
        "partitions": Value::from_iter(partitions.iter().map(partition)),
        "can_open": report.can_open(),
        "obstacles": obstacles,
        "consequences": consequences,
    })
}
