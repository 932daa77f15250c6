//! `kelpie refound`: founding the quorum again on one controller's copy of the metadata.

use std::path::PathBuf;

use anyhow::Context;
use kelpie_controller::Refounding;
use kelpie_host::fs::access::hand_to_owner;
use kelpie_log::Survey;
use kelpie_metadata::METADATA_TOPIC;

use crate::clock::Clock;
use crate::terminal::{self, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie refound /var/lib/kelpie              show what this controller's copy holds
  kelpie refound /var/lib/kelpie --execute    make it the only voter

This is for when most controllers have lost their disks. Stop every node first, and run it on one controller only. If
a majority still has its disks, start those instead: nothing is lost then.")]
pub(crate) struct Refound {
    /// The controller's metadata.log.dir, which by default is the first of its log.dirs
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Make the change
    #[arg(long)]
    execute: bool,
}

impl Refound {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let survey = Survey::of(&self.directory)?;
        let node = survey.node;
        let refounding = Refounding::plan(survey.lock()?, survey.node)?;
        let image = refounding.image();
        let others = refounding.other_voters();
        if others.is_empty() {
            return terminal::print(&format!(
                "Node {node} is the only voter already. Start it, and the others join.\n"
            ));
        }
        let others: Vec<_> = others.iter().map(|(node, directory)| format!("{node} (directory {directory})")).collect();
        terminal::print(&format!(
            "Node {node} has the metadata of cluster {} up to offset {}, last changed at {}: {} and {}.\n\
             It becomes the only voter, in place of itself and nodes {}.\n",
            terminal::escape(&survey.cluster_id),
            image.end_offset(),
            Clock::new(false).show(refounding.last_change()),
            words::count(image.topics().count(), "topic"),
            words::count(image.brokers().count(), "broker"),
            others.join(", "),
        ))?;
        if self.execute {
            let outcome = refounding.execute();
            let metadata = self.directory.join(format!("{METADATA_TOPIC}-0"));
            let handed =
                [&self.directory, &metadata, &metadata.join("raft")].into_iter().try_for_each(|it| hand_to_owner(it));
            outcome?;
            handed.context("cannot give the new files to the owner of their folder")?;
            terminal::note("Founded the quorum again. Start this node, and then the others, which join it.");
        } else {
            terminal::note(
                "Later changes to the metadata are lost. If another controller has its disk, use the one with the higher \
                 offset.",
            );
            terminal::note("Nothing has changed. To found the quorum again here, stop every node and add --execute.");
        }
        Ok(())
    }
}
