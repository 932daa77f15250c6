//! The commands, a module each. One that needs a runtime builds the kind that suits it.

mod acls;
mod cluster;
mod completions;
mod console;
mod context;
mod deleting;
mod demo;
mod groups;
mod inspect;
mod kafka_tools;
mod lag;
mod manual;
mod naming;
mod offsets;
mod produce;
mod quotas;
mod recover;
mod refound;
mod repair;
mod replay;
mod rewind;
mod rows;
mod search;
mod serve;
mod skip;
mod timeline;
mod topics;
mod users;
mod why;
mod worker;
mod writing;

pub(crate) use self::kafka_tools::KafkaTool;
use crate::exit::UsageError;

/// A Kafka-compatible broker built for reading, and tools that work with any Kafka cluster.
#[derive(Debug, clap::Parser)]
#[command(version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    // It lets the option come before the command too. Each command that connects has its own, and gets this value.
    #[arg(long, global = true, hide = true, value_name = "NAME")]
    context: Option<String>,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        use Command::{Context, Demo, Inspect, Refound, Repair, Serve};
        if self.context.is_some()
            && matches!(self.command, Serve(_) | Demo(_) | Inspect(_) | Repair(_) | Refound(_) | Context(_))
        {
            anyhow::bail!(UsageError("this command connects to no cluster, so it takes no --context".into()));
        }
        self.command.run()
    }
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Run a broker, or a cluster on this machine
    Serve(serve::Serve),
    /// Open the console on a small shop in the middle of an incident, to try everything on
    Demo(demo::Demo),
    /// Open the web console, on any Kafka cluster
    Console(Box<console::Console>),
    /// Find records by their text, key, headers or fields, and print, count or export them
    Search(Box<search::Search>),
    /// Show what each partition holds, or find the offset at a time
    Offsets(offsets::Offsets),
    /// Show how far behind consumer groups are, in records and in seconds
    Lag(lag::Lag),
    /// Say why a group is not moving, and what would fix it
    Why(why::Why),
    /// Move a group to a time or an offset, after showing the plan, with a way back
    Rewind(rewind::Rewind),
    /// Move a group past the record that it is stuck on, after showing the plan, with a way back
    Skip(skip::Skip),
    /// Print or copy the committed records between two times
    Replay(Box<replay::Replay>),
    /// Chart a topic's records over time
    Timeline(Box<timeline::Timeline>),
    /// Write lines, or what replay printed, to a topic
    Produce(produce::Produce),
    /// List, create, describe, alter and delete topics
    Topics(topics::Topics),
    /// List, describe and delete consumer groups, or copy one's offsets to another
    Groups(groups::Groups),
    /// List, add and delete ACLs
    Acls(Box<acls::Acls>),
    /// List SCRAM users, and set and delete their passwords
    Users(Box<users::Users>),
    /// List, set and delete client quotas
    Quotas(Box<quotas::ClientQuotas>),
    /// Show the brokers, the quorum, and what is unhealthy; elect leaders, and drain or balance brokers
    Cluster(Box<cluster::ClusterCommand>),
    /// Check a stopped broker's data directory, Kafka's or Kelpie's, and change nothing
    Inspect(inspect::Inspect),
    /// Show what a damaged partition has lost, and cut that out so that it opens
    Repair(repair::Repair),
    /// Let a partition whose files have gone go on without those records, after showing the plan
    Recover(recover::Recover),
    /// Found the quorum again on one controller's metadata, after most have lost their disks
    Refound(refound::Refound),
    /// Keep names for clusters, and select one
    Context(context::ContextCommand),
    /// Print a script that completes commands in a shell
    Completions(completions::Completions),
    /// Write the manual pages
    #[command(hide = true)]
    Manual(manual::Manual),
    #[command(hide = true)]
    Worker,
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(command) => command.run(),
            Self::Demo(command) => command.run(),
            Self::Console(command) => command.run(),
            Self::Search(command) => command.run(),
            Self::Offsets(command) => command.run(),
            Self::Lag(command) => command.run(),
            Self::Why(command) => command.run(),
            Self::Rewind(command) => command.run(),
            Self::Skip(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Timeline(command) => command.run(),
            Self::Produce(command) => command.run(),
            Self::Topics(command) => command.run(),
            Self::Groups(command) => command.run(),
            Self::Acls(command) => command.run(),
            Self::Users(command) => command.run(),
            Self::Quotas(command) => command.run(),
            Self::Cluster(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Repair(command) => command.run(),
            Self::Recover(command) => command.run(),
            Self::Refound(command) => command.run(),
            Self::Context(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Manual(command) => command.run(),
            Self::Worker => worker::run(),
        }
    }
}
