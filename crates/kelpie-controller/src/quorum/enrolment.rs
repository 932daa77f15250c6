//! How a controller that starts comes to have a vote.
//!
//! A quorum is founded only when every controller in the settings answers that it has never been in one, and lists the
//! same controllers. So a node that has lost its disk cannot found a second: it waits for the leader, and asks that to
//! replace its old self. If most have lost theirs, only [an operator](super::refounding) can go on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_settings::{Address, Seed};
use kelpie_wire::ErrorCode;
use tokio::time::{Instant, sleep};

use super::Quorum;
use super::network::CallError;
use super::protocol::{Greeting, RaftRequest};
use super::types::{LogId, Voter};
use super::voters::CATCH_UP_TIMEOUT;
use crate::ControllerError;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

impl Quorum {
    /// Returns once this node is a voter, or it is clear that it should wait for an operator to make it one.
    pub(super) async fn enrol(self: &Arc<Self>, own_address: &Address) -> Result<(), ControllerError> {
        let (mut pause, mut reported) = (FIRST_PAUSE, Instant::now());
        while let Some(obstacle) = self.try_to_enrol(own_address).await? {
            if reported.elapsed() > REPORT_INTERVAL {
                let remedy = self.remedy().await;
                tracing::warn!(%obstacle, remedy, "waiting to join the quorum");
                reported = Instant::now();
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    /// Gives what stands in the way, if anything does.
    async fn try_to_enrol(&self, own_address: &Address) -> Result<Option<String>, ControllerError> {
        let (seeds, metrics) = (&self.network.seeds, self.metrics());
        let members = metrics.membership_config.membership();
        // Only the leader knows for sure, since a voter that is removed does not hear of it.
        let is_voter = members.voter_ids().any(|voter| voter == self.voter);
        let has_moved = is_voter && members.get_node(&self.voter) != Some(own_address);
        if !has_moved && self.leading_term(&metrics).is_some() {
            return Ok(None);
        }

        let answers = join_all(seeds.iter().map(|seed| self.greet_seed(seed))).await;
        let is_foreign = |answer: &&Result<_, _>| {
            matches!(answer, Err(CallError::Refused { code: ErrorCode::INCONSISTENT_CLUSTER_ID, .. }))
        };
        if let Some(Err(cause)) = answers.iter().filter(is_foreign).nth(seeds.len() / 2) {
            return Err(ControllerError::NotAdmitted { cause: cause.to_string() });
        }
        let greetings = || seeds.iter().zip(&answers).filter_map(|(seed, answer)| Some((seed, answer.as_ref().ok()?)));
        let found: BTreeMap<_, _> =
            greetings().map(|(seed, it)| (Voter::from(it.voter), seed.address.clone())).collect();
        if let Some((_, address)) =
            found.iter().find(|&(&other, _)| other.node_id == self.voter.node_id && other != self.voter)
        {
            return Err(ControllerError::NotAdmitted {
                cause: format!("the controller at {address} has the same node.id, {}", self.voter.node_id),
            });
        }

        let silent = answers.iter().find_map(|answer| Some(answer.as_ref().err()?.to_string()));
        // A log that is behind may be an old disk's, whose vote has since gone to a new one.
        let is_up_to_date = greetings().all(|(_, it)| it.last.map(LogId::from) <= self.log.last());
        // One that names itself is believed first. The others may remember an earlier leader.
        let named = greetings().filter_map(|(_, it)| Some((Voter::from(it.voter), it.leader.clone()?.into())));
        let named = named.chain(self.leader_in(&metrics).map(|leader| (self.voter, leader)));
        if let Some((_, (_, leader))) = named.max_by_key(|(by, (leader, _))| (by == leader, *by != self.voter)) {
            if has_moved || found.contains_key(&self.voter) || self.settings.cluster.auto_join {
                return self.apply_to(&leader, own_address).await;
            } else if is_voter && (silent.is_none() || is_up_to_date) {
                return Ok(None);
            } else if silent.is_none() {
                let directory_id = self.voter.directory_id;
                tracing::info!(%directory_id, "this controller has no vote until an operator adds it");
            }
            // The address that is silent may be this node's own.
            return Ok(silent);
        }
        if let Some(obstacle) =
            silent.or_else(|| greetings().find_map(|(seed, it)| self.network.disagreement(seed, it)))
        {
            return Ok(Some(obstacle));
        }
        if greetings().all(|(_, it)| it.is_pristine) && found.keys().next() == Some(&self.voter) {
            tracing::info!(voters = found.len(), "founding the quorum");
            // It fails only if the quorum has been founded meanwhile.
            let _ = self.raft.initialize(found).await;
        }
        Ok(Some("no controller leads".into()))
    }

    /// What an operator can do, if too few of the controllers that answer have the metadata to make a majority.
    async fn remedy(&self) -> Option<String> {
        let seeds = &self.network.seeds;
        let answers = join_all(seeds.iter().map(|seed| self.greet_seed(seed))).await;
        let survivors = answers.iter().flatten().filter(|greeting| !greeting.is_pristine);
        let survivors: Vec<_> = survivors.map(|greeting| Voter::from(greeting.voter).node_id.to_string()).collect();
        (1..=seeds.len() / 2).contains(&survivors.len()).then(|| {
            format!(
                "start the controllers that have their disks; if most have lost them, stop every node and run \
                 `kelpie refound DIR` on node {}",
                survivors.join(" or ")
            )
        })
    }

    /// A node may be unable to reach itself at the address that the others use.
    async fn greet_seed(&self, seed: &Seed) -> Result<Greeting, CallError> {
        match self.network.greet(&seed.address).await {
            Err(CallError::Unreachable(_)) if seed.id == Some(self.voter.node_id) => Ok(self.greeting()),
            answer => answer,
        }
    }

    async fn apply_to(&self, leader: &Address, own_address: &Address) -> Result<Option<String>, ControllerError> {
        let request = RaftRequest { applicant: Some((self.voter, own_address.clone()).into()), ..Default::default() };
        match self.network.call(leader, request, 2 * CATCH_UP_TIMEOUT).await {
            Ok(_) => Ok(None),
            Err(cause @ CallError::Refused { code: ErrorCode::DUPLICATE_VOTER, .. }) => {
                Err(ControllerError::NotAdmitted { cause: cause.to_string() })
            }
            Err(error) => Ok(Some(error.to_string())),
        }
    }
}
