//! `kelpie rewind`: moving a group to a time or an offset, and back.

mod mover;
mod view;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use kelpie_ops::Target;
use kelpie_ops::rewind::{Budget, Destination, History, Request, file};
use kelpie_wire::Offset;

pub(super) use self::mover::Mover;
use crate::clock::{Announce, Clock};
use crate::{terminal, xdg};

const EXAMPLES: &str = "\
Examples:
  kelpie rewind billing --to 14:05                          show the plan; a terminal then asks
  kelpie rewind billing --to -2h --topic orders --execute   move one topic, without asking
  kelpie rewind billing --to 14:05 --wait --execute         act as soon as the consumers stop
  kelpie rewind billing --to-offset 640 --topic orders:3    move one partition to an offset
  kelpie rewind billing --by -100                           read each partition's last 100 records again
  kelpie rewind billing --from-file offsets.csv             take the offsets from a file
  kelpie rewind billing --undo --execute                    go back to before the last rewind or skip";

const DESTINATIONS: [&str; 5] = ["to", "to_offset", "by", "from_file", "undo"];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("destination").required(true).args(DESTINATIONS))]
pub(crate) struct Rewind {
    /// The consumer group or share group to move
    group: String,
    /// Move to the first record at or after this time: now, -2h, '90m ago', 14:05, '2026-12-25 14:05', a date,
    /// RFC 3339, epoch milliseconds, earliest or latest
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    to: Option<String>,
    /// Move to this offset, which is then the next to be read
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(0..))]
    to_offset: Option<i64>,
    /// Move by so many records in each partition: back if negative, and forward if positive
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    by: Option<i64>,
    /// Move to the offsets in the CSV of kafka-consumer-groups.sh --export, or the JSON of rewind, lag or offsets --at;
    /// - is stdin
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Restore the offsets from before the last rewind or skip; again, those from before the one before
    #[arg(long)]
    undo: bool,
    /// Move only this topic or partition; may be repeated
    #[arg(short, long = "topic", value_name = "TOPIC[:P]", value_delimiter = ',')]
    targets: Vec<Target>,
    /// Trust no lookup of a time, and count every record, however much of the log that reads
    #[arg(long)]
    scan: bool,
    /// Read and show times in UTC instead of local time
    #[arg(long)]
    utc: bool,
    #[command(flatten)]
    mover: Mover,
}

impl Rewind {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let clock = Clock::new(self.utc);
        let stated = self.stated_destination(&clock)?;
        self.mover.run(&self.group, async |_, history| {
            let destination = stated.map_or_else(|| self.saved_destination(history, &clock), Ok)?;
            let targets = self.targets.clone();
            let scan = self.scan;
            let budget = if scan { Budget::UNLIMITED } else { Budget::DEFAULT };
            Ok(Request { targets, scan, budget, ..Request::new(self.group.as_str().into(), destination) })
        })
    }

    /// Any but that of an undo, which depends on the cluster.
    fn stated_destination(&self, clock: &Clock) -> anyhow::Result<Option<Destination>> {
        if let Some(text) = &self.to {
            let when = clock.parse(text)?;
            clock.announce(text, when);
            return Ok(Some(Destination::Time(when)));
        }
        if let Some(path) = &self.from_file {
            let context = || format!("cannot take offsets from {}", path.display());
            let listed = file::parse(&read(path).with_context(context)?, &self.group).with_context(context)?;
            return Ok(Some(Destination::Listed(listed)));
        }
        Ok(self.to_offset.map(Offset).map(Destination::Offset).or(self.by.map(Destination::Shift)))
    }

    fn saved_destination(&self, history: &History, clock: &Clock) -> anyhow::Result<Destination> {
        let Some(saved) = history.latest(&self.targets)? else {
            bail!(
                "there is nothing to undo: this machine has no saved offsets of group {} in this cluster",
                self.group
            );
        };
        terminal::note(&format!("Going back to the offsets from before the rewind of {}.", clock.show(saved.at)));
        Ok(Destination::Saved(saved))
    }
}

/// Where the offsets from before each move are saved.
pub(crate) fn state_directory() -> anyhow::Result<PathBuf> {
    let state = xdg::directory("XDG_STATE_HOME", ".local/state");
    let directory =
        state.context("there is no home directory to save offsets in; set XDG_STATE_HOME")?.join("kelpie/rewinds");
    if let Err(cause) = kelpie_host::fs::access::close_to_others(&directory) {
        terminal::note(&format!("Warning: cannot close {} to other users: {cause}.", directory.display()));
    }
    Ok(directory)
}

/// Reads one byte more than a file of offsets may have, at most.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(file::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
