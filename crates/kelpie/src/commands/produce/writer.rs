//! Taking the input through to the topic: first as a check that writes nothing, and then for real.

use anyhow::{Context, anyhow, bail};
use kelpie_ops::copy::{Admission, Evidence, Partitioning, Router, Unwelcome, Volume};
use kelpie_ops::json_lines::{Entry, Tool};
use kelpie_ops::produce::{Input, InvalidInput, KeyHash, Packing, Placement, Producer, Syntax};
use kelpie_wire::batch::{Codec, MAX_DECOMPRESSED_BYTES, Record};
use kelpie_wire::{Bytes, Timestamp};

use super::Produce;
use super::source::Source;
use crate::clock;
use crate::commands::writing;
use crate::terminal::{self, words};

#[derive(Debug)]
pub(super) struct Writer<'a> {
    arguments: &'a Produce,
    pub(super) producer: Producer,
    codec: Codec,
    syntax: Syntax,
    admission: Admission,
    router: Router,
    /// What wrote the input, if the check found it to be a dump.
    dumped_by: Option<Tool>,
    has_warned_of_age: bool,
}

/// What a check learns of a dump.
#[derive(Debug)]
struct Census {
    highest_partition: Option<i32>,
    evidence: Evidence,
    volume: Volume,
}

impl<'a> Writer<'a> {
    pub(super) fn new(arguments: &'a Produce, producer: Producer, codec: Option<Codec>) -> Self {
        let by_key = arguments.by_key.then_some(Partitioning::ByKey(KeyHash::Murmur2));
        let router = match arguments.writing.partitioner.or(by_key) {
            Some(partitioning) => Router::fixed(producer.partitions(), partitioning),
            None => Router::for_new_records(producer.partitions()),
        };
        Self {
            arguments,
            codec: codec.unwrap_or(Codec::None),
            syntax: arguments.syntax(),
            admission: arguments.writing.admission(producer.limits()),
            producer,
            router,
            dumped_by: None,
            has_warned_of_age: false,
        }
    }

    /// Finds out what the input is, and refuses a file or a dump that could not be written to its end.
    pub(super) async fn check(&mut self, source: &mut Source) -> anyhow::Result<()> {
        if self.syntax != Syntax::Raw {
            let mut input = self.input();
            source.gather_head(|chunk| shows_its_kind(&mut input, chunk)).await.context("cannot read the input")?;
        }
        let mut census = self.take_census(source);
        if let Some(BadLine(line, fault)) = census.as_ref().err().and_then(anyhow::Error::downcast_ref)
            && let Some(&InvalidInput::Dumped(tool)) = fault.downcast_ref()
        {
            terminal::note(&format!(
                "Reading whole records, since line {line} is from {tool}; --raw takes lines as values."
            ));
            self.syntax = Syntax::Dump;
            self.dumped_by = Some(tool);
            census = self.take_census(source);
        }
        match census {
            Ok(census) if self.dumped_by.is_some() => self.plan_restore(census),
            Err(error) if self.dumped_by.is_some() || source.is_file() => Err(error),
            // Any other pipe is written up to its first bad line, however soon that comes.
            _ => Ok(()),
        }
    }

    fn take_census(&mut self, source: &Source) -> anyhow::Result<Census> {
        let mut input = self.input();
        let count = self.producer.partitions();
        let mut census =
            Census { highest_partition: None, evidence: Evidence::new(None, count), volume: Volume::new(count) };
        for chunk in source.preview() {
            each_entry(&mut input, &chunk.context("cannot read the input")?, |entry, _, now| {
                self.dumped_by = self.dumped_by.or(entry.dumped_by);
                census.highest_partition = census.highest_partition.max(entry.partition);
                if let Some((key, partition)) = entry.record.key.as_ref().zip(entry.partition) {
                    census.evidence.observe(key, partition);
                }
                let origin = self.arguments.target.partition().or(entry.partition).unwrap_or(0);
                census.volume.add(origin, content_bytes(&entry.record));
                let (record, _) = self.admit(entry, now)?;
                Ok(self.producer.check_size(&record, self.packing())?)
            })?;
        }
        Ok(census)
    }

    fn plan_restore(&mut self, Census { highest_partition, evidence, volume }: Census) -> anyhow::Result<()> {
        let Produce { target, writing, by_key, .. } = self.arguments;
        if target.partition().is_none() && writing.partitioner.is_none() {
            let router = Router::for_dump(self.producer.partitions(), highest_partition, evidence, *by_key);
            self.router = router.map_err(|why| writing::undecided(&why, target.topic()))?;
        }
        let limits = self.admission.limits;
        let overflow = volume.judge(&limits, target.partition().is_some() || self.router.keeps_partitions()).err();
        writing::judge_overflow(overflow, target.topic(), limits.codec.unwrap_or(self.codec) != Codec::None)?;
        writing.note_limits(target.topic(), self.producer.limits());
        Ok(())
    }

