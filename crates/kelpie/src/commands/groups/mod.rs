//! `kelpie groups`: list, describe and delete consumer groups, and copy one's offsets to another.

mod show;

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use kelpie_ops::rewind::{Destination, Request};
use kelpie_ops::{Target, groups};
use kelpie_wire::Str;

use super::deleting::Deletion;
use super::rewind::Mover;
use super::rows;
use crate::cluster::Cluster;
use crate::exit::{UsageError, ensure_all};

const EXAMPLES: &str = "\
Examples:
  kelpie groups                                    every group, with its state and its topics
  kelpie groups describe billing                   its members, their hosts and their partitions
  kelpie groups copy billing billing-v2 --execute  start a new group where another stands
  kelpie groups delete billing-old                 asks first; a script adds --yes";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Groups {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    // These may come after the action too. If they were global, clap would keep only those on one side.
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the groups, as `kelpie groups` alone does
    List {
        /// Names, or patterns such as 'billing-*'; without one, all
        #[arg(value_name = "GROUP")]
        words: Vec<String>,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Show groups' states, members, hosts and assignments
    Describe {
        /// Names, or patterns such as 'billing-*'
        #[arg(value_name = "GROUP", required = true)]
        words: Vec<String>,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Delete groups that have no members, and their commits
    Delete {
        /// The groups' names, none of which is taken for a pattern
        #[arg(value_name = "GROUP", required = true)]
        names: Vec<String>,
        #[command(flatten)]
        deletion: Deletion,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Move a group to where another stands, after showing the plan
    Copy {
        /// The group whose offsets are read
        #[arg(value_name = "GROUP")]
        source: String,
        /// The group that gets them, which need not exist
        #[arg(value_name = "TO_GROUP")]
        destination: String,
        /// Copy only this topic or partition; may be repeated
        #[arg(short, long = "topic", value_name = "TOPIC[:P]", value_delimiter = ',')]
        targets: Vec<Target>,
        #[command(flatten)]
        mover: Mover,
    },
}

impl Groups {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { action, json, cluster: earlier } = self;
        match action.unwrap_or_else(|| Action::List { words: Vec::new(), cluster: Cluster::default() }) {
            Action::List { words, cluster } => {
                describe(&earlier.followed_by(cluster)?, &words, |report| show::list(report, json))
            }
            Action::Describe { words, cluster } => {
                describe(&earlier.followed_by(cluster)?, &words, |report| show::descriptions(report, json))
            }
            Action::Delete { names, deletion, cluster } => {
                let names = unique(&names);
                deletion.ensure_can_ask()?;
                let outcomes = earlier.followed_by(cluster)?.ask(async |client| {
                    deletion.confirm(client, &names, "group", "every commit").await?;
                    anyhow::Ok(client.delete_groups(&names).await)
                })?;
                rows::GROUPS.outcomes(&outcomes, "deleted", json).and_then(|()| ensure_all(&outcomes))
            }
            Action::Copy { source, destination, targets, mover } => {
                copy(&source, &destination, targets, &mover.after(earlier)?)
            }
        }
    }
}

fn unique(names: &[String]) -> BTreeSet<Str> {
    names.iter().map(|name| name.as_str().into()).collect()
}

fn describe(
    cluster: &Cluster,
    words: &[String],
    show: impl FnOnce(&groups::Report) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let report = cluster.ask(async |client| groups::describe(client, &unique(words)).await)?;
    show(&report)?;
    ensure_all(&report.groups)?;
    report.unlisted.first().map_or(Ok(()), |error| bail!("some groups may be missing: {error}"))
}

fn copy(source: &str, destination: &str, targets: Vec<Target>, mover: &Mover) -> anyhow::Result<()> {
    ensure!(source != destination, UsageError(format!("group {source} cannot be copied onto itself")));
    mover.run(destination, async |client, _| {
        let commits = client.committed(&[source.into()].into()).await.pop_first().context("there was no answer")?.1?;
        ensure!(!commits.is_empty(), "group {source} has no commits to copy, or does not exist");
        Ok(Request { targets, ..Request::new(destination.into(), Destination::Copied(commits)) })
    })
}
