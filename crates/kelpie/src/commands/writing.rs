//! What `produce` and a copy share: the arguments that say how records are written, and the words for what stops them.

use anyhow::anyhow;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use kelpie_client::Client;
use kelpie_ops::copy::{Admission, Choice, Overflow, Partitioning, Undecided, Unwelcome};
use kelpie_ops::produce::{KeyHash, Limits, Producer};
use kelpie_wire::{ErrorCode, Str};

use crate::terminal::{self, words};
use crate::{clock, cluster};

const NEW_TIMESTAMPS: &str = "--new-timestamps stamps the records as they are written";
const PARTITIONERS: &str = "--partitioner murmur2 (Java), crc32 (librdkafka), fnv1a (sarama) or keep";

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::Args)]
pub(super) struct WriteOptions {
    /// How to place records [default: as the source's keys show, or else murmur2]
    #[arg(long, value_name = "NAME", value_parser = partitioning())]
    pub(super) partitioner: Option<Partitioning>,
    /// Stamp records with the time of writing, instead of keeping their timestamps
    #[arg(long)]
    pub(super) new_timestamps: bool,
    /// Write records even if the topic's retention would delete them at once
    #[arg(long)]
    ignore_retention: bool,
}

impl WriteOptions {
    /// Those of a topic's limits that records from elsewhere are held to.
    pub(super) fn admission(&self, mut limits: Limits) -> Admission {
        if self.new_timestamps || !limits.keeps_timestamps {
            limits = limits.for_new_timestamps();
        }
        if self.ignore_retention {
            limits = limits.without_retention();
        }
        Admission { limits, started: clock::now() }
    }

    /// Says what a topic may do to records from elsewhere that no check can refuse.
    pub(super) fn note_limits(&self, topic: &Str, limits: Limits) {
        if !limits.keeps_timestamps && !self.new_timestamps {
            terminal::note(&format!("{topic} is set to LogAppendTime, so the copies will get new timestamps."));
        } else if limits.are_assumed && !self.ignore_retention {
            terminal::note(&format!(
                "Warning: without the right to DescribeConfigs on {topic}, its retention is taken to be 7d."
            ));
        }
    }
}

fn partitioning() -> impl TypedValueParser<Value = Partitioning> {
    let names = [
        PossibleValue::new("murmur2").aliases(["java", "murmur2_random"]).help("By key, as the Java client does"),
        PossibleValue::new("crc32")
            .aliases(["librdkafka", "consistent", "consistent_random"])
            .help("By key, as librdkafka does"),
        PossibleValue::new("fnv1a").aliases(["sarama", "fnv1a_random"]).help("By key, as sarama does"),
        PossibleValue::new("keep").help("In the partitions that they had, modulo the number that there are"),
    ];
    PossibleValuesParser::new(names.clone()).map(move |name| {
        let mut hashes = names.iter().zip(KeyHash::ALL);
        hashes
            .find(|(names, _)| names.matches(&name, false))
            .map_or(Partitioning::Keep, |(_, it)| Partitioning::ByKey(it))
    })
}

/// Opens a topic for writing. A misspelt name must not create one.
pub(super) async fn open(client: &Client, topic: &Str) -> anyhow::Result<Producer> {
    client.settings().ensure_writable()?;
    Producer::open(client, topic).await.map_err(|error| advise(error.into()))
}

pub(super) fn advise(error: kelpie_ops::Error) -> anyhow::Error {
    match &error {
        kelpie_ops::Error::Client(kelpie_client::Error::Topic {
            topic,
            code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        }) => {
            anyhow!("{error}; create it with 'kelpie topics create {topic}'")
        }
        _ => error.into(),
    }
}

/// Says where records are about to go.
pub(super) async fn announce(client: &Client, topic: &Str) -> anyhow::Result<()> {
    terminal::note(&format!("Writing to {topic} in {}.", cluster::name(client).await?));
    Ok(())
}

/// Continues a sentence that names a record.
pub(super) fn unwelcome(why: Unwelcome, topic: &Str, limits: Limits) -> String {
    let show = words::duration;
    match why {
        Unwelcome::Expired { age, limit } => {
            let age = show(age);
            let limit = show(limit);
            let cause = match limits.are_assumed {
                true => format!("this user may not read whether {topic} has a longer retention than the usual {limit}"),
                false => format!("{topic} has a retention.ms of {limit}, so it would be deleted"),
            };
            format!("is {age} old, and {cause}; {NEW_TIMESTAMPS}, and --ignore-retention writes them as they are")
        }
        Unwelcome::TooOld { age, limit } => format!(
            "is {} old, and {topic} has a message.timestamp.before.max.ms of {}; {NEW_TIMESTAMPS}",
            show(age),
            show(limit)
        ),
        Unwelcome::TooNew { lead, limit } => format!(
            "is stamped {} ahead, and {topic} has a message.timestamp.after.max.ms of {}; {NEW_TIMESTAMPS}",
            show(lead),
            show(limit)
        ),
        Unwelcome::NoKey => format!("has no key, and {topic} is compacted, so it takes only records with keys"),
    }
}

/// Refuses records that exceed `retention.bytes`, or warns of them if they will be compressed in another way.
pub(super) fn judge_overflow(overflow: Option<Overflow>, topic: &Str, may_shrink: bool) -> anyhow::Result<()> {
    let Some(Overflow { bytes, limit }) = overflow else { return Ok(()) };
    let excess = format!("a partition of {topic} would get about {bytes} bytes, and its retention.bytes is {limit}");
    anyhow::ensure!(may_shrink, "{excess}, so the first would be deleted; raise that, or pass --ignore-retention");
    terminal::note(&format!("Warning: {excess}, so the first will be deleted unless compression makes up for it."));
    Ok(())
}

pub(super) fn undecided(why: &Undecided, topic: &Str) -> anyhow::Error {
    let cause = match why {
        Undecided::NoneFits => "no one client's hash puts the source's keys where they are".to_owned(),
        Undecided::SeveralFit(hashes) => {
            format!("the source has too few keys to choose among {}", words::some_of(hashes))
        }
        Undecided::Outgrown => "the first records did not show how the source's keys were hashed".to_owned(),
    };
    anyhow!("{topic} has another number of partitions than the source, and {cause}; pass {PARTITIONERS}")
}

pub(super) fn note_choice(choice: Choice) {
    terminal::note(&match choice {
        Choice::Shown(hash) => {
            format!("Keys go where {} puts them ({hash}), as they did in the source.", hash.client())
        }
        Choice::Assumed(hash) => format!(
            "The source does not show how its keys were hashed, so they go where {} puts them ({hash}); --partitioner \
             chooses.",
            hash.client()
        ),
        Choice::Kept => {
            "Warning: records keep the partitions that they name, though their keys hash to others in this \
                         topic; --by-key or --partitioner follows the keys."
                .to_owned()
        }
    });
}
