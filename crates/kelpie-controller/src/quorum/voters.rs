//! Changing who votes (KIP-853). A newcomer copies the log as a learner, and gets its vote only once it has it all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kelpie_settings::Address;
use kelpie_wire::ErrorCode;
use openraft::{ChangeMembers, LogIdOptionExt};

use super::protocol::Greeting;
use super::types::{Metrics, Voter};
use super::{CommitError, Quorum};
use crate::refusal::Refusal;

pub(super) const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(30);

/// Who asks for a controller to be given a vote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Applying {
    Operator,
    /// It may be a voter already, or replace the one that had its node id on a disk that is gone.
    Itself,
}

impl Quorum {
    pub(crate) async fn add_voter(
        self: &Arc<Self>,
        voter: Voter,
        address: Address,
        applying: Applying,
    ) -> Result<(), Refusal> {
        self.reshape(move |quorum, metrics| async move {
            let members = metrics.membership_config.membership();
            let namesake = members.voter_ids().find(|other| other.node_id == voter.node_id);
            if let Some(namesake) = namesake {
                let recorded = members.get_node(&namesake).cloned().unwrap_or_default();
                let is_alive =
                    async || quorum.is_at(namesake, &quorum.network.address_of(namesake, &recorded)).await.is_ok();
                if applying == Applying::Operator || namesake != voter && is_alive().await {
                    let message = format!(
                        "Node {} is a voter already, with directory id {}.",
                        voter.node_id, namesake.directory_id
                    );
                    return Err(Refusal::new(ErrorCode::DUPLICATE_VOTER, message));
                } else if namesake == voter && recorded == address {
                    return Ok(());
                } else if namesake == voter && quorum.is_at_both(voter, &recorded, &address).await {
                    let message = format!(
                        "Its directory is a copy of that of node {}, which is still running at {recorded}.",
                        voter.node_id
                    );
                    return Err(Refusal::new(ErrorCode::DUPLICATE_VOTER, message));
                }
            }
            let greeting = quorum.is_at(voter, &quorum.network.address_of(voter, &address)).await?;
            quorum.check_release(greeting.kelpie_version)?;
            // This node's own address too, of which a node that was alone may have recorded none.
            let own = quorum
                .address
                .clone()
                .ok_or_else(|| Refusal::invalid_request("The active controller has no listener for controllers."))?;
            quorum.change(ChangeMembers::SetNodes(BTreeMap::from([(quorum.voter, own), (voter, address)]))).await?;
            if namesake == Some(voter) {
                return Ok(());
            }
            if let Err(refusal) = quorum.caught_up(voter).await {
                quorum.change(ChangeMembers::RemoveNodes(BTreeSet::from([voter]))).await?;
                return Err(refusal);
            }
            let voters = members.voter_ids().filter(|&other| Some(other) != namesake).chain([voter]).collect();
            quorum.change(ChangeMembers::ReplaceAllVoters(voters)).await?;
            tracing::info!(%voter, replaces = namesake.map(|it| it.to_string()), "added a voter");
            quorum.warn_if_listed_alone();
            Ok(())
        })
        .await
    }

    pub(crate) async fn remove_voter(self: &Arc<Self>, voter: Voter) -> Result<(), Refusal> {
        self.reshape(move |quorum, metrics| async move {
            let members = metrics.membership_config.membership();
            let staying: Vec<_> = members.voter_ids().filter(|&other| other != voter).collect();
            if staying.len() == members.voter_ids().count() {
                let message =
                    format!("Node {} with directory id {} is not a voter.", voter.node_id, voter.directory_id);
                return Err(Refusal::new(ErrorCode::VOTER_NOT_FOUND, message));
            }
            let alive = staying.iter().filter(|&&other| quorum.is_in_touch(&metrics, other)).count();
            if alive <= staying.len() / 2 {
                return Err(Refusal::invalid_request(
                    "No majority of the other voters is alive, so the quorum would stop.",
                ));
            }
            quorum.change(ChangeMembers::RemoveVoters(BTreeSet::from([voter]))).await?;
            tracing::info!(%voter, "removed a voter");
            Ok(())
        })
        .await
    }

    /// Finishes a change that an earlier leader left half done, and drops the learners that it left.
    pub(crate) async fn tidy_voters(self: &Arc<Self>) -> Result<(), Refusal> {
        self.reshape(|quorum, metrics| async move {
            let members = metrics.membership_config.membership();
            if members.get_joint_config().len() > 1 {
                quorum.change(ChangeMembers::AddVoterIds(BTreeSet::new())).await?;
            }
            let learners: BTreeSet<_> = members.learner_ids().collect();
            if learners.is_empty() { Ok(()) } else { quorum.change(ChangeMembers::RemoveNodes(learners)).await }
        })
        .await
    }

    /// Changes run one at a time, and each runs to its end even if its caller gives up.
    async fn reshape<Work>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>, Metrics) -> Work + Send + 'static,
    ) -> Result<(), Refusal>
    where
        Work: Future<Output = Result<(), Refusal>> + Send,
    {
        let (guard, quorum) = (Arc::clone(&self.voter_change_lock).lock_owned().await, Arc::clone(self));
        let task = self.runtime.spawn(async move {
            let (_guard, metrics) = (guard, quorum.metrics());
            quorum.leading_term(&metrics).ok_or(CommitError::NotLeader)?;
            work(quorum, metrics).await
        });
        task.await.unwrap_or_else(|error| Err(Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, error)))
    }

    async fn change(&self, change: ChangeMembers<Voter, Address>) -> Result<(), Refusal> {
        self.log.make_room(0).await.map_err(CommitError::NoRoom)?;
        let changed = self.raft.change_membership(change, false).await;
        changed.map(drop).map_err(|error| Refusal::new(ErrorCode::NOT_LEADER_OR_FOLLOWER, error))
    }

    pub(super) async fn is_at(&self, voter: Voter, address: &Address) -> Result<Greeting, Refusal> {
        let greeting =
            self.network.greet(address).await.map_err(|error| Refusal::new(ErrorCode::REQUEST_TIMED_OUT, error))?;
        match Voter::from(greeting.voter) {
            found if found == voter => Ok(greeting),
            found => Err(Refusal::invalid_request(format!("The controller at {address} is {found}, not {voter}."))),
        }
    }

    /// Whether two processes claim to be the voter. The addresses may also be two names for one.
    async fn is_at_both(&self, voter: Voter, one: &Address, other: &Address) -> bool {
        let (Ok(one), Ok(other)) = tokio::join!(self.network.greet(one), self.network.greet(other)) else {
            return false;
        };
        Voter::from(one.voter) == voter && Voter::from(other.voter) == voter && one.incarnation != other.incarnation
    }

    async fn caught_up(&self, learner: Voter) -> Result<(), Refusal> {
        let wanted = self.metrics().last_log_index;
        let has_all = |metrics: &Metrics| {
            metrics
                .replication
                .as_ref()
                .and_then(|matched| matched.get(&learner))
                .is_some_and(|last| last.index() >= wanted)
        };
        let waited = self.raft.wait(Some(CATCH_UP_TIMEOUT)).metrics(has_all, "catch up").await;
        waited
            .map(drop)
            .map_err(|_| Refusal::new(ErrorCode::REQUEST_TIMED_OUT, "The new voter did not catch up in time."))
    }
}
