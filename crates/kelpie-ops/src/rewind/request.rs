//! What a user asks for: which group, which of its partitions, and where to.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_client::{Commits, TopicPartition};
use kelpie_wire::{Offset, Str};

use super::{Budget, Error, Saved};
use crate::application::is_internal_topic;
use crate::target::is_chosen;
use crate::{Target, When};

/// A move of one group, before anything is known of the cluster.
#[derive(Debug, Clone)]
pub struct Request {
    /// The group to move.
    pub group: Str,
    /// The partitions to move. None means all that the destination lists, or else all of the group's topics.
    pub targets: Vec<Target>,
    /// Where to.
    pub destination: Destination,
    /// Whether a group that reads some topics may be given commits in others.
    pub allows_new_topics: bool,
    /// Whether to trust no lookup of a time, and go by the records alone.
    pub scan: bool,
    /// How much may be read only to count records.
    pub budget: Budget,
}

/// Where a group is to go. A record is one that a `read_committed` consumer gets: no marker, gap or aborted record.
/// For a share group that reads uncommitted, an aborted record is one too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    /// To the first record at or after a time, or to an end of the log.
    Time(When),
    /// To this offset in every partition.
    Offset(Offset),
    /// Past so many records, or back over them if it is negative. A partition without a commit stays.
    Shift(i64),
    /// Past so many records, from the log start if there is no commit.
    Skip(u32),
    /// To what a file says.
    Listed(BTreeMap<TopicPartition, Listed>),
    /// To where another group stands, in each topic that the other has commits in.
    Copied(Commits),
    /// Back to where it stood before a rewind.
    Saved(Saved),
}

impl Destination {
    /// Whether it is counted from where the group stands.
    pub fn is_relative(&self) -> bool {
        matches!(self, Self::Shift(_) | Self::Skip(_))
    }
}

/// What a file says of one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    /// Its commit.
    At(Offset),
    /// The group had no commit there.
    NoCommit,
}

/// The partitions that a request comes to.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Scope {
    pub(super) targets: Vec<Target>,
    /// The internal topics of Kafka Streams that were left out.
    pub(super) internal: BTreeSet<Str>,
}

impl Request {
    /// A request about all of a group's topics, with the defaults.
    pub fn new(group: Str, destination: Destination) -> Self {
        Self { group, targets: vec![], destination, allows_new_topics: false, scan: false, budget: Budget::DEFAULT }
    }

    /// Chooses among the topics that the group reads, so that a slip of the hand gives it no commits in another's.
    pub(super) fn scope(&self, read: &BTreeSet<Str>) -> Result<Scope, Error> {
        let named = match &self.destination {
            Destination::Listed(listed) => self.narrow(listed.keys())?,
            Destination::Copied(commits) => {
                let topics: BTreeSet<_> = commits.keys().map(|partition| &partition.topic).collect();
                match self.targets.iter().find(|target| !commits.keys().any(|it| target.covers(it))) {
                    Some(missing) => return Err(Error::NothingToCopy(missing.clone())),
                    None if self.targets.is_empty() => topics.into_iter().cloned().map(Target::from).collect(),
                    None => self.targets.clone(),
                }
            }
            _ => self.targets.clone(),
        };
        if named.is_empty() {
            // What is read again from its inputs goes through these again, so moving them too would double it.
            let (internal, inputs): (BTreeSet<_>, _) =
                read.iter().cloned().partition(|topic| is_internal_topic(&self.group, topic));
            let targets: Vec<_> = inputs.into_iter().map(Target::from).collect();
            return if targets.is_empty() {
                Err(Error::NoPartitions(self.group.clone()))
            } else {
                Ok(Scope { targets, internal })
            };
        }
        match named.iter().find(|target| !read.contains(target.topic())) {
            Some(foreign) if !read.is_empty() && !self.allows_new_topics => {
                Err(Error::ForeignTopic { group: self.group.clone(), topic: foreign.topic().clone() })
            }
            _ => Ok(Scope { targets: named, ..Scope::default() }),
        }
    }

    fn narrow<'a>(&self, listed: impl Iterator<Item = &'a TopicPartition>) -> Result<Vec<Target>, Error> {
        let chosen: Vec<_> = listed.filter(|partition| is_chosen(&self.targets, partition)).collect();
        match self.targets.iter().find(|target| !chosen.iter().any(|partition| target.covers(partition))) {
            Some(missing) => Err(Error::Unlisted(missing.clone())),
            None => Ok(chosen.into_iter().cloned().map(Target::from).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The targets that a request of group `app` comes to, or why there are none.
    fn scope(request: Request, targets: &[&str], read: &[&str]) -> String {
        let request = Request { targets: targets.iter().map(|target| target.parse().unwrap()).collect(), ..request };
        match request.scope(&read.iter().copied().map(Str::from).collect()) {
            Ok(scope) => scope.targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    fn earliest() -> Request {
        Request::new("app".into(), Destination::Time(When::Earliest))
    }

    #[test]
    fn only_a_group_that_reads_nothing_takes_any_topic_unasked() {
        assert_eq!(scope(earliest(), &[], &["a", "b"]), "a b");
        assert_eq!(scope(earliest(), &["b:1"], &[]), "b:1");
        assert!(scope(earliest(), &[], &[]).contains("--topic"));
        assert!(scope(earliest(), &["b"], &["a"]).contains("does not read topic b"));
        assert_eq!(scope(Request { allows_new_topics: true, ..earliest() }, &["b"], &["a"]), "b");
    }

    #[test]
    fn the_internal_topics_of_streams_move_only_if_named() {
        let read = ["app-counts-repartition", "words"];
        assert_eq!(scope(earliest(), &[], &read), "words");
        assert_eq!(scope(earliest(), &read[..1], &read), read[0]);
    }

    #[test]
    fn targets_choose_among_the_rows_of_a_file() {
        let row = |topic: &str| (TopicPartition { topic: topic.into(), partition: 0 }, Listed::NoCommit);
        let file = || Request::new("app".into(), Destination::Listed([row("a"), row("b")].into()));
        assert_eq!(scope(file(), &[], &["a", "b"]), "a:0 b:0");
        assert_eq!(scope(file(), &["a"], &["a"]), "a:0");
        assert_eq!(scope(file(), &["a:1"], &["a"]), "the file has no offset for a:1");
    }
}
