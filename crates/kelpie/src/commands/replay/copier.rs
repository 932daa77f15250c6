//! Records on their way to another topic.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::{Context, anyhow, bail};
use kelpie_client::{Client, SchemaRegistry, TopicPartition};
use kelpie_ops::copy::{Admission, LookAhead, Partitioning, Refusal, Router, SchemaCheck, Unwelcome};
use kelpie_ops::produce::{Packing, Producer};
use kelpie_ops::replay::{Plan, Replayed};
use kelpie_ops::{Lateness, Selection, TopicIdentity, schemas, topic_name};
use kelpie_wire::batch::{Codec, Record};
use kelpie_wire::{Offset, Str};

use crate::clock;
use crate::cluster::{Connection, Destination};
use crate::commands::writing::{self, WriteOptions};
use crate::exit::UsageError;
use crate::terminal::{self, words};

/// Checking fewer offsets than this is over before anyone wonders.
const NOTICEABLE_OFFSETS: u64 = 1_000_000;

/// The arguments that make a replay a copy.
#[derive(Debug, clap::Args)]
pub(super) struct CopyOptions {
    /// Copy the records to this topic, with their keys, headers and timestamps, instead of printing them
    #[arg(long, value_name = "TOPIC", value_parser = topic_name)]
    to_topic: Option<Str>,
    #[command(flatten)]
    writing: WriteOptions,
    #[command(flatten)]
    destination: Destination,
}

/// What a copy has of another cluster.
#[derive(Debug, Default)]
pub(super) struct OtherCluster {
    client: Option<Client>,
    /// Its registry, if it names one that is not the source's.
    pub(super) registry: Option<SchemaRegistry>,
}

#[derive(Debug)]
pub(super) struct Copier {
    pub(super) destination: TopicIdentity,
    pub(super) producer: Producer,
    client: Client,
    source: Str,
    options: WriteOptions,
    admission: Admission,
    router: Router,
    schemas: Option<SchemaCheck>,
    /// The user's `compression.type`. Without one, each record keeps the codec that it had.
    codec: Option<Codec>,
    is_resumable: bool,
}

impl CopyOptions {
    /// The options that change what a copy writes.
    pub(super) fn choices(&self) -> Vec<String> {
        let partitioner = self.writing.partitioner.map(|partitioning| match partitioning {
            Partitioning::Keep => "--partitioner keep".to_owned(),
            Partitioning::ByKey(hash) => format!("--partitioner {hash}"),
        });
        partitioner.into_iter().chain(self.writing.new_timestamps.then(|| "--new-timestamps".to_owned())).collect()
    }

    pub(super) fn connect(&self, source: &Connection) -> anyhow::Result<OtherCluster> {
        let Some(other) = self.destination.connect()? else { return Ok(OtherCluster::default()) };
        let mut registry = other.registry().context("for the destination")?;
        if let Some(own) = &registry
            && source.registry()?.is_some_and(|sources| sources.is_same(own))
        {
            registry = None;
        }
        Ok(OtherCluster { client: Some(other.client), registry })
    }

    /// Opens the destination, if the arguments name one. It writes nothing.
    pub(super) async fn open(
        &self,
        source_client: &Client,
        OtherCluster { client: other, registry }: OtherCluster,
        source: &TopicIdentity,
        selection: &Selection,
        is_resumable: bool,
    ) -> anyhow::Result<Option<Copier>> {
        if self.to_topic.is_none() && other.is_none() {
            let idle = "--partitioner, --new-timestamps and --ignore-retention are for a copy, so add --to-topic";
            anyhow::ensure!(self.writing == WriteOptions::default(), UsageError(idle.into()));
            return Ok(None);
        }
        let client = other.unwrap_or_else(|| source_client.clone());
        let name = self.to_topic.as_ref().unwrap_or(&source.name);
        let (found, _) = TopicIdentity::find(&client, name).await.map_err(|error| writing::advise(error.into()))?;
        let is_itself = match found.is_same(source) {
            Some(is_same) => is_same,
            None => share_a_broker(source_client, &client).await?,
        };
        if is_itself {
            bail!(UsageError(format!("{name} cannot be copied onto itself")));
        }
        // A read-only context is about its cluster, under whichever address.
        if found.cluster_id.is_some() && found.cluster_id == source.cluster_id {
            source_client.settings().ensure_writable()?;
        }
        let producer = writing::open(&client, name).await?;
        Ok(Some(Copier {
            destination: producer.topic().clone(),
            source: source.name.clone(),
            options: self.writing,
            admission: self.writing.admission(producer.limits()),
            router: Router::fixed(producer.partitions(), Partitioning::Keep),
            schemas: registry.map(|it| SchemaCheck::new(selection.decoder.clone(), schemas(it))),
            codec: client.settings().compression().or(source_client.settings().compression()),
            client,
            producer,
            is_resumable,
        }))
    }
}

