//! What `kelpie why` finds, with the records at which the group is stuck.

use std::collections::BTreeMap;
use std::time::Duration;

use askama::Template;
use kelpie_client::TopicPartition;
use kelpie_ops::schemas;
use kelpie_ops::why::{self, Diagnosis, Status};
use kelpie_records::{Decoder, Format};
use kelpie_wire::Str;
use kelpie_wire::batch::Moment;
use kelpie_words::now;
use kelpie_words::why::{Explainer, Explanation, decode};

use crate::places;
use crate::problem::Problem;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::Markup;

/// As the command's default. Most clients commit every 5 s.
const OBSERVATION: Duration = Duration::from_secs(6);
const MAX_FINDINGS: usize = 20;

#[derive(Template)]
#[template(path = "findings.html")]
struct Findings {
    summary: String,
    class: &'static str,
    findings: Vec<(Explanation, Vec<Stuck>)>,
    more: usize,
    command: String,
}

/// A record that the group does not get past.
struct Stuck {
    place: String,
    fact: String,
    link: Link,
    skip: Option<Link>,
}

pub(crate) async fn part(visit: Visit) -> Result<Markup, Problem> {
    let group = visit.group()?;
    let diagnosis = why::diagnose(visit.client(), &group, OBSERVATION, || ()).await?;
    // Decoding may wait for the registry.
    tokio::task::spawn_blocking(move || explain(&visit, &group, &diagnosis)).await.map_err(Problem::failed)
}

fn explain(visit: &Visit, group: &Str, diagnosis: &Diagnosis) -> Markup {
    let decoder =
        Decoder::new(Format::default(), Format::default(), visit.console.cluster.registry.clone().map(schemas));
    let shown = decode(&diagnosis.next_records, &decoder);
    // The records stand apart here, each with its links, and not among the evidence.
    let (clock, records) = (&visit.clock(), &BTreeMap::new());
    let (advice, brokers) = (visit.advice(), visit.client().bootstrap());
    let explainer = Explainer { group, diagnosis, now: now(), clock, advice, brokers, records };
    let stuck = |partition: &TopicPartition| {
        let record = diagnosis.next_records.get(partition)?;
        Some(Stuck {
            place: format!("record {} of {partition}", record.offset),
            fact: shown.get(partition)?.fact.clone(),
            link: places::record(partition, Moment { offset: record.offset, timestamp: record.timestamp }),
            skip: visit.console.is_writable().then(|| places::skip(group, partition, record.offset)),
        })
    };
    let findings = diagnosis.findings.iter().take(MAX_FINDINGS);
    Markup::of(&Findings {
        summary: explainer.summary(),
        class: match diagnosis.status() {
            Status::CaughtUp | Status::Moving => "good",
            Status::Unknown => "warn",
            Status::Stalled => "bad",
        },
        findings: findings
            .map(|it| (explainer.explain(it), it.partitions.iter().filter_map(stuck).collect()))
            .collect(),
        more: diagnosis.findings.len().saturating_sub(MAX_FINDINGS),
        command: advice.kelpie("why", group, &[]),
    })
}
