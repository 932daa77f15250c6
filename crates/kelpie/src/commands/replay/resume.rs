//! The file in which `--resume` keeps what is left of a replay, as JSON.
//!
//! Version 1 has no `version` field and no clusters' ids. Its readers may end at their first record past the range, or
//! at a transaction that was open, so they are extended when it is read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use kelpie_client::{Client, TopicPartition};
use kelpie_ops::TopicIdentity;
use kelpie_ops::replay::{PartitionReader, Plan, SortKey};
use kelpie_wire::{Offset, Str, Timestamp, Uuid};
use serde_json::{Value, json};

use crate::terminal;

const VERSION: u64 = 2;
/// Enough for any topic's partitions. A larger file is something else, such as a replay's output.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub(super) struct ResumeFile {
    path: PathBuf,
    /// The arguments that make this replay the one that it is.
    arguments: String,
    /// The options that a later run must repeat. It may add others, as when a refusal has asked for one.
    choices: Vec<String>,
    source: TopicIdentity,
    /// The topic that it copies to.
    destination: Option<TopicIdentity>,
    saved: Option<Plan>,
}

impl ResumeFile {
    pub(super) fn new(
        path: PathBuf,
        arguments: String,
        choices: Vec<String>,
        source: TopicIdentity,
        destination: Option<TopicIdentity>,
    ) -> Self {
        Self { path, arguments, choices, source, destination, saved: None }
    }

    /// What an earlier run left to do. A file that is missing or empty has had no earlier run.
    pub(super) async fn load(&self, client: &Client) -> anyhow::Result<Option<Plan>> {
        let Some((saved, mut plan)) = self.read()? else { return Ok(None) };
        if saved["version"].is_null() && !plan.readers.iter().all(PartitionReader::is_finished) {
            let readers = plan.readers.iter().zip(saved["partitions"].as_array().into_iter().flatten());
            let held = readers.filter(|(_, saved)| saved["ends_at_open_transaction"] == true);
            let held: Vec<_> = held.map(|(reader, _)| reader.partition.partition).collect();
            plan.extend(client, &held).await?;
        }
        Ok(Some(plan))
    }

    fn read(&self) -> anyhow::Result<Option<(Value, Plan)>> {
        let path = self.path.display();
        let bytes = match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(file) if !file.is_file() || file.len() > MAX_BYTES => bail!("{path} is not a file that --resume wrote"),
            _ => fs::read(&self.path).with_context(|| format!("cannot read {path}"))?,
        };
        if bytes.is_empty() {
            return Ok(None);
        }
        let saved: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if saved["replay"].is_string() && saved["version"].as_u64() > Some(VERSION) {
            bail!("{path} was written by a later Kelpie, so carry on with that one");
        }
        let Some((arguments, plan)) = saved["replay"].as_str().zip(decode(&saved, &self.source.name)) else {
            bail!("{path} is not a file that --resume wrote");
        };
        if arguments != self.arguments {
            bail!("{path} belongs to another replay ({arguments}), so repeat those arguments or name a new file");
        }
        let mut choices = saved["choices"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(choice) = choices.find(|choice| !self.choices.iter().any(|own| own == choice)) {
            bail!("{path} belongs to a copy with {choice}, so repeat that or name a new file");
        }
        self.check(
            &self.source,
            &saved["cluster_id"],
            &saved["topic_id"],
            &format!("another topic named {}", self.source.name),
        )?;
        if let Some(destination) = &self.destination {
            self.check(
                destination,
                &saved["to_cluster_id"],
                &saved["to_topic_id"],
                "a copy to another topic of that name",
            )?;
        }
        Ok(Some((saved, plan)))
    }

    fn check(&self, topic: &TopicIdentity, cluster_id: &Value, id: &Value, other: &str) -> anyhow::Result<()> {
        let path = self.path.display();
        let name = topic.name.clone();
        let id = id.as_str().and_then(|id| id.parse().ok()).filter(|&id| id != Uuid::ZERO);
        let saved = TopicIdentity { cluster_id: cluster_id.as_str().map(Str::from), name: name.clone(), id };
        match saved.is_same(topic) {
            Some(true) => {}
            Some(false) => {
                bail!("{path} belongs to {other}, which was deleted since or is in another cluster")
            }
            None => {
                terminal::note(&format!("{path} does not say which cluster's {name} it is of, so this one is taken."));
            }
        }
        Ok(())
    }

    /// Replaces the file in one step, so that a crash leaves either the old plan or the new.
    pub(super) fn save(&mut self, plan: Plan) -> anyhow::Result<()> {
        if self.saved.as_ref() != Some(&plan) {
            let draft = self.path.with_added_extension("tmp");
            let replace = || {
                // One that a crash has left would keep its mode.
                let _ = fs::remove_file(&draft);
                let mut file = File::create(&draft)?;
                file.write_all(format!("{}\n", self.encode(&plan)).as_bytes())?;
                file.sync_data()?;
                fs::rename(&draft, &self.path)
            };
            replace().with_context(|| format!("cannot write {}", self.path.display()))?;
            self.saved = Some(plan);
        }
        Ok(())
    }

    fn encode(&self, Plan { times, scan, follow, readers, last_given }: &Plan) -> Value {
        let reader = |reader: &PartitionReader| {
            json!({
                "partition": reader.partition.partition,
                "position": reader.position.0,
                "end": reader.end.map(|end| end.0),
                "likely_end": reader.likely_end.0,
                "sorted_end": reader.sorted_end.map(|end| end.0),
            })
        };
        let key =
            |key: SortKey| json!({ "timestamp": key.timestamp.0, "partition": key.partition, "offset": key.offset.0 });
        let destination = self.destination.as_ref();
        json!({
            "version": VERSION,
            "replay": self.arguments,
            "choices": self.choices,
            "cluster_id": self.source.cluster_id.as_deref(),
            "topic_id": self.source.id.map(|id| id.to_string()),
            "to_cluster_id": destination.and_then(|topic| topic.cluster_id.as_deref()),
            "to_topic_id": destination.and_then(|topic| topic.id).map(|id| id.to_string()),
            "from": times.start.0,
            "until": times.end.0,
            "scan": scan,
            "follow": follow,
            "last_given": last_given.map(key),
            "partitions": readers.iter().map(reader).collect::<Value>(),
        })
    }
}

fn decode(saved: &Value, topic: &Str) -> Option<Plan> {
    let number = |value: &Value| value["partition"].as_i64()?.try_into().ok();
    let reader = |reader: &Value| {
        Some(PartitionReader {
            partition: TopicPartition { topic: topic.clone(), partition: number(reader)? },
            position: Offset(reader["position"].as_i64()?),
            end: reader["end"].as_i64().map(Offset),
            likely_end: Offset(reader["likely_end"].as_i64()?),
            sorted_end: reader["sorted_end"].as_i64().map(Offset),
        })
    };
    let last_given = match &saved["last_given"] {
        Value::Null => None,
        key => {
            let timestamp = Timestamp(key["timestamp"].as_i64()?);
            let offset = Offset(key["offset"].as_i64()?);
            Some(SortKey { timestamp, partition: number(key)?, offset })
        }
    };
    Some(Plan {
        times: Timestamp(saved["from"].as_i64()?)..Timestamp(saved["until"].as_i64()?),
        scan: saved["scan"].as_bool()?,
        follow: saved["follow"].as_bool()?,
        readers: saved["partitions"].as_array()?.iter().map(reader).collect::<Option<_>>()?,
        last_given,
    })
}
