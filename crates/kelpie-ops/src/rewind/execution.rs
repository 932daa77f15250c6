//! Carrying a plan out, if it still holds, and believing only what is read back.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_client::{Client, Commits, TopicPartition};
use kelpie_wire::{ErrorCode, Str, Timestamp};

use super::{Destination, Effect, Error, History, Plan, Positions, Saved, commits};
use crate::TopicIdentity;

/// The answers which prove that a commit was not stored. After any other it may yet be.
const REFUSALS: [ErrorCode; 5] = [
    ErrorCode::UNKNOWN_MEMBER_ID,
    ErrorCode::REBALANCE_IN_PROGRESS,
    ErrorCode::GROUP_ID_NOT_FOUND,
    ErrorCode::GROUP_AUTHORIZATION_FAILED,
    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
];

/// Carries out a plan, once the positions that it leaves are safe on disk.
///
/// An undo saves nothing. It drops what it restored from the history, so that the next goes one further back.
pub fn execute<'a>(
    client: &'a Client,
    plan: &'a Plan,
    history: &'a History,
    now: Timestamp,
) -> BoxFuture<'a, Result<(), Error>> {
    Box::pin(async move {
        let group = &plan.request.group;
        let (from, to) = plan.ends()?;
        plan.ensure_allowed()?;
        let mut saves = history.lock()?;
        plan.ensure_same_topics(client).await?;
        plan.ensure_current(client).await?;
        if plan.is_undo() {
            apply(client, group, &from, &to).await?;
            return Ok(
                saves.release(&to.into_iter().chain(plan.vanished.clone()).chain(plan.replaced.clone()).collect())?
            );
        }
        // Saving here would put a step that changes nothing in front of the way back.
        if !plan.changes_anything() {
            return Ok(());
        }
        let topic_ids = plan.topics.values().filter_map(|topic| Some((topic.name.clone(), topic.id?))).collect();
        saves.push(Saved { at: now, positions: from.clone(), topic_ids })?;
        let outcome = apply(client, group, &from, &to).await;
        if let Err(Error::Refused(_)) = outcome {
            saves.release(&from)?;
        }
        outcome
    })
}

impl Plan {
    /// The coordinator would refuse one topic, and take the others.
    fn ensure_allowed(&self) -> Result<(), Error> {
        let mut moves = self.moves.iter().filter_map(|(partition, step)| Some((partition, step.as_ref().ok()?)));
        let denied = moves.find(|(_, step)| step.is_read_denied() && step.effect() != Effect::Stays);
        denied.map_or(Ok(()), |(partition, _)| Err(Error::ReadDenied(partition.topic.clone())))
    }

    /// A plan can sit at a prompt for any time, and its offsets mean nothing in another topic of the same name.
    pub(super) async fn ensure_same_topics(&self, client: &Client) -> Result<(), Error> {
        let metadata = client.metadata(&self.topics.keys().cloned().collect()).await?;
        for (name, then) in &self.topics {
            if then.is_same(&TopicIdentity::of(&metadata, name).map_err(Error::Refused)?) == Some(false) {
                return Err(Error::Replaced(name.clone()));
            }
        }
        Ok(())
    }

    /// What is saved must be what is overwritten.
    pub(super) async fn ensure_current(&self, client: &Client) -> Result<(), Error> {
        let actual = commits(client, &self.request.group).await?;
        let (expected, _) = self.ends()?;
        match (first_difference(&actual, &expected).cloned(), &self.request.destination) {
            (None, _) => Ok(()),
            (Some(partition), Destination::Skip(_)) => Err(Error::Overtaken(partition)),
            (Some(partition), _) => Err(Error::Outdated(partition)),
        }
    }
}

/// Writes the positions that differ, and reads them back.
async fn apply(client: &Client, group: &Str, from: &Positions, to: &Positions) -> Result<(), Error> {
    let mut written = Commits::new();
    let mut deleted = BTreeSet::new();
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
