//! Carrying a plan out, if it still holds, and believing only what is read back.

use futures_util::future::BoxFuture;
use kelpie_client::{Client, TopicPartition};
use kelpie_wire::{ErrorCode, Timestamp};

use super::{Destination, Effect, Error, History, Plan, Positions, Saved};
use crate::standing::{self, Standing};
use crate::{GroupKind, TopicIdentity};

/// The answers which prove that a commit was not stored. After any other it may yet be.
const REFUSALS: [ErrorCode; 6] = [
    ErrorCode::NON_EMPTY_GROUP,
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
        let (from, to) = plan.ends()?;
        plan.ensure_allowed()?;
        let mut saves = history.lock()?;
        plan.ensure_same_topics(client).await?;
        plan.ensure_current(client).await?;
        if plan.is_undo() {
            plan.apply(client).await?;
            return Ok(
                saves.release(&to.into_iter().chain(plan.vanished.clone()).chain(plan.replaced.clone()).collect())?
            );
        }
        // Saving here would put a step that changes nothing in front of the way back.
        if !plan.changes_anything() {
            return Ok(());
        }
        let topic_ids = plan.topics.values().filter_map(|topic| Some((topic.name.clone(), topic.id?))).collect();
        saves.push(Saved {
            at: now,
            positions: from.clone(),
            topic_ids,
            kind: plan.kind(),
            finished: plan.finished(),
        })?;
        let outcome = plan.apply(client).await;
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
        self.ends()?;
        let actual = self.read_back(client).await?;
        let Some(partition) = self.moves.keys().find(|it| !self.standing.is_same_in(&actual, it)).cloned() else {
            return Ok(());
        };
        Err(match (self.kind(), &self.request.destination) {
            (GroupKind::Share, _) => Error::Acknowledged(partition),
            (GroupKind::Consumer, Destination::Skip(_)) => Error::Overtaken(partition),
            (GroupKind::Consumer, _) => Error::Outdated(partition),
        })
    }

    /// Writes the positions that change, and reads them back.
    async fn apply(&self, client: &Client) -> Result<(), Error> {
        let steps = self.moves.iter().filter_map(|(partition, step)| Some((partition, step.as_ref().ok()?)));
        let changing = steps.filter(|(_, step)| step.from != step.to || step.forgotten > 0);
        let written: Positions = changing.map(|(partition, step)| (partition.clone(), step.to.clone())).collect();
        let mut answers = standing::write(client, &self.request.group, self.kind(), &written).await;
        let after = self.read_back(client).await.map_err(Error::Unconfirmed)?;
        let has_failed = |partition: &&TopicPartition| {
            let (before, after) = (self.standing.commits.get(*partition), after.commits.get(*partition));
            let Some(to) = written.get(*partition) else { return after != before };
            // A share group's start offset may be set to what it was, and then only the answer shows a failure.
            after != to.as_ref() || (after == before && answers.get(*partition).is_some_and(Result::is_err))
        };
        let Some(partition) = self.moves.keys().find(has_failed).cloned() else { return Ok(()) };
        let were_all_refused = answers.values().all(|answer| answer.as_ref().is_err_and(is_refusal));
        match answers.remove(&partition) {
            Some(Err(error)) if were_all_refused => Err(Error::Refused(error)),
            Some(Err(error)) => Err(Error::Partial { partition, cause: error.to_string() }),
            _ => Err(Error::Partial { partition, cause: "another client has committed there since".to_owned() }),
        }
    }

    async fn read_back(&self, client: &Client) -> Result<Standing, kelpie_client::Error> {
        standing::read_one(client, &self.request.group, self.kind()).await?.known_in(&self.moves)
    }
}

fn is_refusal(error: &kelpie_client::Error) -> bool {
    error.code().is_some_and(|code| REFUSALS.contains(&code))
}
