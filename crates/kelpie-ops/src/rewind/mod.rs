//! Moving a group's commits or start offsets: the plan, the way back, and the proof that it worked.

mod count;
mod counting;
mod destinations;
mod execution;
pub mod file;
mod history;
mod markers;
mod plan;
mod request;
mod shift;
mod step;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Client, Commit, Group, Member, TopicPartition};
use kelpie_wire::Str;

pub use self::count::{Budget, Count, Cut, Disorder, Uncounted};
pub use self::execution::execute;
pub use self::history::{History, HistoryError, Saved};
pub use self::plan::Plan;
pub use self::request::{Destination, Listed, Request};
pub use self::step::{Caveat, Effect, Move, Obstacle};
use crate::lag::{is_unknown_group, sole};
use crate::{GroupKind, NotConsumers};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A commit, or the lack of one, for each of some partitions.
pub type Positions = BTreeMap<TopicPartition, Option<Commit>>;

/// Why a rewind did not happen, or not in full.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] crate::Error),
    #[error(transparent)]
    History(#[from] HistoryError),
    #[error(transparent)]
    NotConsumers(#[from] NotConsumers),
    #[error("group {0} does not exist; to give it a start, use rewind with --to and --topic")]
    NoGroup(Str),
    #[error("group {0} has no commits in any input; to give it a start, use rewind with --to and --topic")]
    NoPartitions(Str),
    #[error("group {group} does not read topic {topic}; if it is meant to, add --allow-new-topics")]
    ForeignTopic { group: Str, topic: Str },
    #[error("group {group} is a {} group now, and the saved offsets are from when it was a {} group", now.name(), then.name())]
    OtherKind { group: Str, then: GroupKind, now: GroupKind },
    #[error("the file has no offset for {0}")]
    Unlisted(crate::Target),
    #[error("the other group has no commit in {0}")]
    NothingToCopy(crate::Target),
    #[error("nothing was changed, because {partition} failed: {cause}")]
    Incomplete { partition: TopicPartition, cause: String },
    #[error("nothing was changed, because the group has committed in {0} since the plan was made")]
    Outdated(TopicPartition),
    #[error("nothing was changed, because the group has finished records in {0} since the plan was made")]
    Acknowledged(TopicPartition),
    #[error("nothing was skipped, because the group has committed in {0} meanwhile, so other records are next now")]
    Overtaken(TopicPartition),
    #[error("nothing was changed, because topic {0} was deleted and made again since the plan was made")]
    Replaced(Str),
    #[error("nothing was changed, because moving a group takes the right to Read topic {0}")]
    ReadDenied(Str),
    #[error("nothing was changed: {0}")]
    Refused(kelpie_client::Error),
    #[error("{partition} did not move ({cause}), but other partitions may have; rewind --undo takes them back")]
    Partial { partition: TopicPartition, cause: String },
    #[error("the offsets were sent but cannot be read back: {0}")]
    Unconfirmed(kelpie_client::Error),
}

impl From<kelpie_client::Error> for Error {
    fn from(error: kelpie_client::Error) -> Self {
        Self::Cluster(error.into())
    }
}

/// The members that keep a group from being moved. A group that has expired has none.
pub fn members<'a>(client: &'a Client, group: &'a Str) -> BoxFuture<'a, Result<Vec<Member>, Error>> {
    Box::pin(async move { Ok(describe(client, group).await?.map(|group| group.members).unwrap_or_default()) })
}

/// Returns as soon as a group has no members.
pub async fn await_empty(client: &Client, group: &Str) -> Result<(), Error> {
    while !members(client, group).await?.is_empty() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

async fn describe(client: &Client, group: &Str) -> Result<Option<Group>, kelpie_client::Error> {
    match sole(client.describe_groups(&[group.clone()].into()).await) {
        Err(error) if is_unknown_group(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}
