//! Telling the user of all that is not in an answer, or that holds it up.

use anyhow::bail;
use kelpie_ops::replay::{Caveat, Notice, Skipped};
use kelpie_records::{Decoder, Trouble};

use crate::terminal::{self, words};

/// How many partitions get the same note before the rest are only counted.
const MAX_CAVEATS: usize = 5;
/// How many records are named before the rest are only counted.
const MAX_NAMED: u64 = 50;

/// The records that a filter could neither take nor rule out.
#[derive(Debug, Default)]
pub(crate) struct Omissions {
    undecodable: u64,
    failed: u64,
    first_failure: Option<String>,
}

impl Omissions {
    /// Counts a record, and gives a note if there is one to show now.
    pub(crate) fn add(&mut self, Skipped { source, moment, trouble }: Skipped) -> Option<String> {
        let offset = moment.offset;
        match trouble {
            Trouble::Undecodable(why) => {
                self.undecodable += 1;
                (self.undecodable <= MAX_NAMED).then(|| format!("Cannot decode offset {offset} of {source}: {why}."))
            }
            Trouble::Failed(why) => {
                self.failed += 1;
                self.first_failure.get_or_insert_with(|| format!("offset {offset} of {source}: {why}"));
                None
            }
        }
    }

    /// Counts the records that jq failed on, and fails if any could not be decoded.
    pub(crate) fn conclude(&self) -> anyhow::Result<()> {
        if let Some(first) = &self.first_failure {
            let records = words::count(self.failed, "record");
            terminal::note(&format!("jq failed on {records}, which did not match. The first is {first}"));
        }
        match self.undecodable {
            0 => Ok(()),
            count @ ..=MAX_NAMED => {
                bail!("{} could not be decoded, so the answer is not whole", words::count(count, "record"))
            }
            count => bail!(
                "{count} records could not be decoded, so the answer is not whole; the first {MAX_NAMED} are named above"
            ),
        }
    }
}

pub(crate) fn note_caveats(caveats: &[Caveat]) {
    caveats.iter().take(MAX_CAVEATS).for_each(|caveat| terminal::note(&caveat.to_string()));
    if let Some(more @ 1..) = caveats.len().checked_sub(MAX_CAVEATS) {
        terminal::note(&format!("There are such notes on {more} more of the partitions."));
    }
}

pub(crate) fn note_shown_raw(decoder: &Decoder) {
    decoder.shown_raw().inspect(|first| terminal::note(&format!("Some bytes are shown as they are, as at {first}.")));
}

pub(crate) fn notice(notice: &Notice) -> String {
    match notice {
        Notice::Trailing(offsets) => {
            let rest = words::count(*offsets, "record");
            format!(
                "The log is past the range, with {rest} left to check for any that came late; --late DURATION stops sooner."
            )
        }
        Notice::Held(partition, offset) => {
            format!("Waiting for the transaction that is open at offset {offset} of {partition}.")
        }
        Notice::Added(partition) => format!("Partition {partition} is new, and is read from its start."),
    }
}
