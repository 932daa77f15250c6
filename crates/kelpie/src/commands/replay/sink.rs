//! Where a replay's records go.

use anyhow::anyhow;
use kelpie_client::{Client, Topic, TopicPartition};
use kelpie_ops::produce::{Placement, Producer};
use kelpie_wire::batch::Record;
use kelpie_wire::{Str, Uuid};

use super::printer::Printer;
use crate::commands::produce;
use crate::terminal;

#[derive(Debug)]
pub(super) enum Sink {
    Printer(Printer),
    Copier { topic: Str, producer: Producer, placement: fn(i32) -> Placement },
}

impl Sink {
    /// Keeps each record's partition if the topics have as many. Otherwise only its key can say where it belongs.
    pub(super) async fn copying_to(client: &Client, topic: &Str, source: &Topic) -> anyhow::Result<Self> {
        let producer = produce::open(client, topic).await?;
        if !producer.keeps_timestamps() {
            terminal::note(&format!("{topic} is set to LogAppendTime, so the copies will get new timestamps."));
        }
        let placement = if producer.partitions() == source.partitions.len() { Placement::In } else { Placement::From };
        Ok(Self::Copier { topic: topic.clone(), producer, placement })
    }

    /// The topic that it copies to.
    pub(super) fn topic(&self) -> Option<&Str> {
        match self {
            Self::Printer(_) => None,
            Self::Copier { topic, .. } => Some(topic),
        }
    }

    /// What tells that topic from one of the same name.
    pub(super) fn topic_id(&self) -> Option<Uuid> {
        match self {
            Self::Printer(_) => None,
            Self::Copier { producer, .. } => Some(producer.topic_id()),
        }
    }

    /// How many records that topic has acknowledged.
    pub(super) fn copied(&self) -> Option<u64> {
        match self {
            Self::Printer(_) => None,
            Self::Copier { producer, .. } => Some(producer.written()),
        }
    }

    /// Takes a record. A refusal does no harm to those before it.
    pub(super) fn push(&mut self, source: &TopicPartition, record: &Record) -> anyhow::Result<()> {
        match self {
            Self::Printer(printer) => Ok(printer.push(source, record)?),
            Self::Copier { producer, placement, .. } => producer
                .push_copy(record, placement(source.partition))
                .map_err(|error| anyhow!("the record at offset {} of {source} {error}", record.offset)),
        }
    }

    pub(super) fn is_full(&self) -> bool {
        match self {
            Self::Printer(printer) => printer.is_full(),
            Self::Copier { producer, .. } => producer.is_full(),
        }
    }

    /// Sets what has been pushed on its way.
    pub(super) async fn send(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Printer(printer) => printer.send().await,
            Self::Copier { producer, .. } => Ok(producer.send().await?),
        }
    }

    /// Waits until all that has been pushed has arrived.
    pub(super) async fn flush(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Printer(printer) => printer.flush().await,
            Self::Copier { producer, .. } => Ok(producer.flush().await?),
        }
    }
}
