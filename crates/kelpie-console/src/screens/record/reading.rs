//! Reading the record that a link names, or saying what has become of it.

use std::io;
use std::time::Duration;

use kelpie_client::{Client, TopicPartition};
use kelpie_ops::replay::{Options, Plan, Query, Replay};
use kelpie_ops::{TopicIdentity, lag, schemas};
use kelpie_records::{Decoder, Entry, Format, Part, Session, Undecodable};
use kelpie_wire::Offset;
use kelpie_wire::batch::Record;

use crate::problem::Problem;
use crate::selection::Selection;
use crate::visit::Visit;

pub(super) const TRANSACTION_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Found {
    pub(super) source: TopicPartition,
    pub(super) record: Record,
    pub(super) decoder: Decoder,
    /// Its partition, in the formats that the link names.
    pub(super) selection: Selection,
}

/// The place that the link names, and its partition as a selection.
pub(super) fn locate(visit: &Visit) -> Result<(TopicPartition, Offset, Selection), Problem> {
    let source = TopicPartition { topic: visit.topic()?, partition: visit.capture("partition")? };
    let offset = Some(visit.capture("offset")?).filter(|offset| (0..i64::MAX).contains(offset));
    let offset = Offset(offset.ok_or_else(|| Problem::missing("an offset is a number from 0"))?);
    let link = visit.link.keeping(|name, _| name.ends_with("-format")).with("partition", source.partition);
    let selection = Selection::read(&source.topic, &link, &visit.clock())?;
    Ok((source, offset, selection))
}

/// `key_format` stands in for the link's. Only formats with names are taken, so no link can have a file read.
pub(super) fn decoder(visit: &Visit, key_format: Option<&str>) -> Result<Decoder, Problem> {
    let format = |name: Option<&str>| {
        let refuse = |_: &_| Err(io::Error::other("the console reads no schema from a file"));
        Format::parse(name.unwrap_or("auto"), refuse).map_err(Problem::invalid)
    };
    let (key, value) = (format(key_format.or(visit.link.get("key-format")))?, format(visit.link.get("value-format"))?);
    Ok(Decoder::new(key, value, visit.console.cluster.registry.clone().map(schemas)))
}

/// A key or a value as compact JSON.
pub(super) fn json(session: &mut Session<'_>, entry: Entry<'_>, part: Part) -> Result<String, Undecodable> {
    Ok(session.show(entry, part)?.to_json().into_owned())
}

impl Found {
    pub(super) async fn read(visit: &Visit) -> Result<Self, Problem> {
        let (source, offset, selection) = locate(visit)?;
        let decoder = decoder(visit, None)?;
        let Some(record) = fetch(visit.client(), &source, offset).await? else {
            return Err(explain_absence(visit.client(), &source, offset).await);
        };
        if visit.link.get("at").is_some_and(|time| time != record.timestamp.0.to_string()) {
            return Err(Problem::missing(format!(
                "offset {offset} of {source} has another record now, so the topic was made again or its log was cut"
            )));
        }
        Ok(Self { source, record, decoder, selection })
    }

    /// Runs work on a thread that may block.
    pub(super) async fn decoding<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        tokio::task::spawn_blocking(move || work(&self)).await.map_err(Problem::failed)?
    }

    pub(super) fn entry(&self) -> Entry<'_> {
        Entry { topic: &self.source.topic, partition: self.source.partition, record: &self.record }
    }
}

async fn fetch(client: &Client, source: &TopicPartition, offset: Offset) -> Result<Option<Record>, Problem> {
    let (topic, _) = TopicIdentity::find(client, &source.topic).await?;
    let query = Query { offsets: Some(offset..offset + 1), ..Query::of(source.clone().into()) };
    let (plan, _) = Plan::make(client, &query).await?;
    let mut replay = Replay::start(client, topic, plan, Options::plain(TRANSACTION_WAIT)).await?;
    loop {
        if let Some(next) = replay.peek()? {
            return Ok(Some(next.record.clone()));
        } else if !replay.fill().await? {
            return Ok(None);
        }
    }
}

async fn explain_absence(client: &Client, source: &TopicPartition, offset: Offset) -> Problem {
    let cause = match lag::bounds(client, &[source.clone()].into()).await.remove(source) {
        Some(Ok(log)) if offset < log.earliest => format!("has been deleted: the log starts at {}", log.earliest),
        Some(Ok(log)) if offset >= log.end => format!("has not been written: the log ends at {}", log.end),
        Some(Err(error)) => return error.into(),
        _ => "has no record: it was compacted away, was aborted, or is a transaction's marker".to_owned(),
    };
    Problem::missing(format!("offset {offset} of {source} {cause}"))
}
