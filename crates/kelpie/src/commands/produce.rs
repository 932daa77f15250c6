//! `kelpie produce`: lines, or what `replay` printed, into a topic.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, anyhow, bail};
use clap::builder::NonEmptyStringValueParser;
use kelpie_client::Client;
use kelpie_ops::Target;
use kelpie_ops::produce::{Input, Placement, Producer, Syntax};
use kelpie_wire::{Bytes, ErrorCode, Str};
use tokio::sync::mpsc;

use crate::clock;
use crate::cluster::Cluster;
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  echo hello | kelpie produce orders                    a record for each line
  kelpie produce orders pairs.txt --key-separator :     lines such as key:value, partitioned by key
  kelpie produce orders:0 --header source=backfill      what you type, to one partition
  kelpie produce orders --json < orders.jsonl           whole records, as replay --json prints them";

const CHUNK_BYTES: usize = 64 << 10;
/// How far reading may run ahead of the brokers.
const CHUNKS_AHEAD: usize = 64;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Produce {
    /// A topic, or one of its partitions
    #[arg(value_name = "TOPIC[:P]")]
    target: Target,
    /// The file to read [default: standard input]
    file: Option<PathBuf>,
    /// Read each line as a whole record in JSON, of which only "value" is required
    #[arg(long, conflicts_with_all = ["raw", "key_separator"])]
    json: bool,
    /// Keep each line's bytes exactly, instead of reading text, trimming spaces and skipping blank lines
    #[arg(long)]
    raw: bool,
    /// Give this key to every record that has none
    #[arg(short, long, conflicts_with = "key_separator")]
    key: Option<String>,
    /// Take what comes before this text in each line as the key
    #[arg(short = 'K', long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// Partition whole records by their keys, instead of keeping the partitions that they name
    #[arg(long, conflicts_with = "raw")]
    by_key: bool,
    /// Add this header to every record; may be repeated
    #[arg(short = 'H', long = "header", value_name = "KEY=VALUE", value_parser = header)]
    headers: Vec<(Bytes, Option<Bytes>)>,
    #[command(flatten)]
    cluster: Cluster,
    #[arg(skip)]
    has_warned: Cell<bool>,
}

impl Produce {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let source: Box<dyn Read + Send> = match self.file.as_ref().filter(|path| path.as_os_str() != "-") {
            Some(path) => Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?),
            None => Box::new(io::stdin()),
        };
        self.cluster.ask(async |client| {
            self.target.check(client).await.map_err(advise)?;
            let mut producer = open(client, self.target.topic()).await?;
            if self.file.is_none() && io::stdin().is_terminal() {
                terminal::note("Each line becomes a record. End with Ctrl-D.");
            }
            let syntax = self.json.then_some(Syntax::Json).or(self.raw.then_some(Syntax::Raw));
            let mut input = Input::new(syntax, self.key_separator.clone(), producer.max_batch_bytes());
            let outcome = self.pour(read_ahead(source), &mut input, &mut producer).await;
            let tally = format!("{} to {}", words::count(producer.written(), "record"), self.target);
            outcome.with_context(|| format!("stopped after writing {tally}"))?;
            if syntax.is_none() && input.syntax() == Some(Syntax::Json) {
                terminal::note("Read the lines as whole records, since replay wrote them; --raw takes them as values.");
            } else if input.has_tidied() {
                terminal::note("Left out blank lines and spaces at the ends of lines; --raw keeps them.");
            }
            terminal::note(&format!("Wrote {tally}."));
            anyhow::Ok(())
        })
    }

    /// Writes everything up to the end of the input, or up to its first bad line.
    async fn pour(&self, mut chunks: Chunks, input: &mut Input, producer: &mut Producer) -> anyhow::Result<()> {
        while let Some(chunk) = chunks.recv().await {
            let pushed = chunk.context("cannot read the input").and_then(|chunk| self.push(&chunk, input, producer));
            // Records gather only while there is a request to wait for, so a slow pipe's are never held back.
            if pushed.is_err() || chunks.is_empty() {
                producer.flush().await?;
            } else if producer.is_full() {
                producer.send().await?;
            }
            pushed?;
        }
        Ok(())
    }

    fn push(&self, chunk: &[u8], input: &mut Input, producer: &mut Producer) -> anyhow::Result<()> {
        let now = clock::now();
        let key = self.key.clone().map(Bytes::from);
        input.feed(chunk);
        while let Some(read) = input.next_record(now).transpose() {
            let line = input.line_number();
            let (mut record, partition) = read.map_err(|error| anyhow!("line {line} {error}"))?;
            record.key = record.key.or_else(|| key.clone());
            record.headers.extend_from_slice(&self.headers);
            let placement = self.placement(partition);
            if self.target.partition().is_none() && !self.has_warned.get() && producer.strays(&record, placement) {
                self.has_warned.set(true);
                terminal::note(&format!(
                    "Warning: line {line} keeps its partition, but the Java client sends its key to another in this \
                     topic; --by-key follows the keys."
                ));
            }
            if let Err(error) = producer.push(&record, placement) {
                bail!("line {line} {error}");
            }
        }
        Ok(())
    }

    /// Where a record goes, given the partition that its line names.
    fn placement(&self, named: Option<i32>) -> Placement {
        match (self.target.partition(), named) {
            (None, Some(named)) if self.by_key => Placement::From(named),
            (Some(partition), _) | (None, Some(partition)) => Placement::In(partition),
            (None, None) => Placement::ByKey,
        }
    }
}

/// Pieces of input, of which the last is empty or an error.
type Chunks = mpsc::Receiver<io::Result<Vec<u8>>>;

fn read_ahead(mut source: impl Read + Send + 'static) -> Chunks {
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = source.read(&mut buffer).map(|read| buffer[..read].to_vec());
            let is_last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
            if sender.blocking_send(chunk).is_err() || is_last {
                return;
            }
        }
    });
    chunks
}

/// Opens a topic for writing. A misspelt name must not create one.
pub(super) async fn open(client: &Client, topic: &Str) -> anyhow::Result<Producer> {
    Producer::open(client, topic).await.map_err(|error| advise(error.into()))
}

fn advise(error: kelpie_ops::Error) -> anyhow::Error {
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

fn header(text: &str) -> Result<(Bytes, Option<Bytes>), &'static str> {
    let (key, value) = text.split_once('=').ok_or("a header is written KEY=VALUE")?;
    Ok((key.to_owned().into(), Some(value.to_owned().into())))
}
