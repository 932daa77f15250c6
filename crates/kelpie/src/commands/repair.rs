//! `kelpie repair`: what a damaged partition has lost, and cutting that out of it.

use std::path::PathBuf;

use anyhow::Context;
use kelpie_host::fs::access::hand_to_owner;
use kelpie_log::{Loss, PartitionName};

use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::terminal::{self, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie repair /var/lib/kelpie orders-0              show what would be lost
  kelpie repair /var/lib/kelpie orders-0 --execute    cut it out

The node must be stopped. If another replica is in sync, start the node instead: it copies the partition again, and
nothing is lost.")]
pub(crate) struct Repair {
    /// The one of the node's log.dirs that has the partition
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The name of its folder, such as orders-0
    #[arg(value_name = "TOPIC-PARTITION", value_parser = parse_name)]
    partition: PartitionName,
    /// Make the change
    #[arg(long)]
    execute: bool,
}

impl Repair {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let repair = kelpie_log::Repair::plan(&self.directory, &self.partition)?;
        if repair.losses.is_empty() {
            return terminal::print(&format!("{} needs no repair.\n", self.partition));
        }
        let mut table =
            Table::new(vec![Left("SEGMENT"), Right("AT BYTE"), Right("BYTES"), Left("LOST OFFSETS"), Left("CAUSE")]);
        for Loss { path, bytes, offsets, cause } in &repair.losses {
            let lost = if offsets.is_empty() {
                "unknown".into()
            } else {
                format!("{} to {}", offsets.start, offsets.end + -1)
            };
            let segment = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            table.push(
                [segment, bytes.start.to_string(), (bytes.end - bytes.start).to_string(), lost, cause.clone()],
                "",
            );
        }
        table.print()?;
        if repair.has_transactions {
            terminal::note(
                "If a transaction's marker is among them, read_committed consumers may get the wrong verdict on it.",
            );
        }
        let lost =
            words::count(repair.losses.iter().map(|loss| loss.offsets.end - loss.offsets.start).sum::<i64>(), "offset");
        if self.execute {
            let outcome = repair.execute();
            let folder = self.directory.join(self.partition.to_string());
            let handed = [&self.directory, &folder].into_iter().try_for_each(|folder| hand_to_owner(folder));
            outcome?;
            handed.context("cannot give the new files to the owner of their folder")?;
            terminal::note(&format!(
                "Gave up {lost}. Each damaged segment is kept as .log.damaged, until you remove it."
            ));
        } else {
            terminal::note(&format!("Nothing has changed. To give up {lost}, add --execute."));
        }
        Ok(())
    }
}

fn parse_name(text: &str) -> Result<PartitionName, &'static str> {
    let name = PartitionName::of_folder(text.trim_end_matches('/'));
    name.filter(|name| {
        kelpie_metadata::validate_topic_name(&name.topic).is_ok() && &*name.topic != kelpie_metadata::METADATA_TOPIC
    })
    .ok_or("expected a topic's name, a dash and a number, such as orders-0")
}