/// What is left to tell clusters by, if they have no ids.
async fn share_a_broker(one: &Client, other: &Client) -> Result<bool, kelpie_client::Error> {
    let one = one.metadata(&BTreeSet::new()).await?.brokers;
    let other = other.metadata(&BTreeSet::new()).await?.brokers;
    Ok(one.iter().any(|(id, broker)| other.get(id) == Some(broker)))
}

impl Copier {
    /// Looks at what is to be copied, before anything is written.
    pub(super) async fn prepare(
        &mut self,
        client: &Client,
        plan: &Plan,
        selection: &Selection,
        lateness: Option<Lateness>,
    ) -> anyhow::Result<()> {
        self.router = self.look_ahead(client, plan, selection, lateness).await.context("nothing was copied")?;
        self.options.note_limits(&self.destination.name, self.producer.limits());
        writing::announce(&self.client, &self.destination.name).await
    }

    async fn look_ahead(
        &self,
        client: &Client,
        plan: &Plan,
        selection: &Selection,
        lateness: Option<Lateness>,
    ) -> anyhow::Result<Router> {
        let destination = &self.destination.name;
        let admission = self.admission;
        let producer = &self.producer;
        let partitioning = self.options.partitioner;
        let is_resumable = self.is_resumable;
        let announce = |offsets| {
            if offsets >= NOTICEABLE_OFFSETS {
                let records = words::count(offsets, "record");
                terminal::note(&format!("Checking up to {records} against the settings of {destination} first."));
            }
        };
        let look_ahead = LookAhead {
            client,
            topic: &self.source,
            plan,
            selection,
            schemas: self.schemas.as_ref(),
            lateness,
            admission,
            producer,
            is_resumable,
            partitioning,
        };
        let (router, overflow) = look_ahead.run(announce).await.map_err(|refusal| match refusal {
            Refusal::Source(error) => error.into(),
            Refusal::Record(source, offset, why) => self.unwelcome(&source, offset, why),
            Refusal::Size(source, offset, why) => anyhow!("the record at offset {offset} of {source} {why}"),
            Refusal::Schema(source, offset, why) => anyhow!("the record at offset {offset} of {source} {why}"),
            Refusal::Keys(why) => writing::undecided(&why, destination),
        })?;
        let may_shrink = admission.limits.codec.or(self.codec).is_some_and(|codec| codec != Codec::None);
        writing::judge_overflow(overflow, destination, may_shrink)?;
        Ok(router)
    }

    /// Takes a record. A refusal does no harm to those before it.
    pub(super) fn push(&mut self, Replayed { source, record, codec }: Replayed<'_>) -> anyhow::Result<()> {
        let now = clock::now();
        let offset = record.offset;
        let key = record.key.as_deref();
        // A replay that follows meets records that the look ahead could not.
        self.admission
            .judge(record.timestamp, key.is_some(), now)
            .map_err(|why| self.unwelcome(source, offset, why))?;
        if let Some(Err(why)) = self.schemas.as_ref().map(|schemas| schemas.judge(record)) {
            bail!("the record at offset {offset} of {source} {why}");
        }
        let placement = self.router.place(key, Some(source.partition));
        let placement = placement.map_err(|why| writing::undecided(&why, &self.destination.name))?;
        self.router.news().into_iter().for_each(writing::note_choice);
        let record = match self.options.new_timestamps {
            true => Cow::Owned(Record { timestamp: now, ..record.clone() }),
            false => Cow::Borrowed(record),
        };
        let packing = Packing { codec: self.codec.unwrap_or(codec), may_change_codec: true };
        let pushed = self.producer.push(&record, placement, packing);
        pushed.map_err(|error| anyhow!("the record at offset {offset} of {source} {error}"))
    }

    fn unwelcome(&self, source: &TopicPartition, offset: Offset, why: Unwelcome) -> anyhow::Error {
        let why = writing::unwelcome(why, &self.destination.name, self.admission.limits);
        anyhow!("the record at offset {offset} of {source} {why}")
    }
}
