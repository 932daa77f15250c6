//! Moving a group's commits: the plan, the way back, and the proof that it worked.

mod history;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kelpie_client::{Client, Commit, Commits, Member, TopicPartition};
use kelpie_wire::{ErrorCode, Str, Timestamp};

pub use self::history::{History, HistoryError, Saved};
pub use self::plan::{Caveat, Effect, Move, Plan};
use crate::lag::{is_unknown_group, sole};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The answers which prove that a commit was not stored. After any other it may yet be.
const REFUSALS: [ErrorCode; 4] = [
    ErrorCode::UNKNOWN_MEMBER_ID,
    ErrorCode::REBALANCE_IN_PROGRESS,
    ErrorCode::GROUP_AUTHORIZATION_FAILED,
    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
];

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
    #[error("group {0} has no commits and reads nothing, so there is nothing to rewind")]
    NoPartitions(Str),
    #[error("group {group} does not read topic {topic}")]
    ForeignTopic { group: Str, topic: Str },
    #[error("nothing was changed, because {partition} failed: {cause}")]
    Incomplete { partition: TopicPartition, cause: String },
    #[error("nothing was changed, because the group has committed since the plan was made")]
    Outdated,
    #[error("nothing was changed: {0}")]
    Refused(kelpie_client::Error),
    #[error("{partition} did not move ({cause}), but other partitions may have; --undo takes them back")]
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
pub async fn members(client: &Client, group: &Str) -> Result<Vec<Member>, Error> {
    match sole(client.describe_groups(&[group.clone()].into()).await) {
        Ok(group) => Ok(group.members),
        Err(error) if is_unknown_group(&error) => Ok(vec![]),
        Err(error) => Err(error.into()),
    }
}

/// Returns as soon as a group has no members.
pub async fn await_empty(client: &Client, group: &Str) -> Result<(), Error> {
    while !members(client, group).await?.is_empty() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Carries out a rewind, once the positions that it leaves are safe on disk.
pub async fn execute(client: &Client, plan: &Plan, history: &History, now: Timestamp) -> Result<(), Error> {
    let (from, to) = plan.ends()?;
    let mut saves = history.lock()?;
    ensure_current(client, &plan.group, &from).await?;
    // Saving here would put a step that changes nothing in front of the way back.
    if !plan.changes_anything() {
        return Ok(());
    }
    saves.push(Saved { at: now, positions: from.clone() })?;
    let outcome = apply(client, &plan.group, &from, &to).await;
    if let Err(Error::Refused(_)) = outcome {
        saves.release(&from)?;
    }
    outcome
}

/// Carries out an undo, and then drops what it restored from the history, so that the next goes one further back.
pub async fn execute_undo(client: &Client, plan: &Plan, history: &History) -> Result<(), Error> {
    let (from, to) = plan.ends()?;
    let mut saves = history.lock()?;
    ensure_current(client, &plan.group, &from).await?;
    apply(client, &plan.group, &from, &to).await?;
    Ok(saves.release(&to.into_iter().chain(plan.vanished.clone()).collect())?)
}

async fn commits(client: &Client, group: &Str) -> Result<Commits, kelpie_client::Error> {
    sole(client.committed(&[group.clone()].into()).await)
}

/// A plan can sit at a prompt for any time, and what is saved must be what is overwritten.
async fn ensure_current(client: &Client, group: &Str, expected: &Positions) -> Result<(), Error> {
    first_difference(&commits(client, group).await?, expected).map_or(Ok(()), |_| Err(Error::Outdated))
}

/// Writes the positions that differ, and believes only what it then reads back.
async fn apply(client: &Client, group: &Str, from: &Positions, to: &Positions) -> Result<(), Error> {
    let (mut written, mut deleted) = (Commits::new(), BTreeSet::new());
    for (partition, position) in to.iter().filter(|&(partition, position)| from.get(partition) != Some(position)) {
        match position {
            Some(commit) => _ = written.insert(partition.clone(), commit.clone()),
            None => _ = deleted.insert(partition.clone()),
        }
    }
    let mut answers = client.commit(group, &written).await;
    answers.append(&mut client.delete_commits(group, deleted).await);
    let after = commits(client, group).await.map_err(Error::Unconfirmed)?;
    let Some(partition) = first_difference(&after, to).cloned() else { return Ok(()) };
    let were_all_refused = answers.values().all(|answer| answer.as_ref().is_err_and(is_refusal));
    match answers.remove(&partition) {
        Some(Err(error)) if were_all_refused => Err(Error::Refused(error)),
        Some(Err(error)) => Err(Error::Partial { partition, cause: error.to_string() }),
        _ => Err(Error::Partial { partition, cause: "another client has committed there since".to_owned() }),
    }
}

fn is_refusal(error: &kelpie_client::Error) -> bool {
    error.code().is_some_and(|code| REFUSALS.contains(&code))
}

fn first_difference<'a>(actual: &Commits, expected: &'a Positions) -> Option<&'a TopicPartition> {
    let differing = expected.iter().find(|&(partition, position)| actual.get(partition) != position.as_ref());
    differing.map(|(partition, _)| partition)
}
