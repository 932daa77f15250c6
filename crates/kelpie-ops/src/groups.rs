//! Finding groups by name or by pattern, and describing them.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_client::{ByName, Client, Commits, Error, Group, ListedGroup, Listing};
use kelpie_wire::Str;

use crate::lag::is_unknown_group;
use crate::patterns::{expand, needs_list};

/// A group, with its commits.
#[derive(Debug, Clone)]
pub struct Description {
    /// Its state and its members.
    pub group: Group,
    /// Whether its members are known. They are not for a kind of group that can only be listed.
    pub has_details: bool,
    /// Where it will go on reading.
    pub commits: Commits,
}

impl Description {
    /// The topics in which it has a commit or a member.
    pub fn topics(&self) -> BTreeSet<&Str> {
        let assigned = self.group.members.iter().flat_map(|member| &member.assignment);
        assigned.chain(self.commits.keys()).map(|partition| &partition.topic).collect()
    }
}

/// Some groups at one moment.
#[derive(Debug)]
pub struct Report {
    /// Each one, or why it cannot be described.
    pub groups: ByName<Description>,
    /// Why some brokers did not list their groups, which are missing above.
    pub unlisted: Vec<Error>,
}

/// Describes the groups that names and patterns stand for, or every group if there is none of those.
pub fn describe<'a>(client: &'a Client, words: &'a BTreeSet<Str>) -> BoxFuture<'a, Result<Report, Error>> {
    Box::pin(async move {
        let Listing { found, failures } = if needs_list(words) {
            client.list_groups().await?
        } else {
            // An unreachable cluster is one failure, and not one for each group.
            client.metadata(&BTreeSet::new()).await?;
            Listing { found: BTreeMap::new(), failures: Vec::new() }
        };
        let names = expand(words, found.keys());
        let (described, mut commits) = tokio::join!(client.describe_groups(&names), client.committed(&names));
        let share_groups = described.iter().filter(|(_, group)| group.as_ref().is_ok_and(Group::is_share_group));
        commits.extend(client.share_start_offsets(&share_groups.map(|(name, _)| name.clone()).collect()).await);
        let describe = |((name, group), commits): ((Str, Result<Group, Error>), Result<Commits, Error>)| {
            let description = match (group, found.get(&name).cloned()) {
                (Err(error), Some(ListedGroup { protocol_type, state })) if is_unknown_group(&error) => {
                    let group = Group { protocol_type, state, epoch: None, members: Vec::new() };
                    Ok(Description { group, has_details: false, commits: Commits::new() })
                }
                (group, _) => group.and_then(|group| Ok(Description { group, has_details: true, commits: commits? })),
            };
            (name, description)
        };
        Ok(Report {
            groups: described.into_iter().zip(commits.into_values()).map(describe).collect(),
            unlisted: failures,
        })
    })
}
