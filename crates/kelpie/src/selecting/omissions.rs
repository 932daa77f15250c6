//! Telling the user of all that is not in an answer, or that holds it up.

use anyhow::bail;
use kelpie_ops::replay::{Caveat, Notice, Skipped};
use kelpie_records::{Decoder, Trouble};

use crate::terminal::{self, words};

/// How many partitions get the same note before the rest are only counted.
const MAX_CAVEATS: usize = 5;
/// How many records are named before the rest are only counted.
const MAX_NAMED: u64 = 50;
/// It ends each note about reading on for late records.
pub(crate) const LATE: &str = "--late DURATION stops sooner";

/// The records that a filter could neither take nor rule out.
#[derive(Debug, Default)]
pub(crate) struct Omissions {
    undecodable: u64,
    failed: Failures,
    unshown: Failures,
}

/// How many records jq failed on, and what it said of the first.
#[derive(Debug, Default)]
struct Failures(Option<(u64, String)>);

impl Omissions {
    /// Counts a record, and gives a note if there is one to show now.
    pub(crate) fn add(&mut self, Skipped { source, moment, trouble }: Skipped) -> Option<String> {
        let offset = moment.offset;
        let (failures, why) = match trouble {
            Trouble::Undecodable(why) => {
                self.undecodable += 1;
                return (self.undecodable <= MAX_NAMED)
                    .then(|| format!("Cannot decode offset {offset} of {source}: {why}."));
            }
            Trouble::Failed(why) => (&mut self.failed, why),
            Trouble::Unshown(why) => (&mut self.unshown, why),
        };
        failures.0.get_or_insert_with(|| (0, format!("offset {offset} of {source}: {why}"))).0 += 1;
        None
    }

    /// Counts the records that jq failed on, and fails if any could not be decoded.
    pub(crate) fn conclude(&self) -> anyhow::Result<()> {
        for (failures, fate) in [(&self.failed, "did not match"), (&self.unshown, "matched and gave no result")] {
            if let Some((count, first)) = &failures.0 {
                let records = words::count(*count, "record");
                terminal::note(&format!("jq failed on {records}, which {fate}. The first is {first}"));
            }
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
            format!("The log is past the range, with {rest} left to check for any that came late; {LATE}.")
        }
        Notice::Held(partition, offset) => {
            format!("Waiting for the transaction that is open at offset {offset} of {partition}.")
        }
        Notice::Added(partition) => format!("Partition {partition} is new, and is read from its start."),
    }
}
