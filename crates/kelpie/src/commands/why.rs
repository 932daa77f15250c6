//! `kelpie why`: what keeps a group from moving, the evidence, and the fix.

use std::time::Duration;

use anyhow::bail;
use kelpie_ops::why::{self, Cause, Status};
use kelpie_wire::Str;
use kelpie_words::why::{Explainer, Explanation, decode};
use serde_json::{Value, json};

use crate::advice;
use crate::clock::{Clock, now};
use crate::cluster::Cluster;
use crate::selecting::{self, FormatOptions};
use crate::terminal::{self, Palette, Tone, escape, words};

const EXAMPLES: &str = "\
Examples:
  kelpie why billing                  the cause of a stall, its evidence and its fix
  kelpie why billing --observe 1m     for a consumer that commits only now and then
  kelpie why billing --json           the same for a script";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Why {
    /// The consumer group or share group to examine
    group: String,
    /// How long to watch for a sign of movement; most clients commit every 5s
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration, default_value = "6s")]
    observe: Duration,
    /// Print JSON instead of sentences
    #[arg(long)]
    json: bool,
    /// Show times in UTC instead of local time
    #[arg(long)]
    utc: bool,
    #[command(flatten)]
    formats: FormatOptions,
    #[command(flatten)]
    cluster: Cluster,
}

impl Why {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let group = Str::from(self.group.as_str());
        let announce = || terminal::note(&format!("Watching the group for up to {}.", words::duration(self.observe)));
        let advice = &advice::of(&self.cluster);
        let connection = self.cluster.connect()?;
        let diagnosis = connection.run(async |client| why::diagnose(client, &group, self.observe, announce).await)?;
        // The diagnosis stands without the registry.
        let registry = connection.registry().inspect_err(|error| terminal::note(&format!("Warning: {error}.")));
        let decoder = self.formats.decoder(registry.unwrap_or_default());
        let records = &decode(&diagnosis.next_records, &decoder);
        let clock = &Clock::new(self.utc);
        let explainer = Explainer {
            group: &group,
            diagnosis: &diagnosis,
            now: now(),
            clock,
            advice,
            brokers: connection.client.bootstrap(),
            records,
        };
        let explanations: Vec<_> = diagnosis.findings.iter().map(|finding| explainer.explain(finding)).collect();
        terminal::print(&match self.json {
            true => format!("{:#}\n", json(&explainer, &explanations)),
            false => text(&explainer, &explanations, Palette::for_stdout()),
        })?;
        if !explanations.is_empty() {
            advice::remind(&self.cluster);
        }
        selecting::note_shown_raw(&decoder);
        let denied = diagnosis.lag.partitions.iter().filter(|(_, partition_lag)| partition_lag.is_read_denied());
        let gain = "show how long the next record has waited, and tell records from transactions' markers";
        words::read_would(denied.map(|(partition, _)| partition), gain).inspect(|line| terminal::note(line));
        for finding in &diagnosis.findings {
            if let Cause::Unreadable(error) = &finding.cause {
                bail!("{} failed: {error}", words::some_of(&finding.partitions));
            }
        }
        Ok(())
    }
}

fn text(explainer: &Explainer<'_>, explanations: &[Explanation], palette: Palette) -> String {
    let mut lines = vec![palette.paint(Tone::Heading, &escape(&explainer.summary()))];
    for Explanation { summary, evidence, fixes, .. } in explanations {
        lines.extend([String::new(), palette.paint(Tone::Warning, &escape(summary))]);
        lines.extend(evidence.iter().map(|fact| format!("  - {}", escape(fact))));
        for fix in fixes {
            lines.extend([format!("  {}", escape(&fix.action)), format!("    {}", fix.command)]);
        }
    }
    lines.join("\n") + "\n"
}

fn json(explainer: &Explainer<'_>, explanations: &[Explanation]) -> Value {
    let findings = explainer.diagnosis.findings.iter().zip(explanations).map(|(finding, explanation)| {
        let partitions = finding.partitions.iter().map(|it| json!({ "topic": &*it.topic, "partition": it.partition }));
        let fixes = explanation.fixes.iter().map(|fix| json!({ "action": fix.action, "command": fix.command }));
        json!({
            "cause": explanation.cause,
            "partitions": partitions.collect::<Value>(),
            "summary": explanation.summary,
            "evidence": explanation.evidence,
            "records": finding.partitions.iter().filter_map(|it| Some(explainer.records.get(it)?.json.clone())).collect::<Value>(),
            "fixes": fixes.collect::<Value>(),
        })
    });
    let status = match explainer.diagnosis.status() {
        Status::CaughtUp => "caught_up",
        Status::Moving => "moving",
        Status::Stalled => "stalled",
        Status::Unknown => "unknown",
    };
    let findings: Value = findings.collect();
    json!({ "group": explainer.group, "status": status, "summary": explainer.summary(), "findings": findings })
}
