//! `kelpie skip`: moving a group past the record that it is stuck on.

use kelpie_ops::Target;
use kelpie_ops::rewind::{Destination, Request};

use super::rewind::Mover;

const EXAMPLES: &str = "\
Examples:
  kelpie skip billing orders:3                      show the plan; a terminal then asks
  kelpie skip billing orders:3 --count 5 --execute  skip five records, without asking
  kelpie skip billing orders:3 --wait --execute     act as soon as the consumers stop
  kelpie rewind billing --undo --execute            go back to before the skip";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Skip {
    /// The consumer group or share group to move
    group: String,
    /// The partition in which it is stuck
    #[arg(value_name = "TOPIC:P", value_parser = one_partition)]
    partition: Target,
    /// How many records to skip; markers, aborted records and the gaps of compaction do not count
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    #[command(flatten)]
    mover: Mover,
}

impl Skip {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let request = Request::new(self.group.as_str().into(), Destination::Skip(self.count));
        self.mover.run(&self.group, async |_, _| Ok(Request { targets: vec![self.partition], ..request }))
    }
}

fn one_partition(text: &str) -> anyhow::Result<Target> {
    let target: Target = text.parse()?;
    anyhow::ensure!(target.partition().is_some(), "name one partition, as in {target}:0");
    Ok(target)
}
