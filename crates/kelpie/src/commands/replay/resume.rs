//! The file in which `--resume` keeps what is left of a replay, as JSON.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use kelpie_client::TopicPartition;
use kelpie_ops::replay::{Lane, Plan};
use kelpie_wire::{Offset, Str, Timestamp, Uuid};
use serde_json::{Value, json};

/// Enough for any topic's partitions. A larger file is something else, such as a replay's output.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub(super) struct ResumeFile {
    path: PathBuf,
    /// The arguments that make this replay the one that it is.
    identity: String,
    topic_id: Uuid,
    /// The topic that it copies to.
    to_topic_id: Option<Uuid>,
    saved: Option<Plan>,
}

impl ResumeFile {
    pub(super) fn new(path: PathBuf, identity: String, topic_id: Uuid, to_topic_id: Option<Uuid>) -> Self {
        Self { path, identity, topic_id, to_topic_id, saved: None }
    }

    /// What an earlier run left to do. A file that is missing or empty has had no earlier run.
    pub(super) fn load(&self, topic: &Str) -> anyhow::Result<Option<Plan>> {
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
        let Some((identity, plan)) = saved["replay"].as_str().zip(decode(&saved, topic)) else {
            bail!("{path} is not a file that --resume wrote");
        };
        if identity != self.identity {
            bail!("{path} belongs to another replay ({identity}), so repeat those arguments or name a new file");
        } else if saved["topic_id"] != self.topic_id.to_string() {
            bail!("{path} belongs to another topic named {topic}, which was deleted since or is in another cluster");
        } else if saved["to_topic_id"].as_str() != self.to_topic_id.map(|id| id.to_string()).as_deref() {
            bail!(
                "{path} belongs to a copy to another topic of that name, which was deleted since or is in another cluster"
            );
        }
        Ok(Some(plan))
    }

    /// Replaces the file in one step, so that a crash leaves either the old plan or the new.
    pub(super) fn save(&mut self, plan: Plan) -> anyhow::Result<()> {
        if self.saved.as_ref() != Some(&plan) {
            let draft = self.path.with_added_extension("tmp");
            let replace = || {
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

    fn encode(&self, Plan { times, scan, follow, lanes }: &Plan) -> Value {
        let lane = |lane: &Lane| {
            json!({
                "partition": lane.partition.partition,
                "position": lane.position.0,
                "end": lane.end.map(|end| end.0),
                "likely_end": lane.likely_end.0,
                "ends_at_open_transaction": lane.ends_at_open_transaction,
            })
        };
        json!({
            "replay": self.identity,
            "topic_id": self.topic_id.to_string(),
            "to_topic_id": self.to_topic_id.map(|id| id.to_string()),
            "from": times.start.0,
            "until": times.end.0,
            "scan": scan,
            "follow": follow,
            "partitions": lanes.iter().map(lane).collect::<Value>(),
        })
    }
}

fn decode(saved: &Value, topic: &Str) -> Option<Plan> {
    let lane = |lane: &Value| {
        Some(Lane {
            partition: TopicPartition { topic: topic.clone(), partition: lane["partition"].as_i64()?.try_into().ok()? },
            position: Offset(lane["position"].as_i64()?),
            end: lane["end"].as_i64().map(Offset),
            likely_end: Offset(lane["likely_end"].as_i64()?),
            ends_at_open_transaction: lane["ends_at_open_transaction"].as_bool()?,
        })
    };
    Some(Plan {
        times: Timestamp(saved["from"].as_i64()?)..Timestamp(saved["until"].as_i64()?),
        scan: saved["scan"].as_bool()?,
        follow: saved["follow"].as_bool()?,
        lanes: saved["partitions"].as_array()?.iter().map(lane).collect::<Option<_>>()?,
    })
}