    /// Writes everything up to the end of the input, or up to its first bad line.
    pub(super) async fn write(&mut self, mut source: Source) -> anyhow::Result<()> {
        let mut input = self.input();
        while let Some(chunk) = source.next().await {
            let pushed = chunk
                .context("cannot read the input")
                .and_then(|chunk| each_entry(&mut input, &chunk, |entry, line, now| self.push(entry, line, now)));
            // Records gather only while there is a request to wait for, so a slow pipe's are never held back.
            if pushed.is_err() || source.is_idle() {
                self.producer.flush().await?;
            } else if self.producer.is_full() {
                self.producer.send().await?;
            }
            pushed?;
        }
        if input.resembles_records() {
            terminal::note("Each line became a value, JSON and all; --json reads such lines as whole records.");
        } else if input.has_skipped_blanks() {
            terminal::note("Left out blank lines; --raw keeps them.");
        }
        Ok(())
    }

    fn push(&mut self, entry: Entry, line: u64, now: Timestamp) -> anyhow::Result<()> {
        let target = &self.arguments.target;
        let origin = entry.partition;
        let (record, expiry) = self.admit(entry, now)?;
        if let Some(Unwelcome::Expired { age, limit }) = expiry.filter(|_| !self.has_warned_of_age) {
            self.has_warned_of_age = true;
            let age = words::duration(age);
            let limit = words::duration(limit);
            let topic = target.topic();
            terminal::note(&format!(
                "Warning: line {line} is {age} old, so a retention of {limit} may soon delete it from {topic}."
            ));
        }
        let placement = match target.partition() {
            Some(partition) => Ok(Placement::In(partition)),
            None => self.router.place(record.key.as_deref(), origin),
        };
        let placement =
            placement.map_err(|why| anyhow!("has a key, but {}", writing::undecided(&why, target.topic())))?;
        self.router.news().into_iter().for_each(writing::note_choice);
        Ok(self.producer.push(&record, placement, self.packing())?)
    }

    /// Completes a record from the arguments. One that was made up to be old passes, with the objection to it.
    fn admit(&self, entry: Entry, now: Timestamp) -> anyhow::Result<(Record, Option<Unwelcome>)> {
        let Produce { target, key, headers, writing, .. } = self.arguments;
        let mut record = entry.record;
        record.key = record.key.or_else(|| key.clone().map(Bytes::from));
        record.headers.extend_from_slice(headers);
        if writing.new_timestamps {
            record.timestamp = now;
        }
        match self.admission.judge(record.timestamp, record.key.is_some(), now) {
            Ok(()) => Ok((record, None)),
            Err(why @ Unwelcome::Expired { .. }) if entry.dumped_by.is_none() => Ok((record, Some(why))),
            Err(why) => bail!(writing::unwelcome(why, target.topic(), self.admission.limits)),
        }
    }

    fn packing(&self) -> Packing {
        Packing { codec: self.codec, may_change_codec: matches!(self.syntax, Syntax::Json | Syntax::Dump) }
    }

    fn input(&self) -> Input {
        let is_compressed = self.codec != Codec::None;
        let record_bytes = if is_compressed { MAX_DECOMPRESSED_BYTES } else { self.producer.limits().max_batch_bytes };
        Input::new(self.syntax, self.arguments.key_separator.clone(), record_bytes)
    }
}

/// A line's number, and the rest of a sentence that says what is wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("line {0} {1}")]
struct BadLine(u64, anyhow::Error);

/// Feeds the input, and shows `visit` each record that this completes, with its line and the time.
fn each_entry(
    input: &mut Input,
    chunk: &[u8],
    mut visit: impl FnMut(Entry, u64, Timestamp) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let now = clock::now();
    input.feed(chunk);
    while let Some(entry) = input.next_entry(now).transpose() {
        let line = input.line_number();
        entry
            .map_err(anyhow::Error::from)
            .and_then(|entry| visit(entry, line, now))
            .map_err(|fault| BadLine(line, fault))?;
    }
    Ok(())
}

fn shows_its_kind(input: &mut Input, chunk: &[u8]) -> bool {
    each_entry(input, chunk, |_, _, _| Ok(())).is_err() || input.has_shown_its_kind()
}

fn content_bytes(Record { key, value, headers, .. }: &Record) -> u64 {
    let headers = headers.iter().flat_map(|(key, value)| [Some(key), value.as_ref()]);
    [key.as_ref(), value.as_ref()].into_iter().chain(headers).flatten().map(|bytes| bytes.len() as u64).sum()
}
