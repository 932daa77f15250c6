//! A voter whose directory is a copy, and so may be a backup that has forgotten entries which it answered for.
//!
//! Like a voter with a new disk, it takes no part until so many others have answered that one of them was in every
//! majority that it was in. It then backs no log that is shorter than the best of theirs. Unlike a new disk it keeps its
//! identity, so a cluster whose disks have all been moved or restored comes back without an operator.
//!
//! `raft/birth` holds its own time of birth, which a copy of it does not share.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use kelpie_host::fs::{self, File, Metadata};
use kelpie_wire::ErrorCode;
use tokio::time::{Instant, sleep};

use super::Quorum;
use super::files::{Layout, blocking};
use super::protocol::RaftRequest;
use super::types::{LogId, Vote, Voter};
use crate::ControllerError;
use crate::refusal::Refusal;

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Whether the directory is a copy. One that does not say is marked as the original. Blocks.
pub(super) fn is_copy(layout: &Layout) -> bool {
    let path = layout.birth();
    match (fs::read(&path), fs::metadata(&path)) {
        (Ok(recorded), Ok(file)) if !recorded.is_empty() => recorded != birth_of(&file).as_bytes(),
        _ => {
            mark_as_original(layout);
            false
        }
    }
}

/// Blocks.
fn mark_as_original(layout: &Layout) {
    let path = layout.birth();
    let write = || -> io::Result<()> {
        let mut file = File::create(&path)?;
        file.write_all(birth_of(&file.metadata()?).as_bytes())?;
        file.sync_data()
    };
    if let Err(error) = write() {
        tracing::warn!(?path, %error, "cannot mark the metadata, so a backup of it may pass for the original");
    }
}

/// The inode stands in where the file system keeps no time of birth.
fn birth_of(file: &Metadata) -> String {
    let born = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    born.filter(|born| !born.is_zero()).map_or(file.ino().into(), |born| born.as_nanos()).to_string()
}

impl Quorum {
    /// Refuses a leader or a candidate that may lack what this voter has forgotten.
    pub(super) fn check_floor(&self, request: &RaftRequest) -> Result<(), Refusal> {
        let leader = request.append.as_ref().map(|it| &it.vote).or(request.install.as_ref().map(|it| &it.vote));
        let is_above = |floor: &Option<LogId>| match (leader, &request.ballot) {
            (Some(vote), _) => {
                floor.is_none_or(|floor| Vote::from(vote.clone()).leader_id.term >= floor.leader_id.term)
            }
            (None, Some(ballot)) => ballot.last.map(LogId::from) >= *floor,
            (None, None) => self.log.last() >= *floor,
        };
        let is_rafts = leader.is_some() || request.ballot.is_some() || request.handover.is_some();
        if is_rafts && !self.floor.get().is_some_and(is_above) {
            return Err(Refusal::new(
                ErrorCode::NOT_LEADER_OR_FOLLOWER,
                "This voter is a copy, and has yet to catch up.",
            ));
        }
        Ok(())
    }

    /// Whether a copy in which this is the only voter may be from before the others in its settings joined.
    pub(super) fn may_have_been_joined(&self) -> bool {
        self.floor.get().is_none() && self.network.seeds.len() > 1
    }

    /// Returns once this voter has all that it may have forgotten.
    pub(super) async fn catch_up_if_copied(&self) -> Result<(), ControllerError> {
        if self.floor.get().is_some() {
            return Ok(());
        }
        self.raft.runtime_config().elect(false);
        let mut reported = Instant::now();
        let floor = loop {
            let missing = match self.ask_for_floor().await {
                Ok(floor) => break *self.floor.get_or_init(|| floor),
                Err(missing) => missing,
            };
            if reported.elapsed() > REPORT_INTERVAL {
                tracing::warn!(
                    "the metadata is a copy or a backup, so this controller has no vote until {missing} more of the \
                     others have answered. Start them. If it is a copy of the node's last state, you may instead stop \
                     it and remove {:?}; if the others have lost their disks, see `kelpie refound`",
                    self.layout.birth()
                );
                reported = Instant::now();
            }
            sleep(RETRY_INTERVAL).await;
        };
        self.raft.runtime_config().elect(self.log.last() >= floor);
        // It fails only if Raft has stopped.
        if self.raft.wait(None).metrics(|metrics| metrics.last_applied >= floor, "catch up").await.is_err() {
            return Ok(());
        }
        self.raft.runtime_config().elect(true);
        let layout = self.layout.clone();
        blocking(move || {
            mark_as_original(&layout);
            Ok(())
        })
        .await
    }

    /// The last entry of the best log among the others, or how many more of them must answer.
    async fn ask_for_floor(&self) -> Result<Option<LogId>, usize> {
        let members = self.raft.with_raft_state(|state| state.membership_state.effective().membership().clone());
        // If Raft has stopped, so does the controller.
        let Ok(members) = members.await else { return std::future::pending().await };
        let recorded = members.nodes().map(|(&voter, address)| self.network.address_of(voter, address));
        let addresses = Vec::from_iter(recorded.chain(self.network.seeds.iter().map(|seed| seed.address.clone())));
        let answers = join_all(addresses.iter().map(|address| self.network.greet(address))).await;
        let heard = BTreeSet::from_iter(
            answers.iter().flatten().map(|it| Voter::from(it.voter).node_id).chain([self.voter.node_id]),
        );
        let silent_seeds = self.network.seeds.len().saturating_sub(heard.len());
        let witnesses = answers.into_iter().flatten().filter(|greeting| !greeting.is_pristine);
        let mut others = BTreeMap::from_iter(witnesses.map(|it| (Voter::from(it.voter).node_id, it)));
        others.remove(&self.voter.node_id);

        let best = others.values().max_by_key(|greeting| greeting.last.map(LogId::from));
        let floor = best.and_then(|greeting| greeting.last).map(LogId::from);
        // The voters may have changed since the copy was made.
        let latest = best.filter(|greeting| floor > self.log.last() && greeting.voter_count > 0);
        let voters = latest.map_or(members.voter_ids().count(), |greeting| greeting.voter_count as usize);
        if voters == 1 && latest.is_none() && self.may_have_been_joined() && silent_seeds > 0 {
            // Any of them may be in a quorum that has gone on since, and this voter would found a second.
            return Err(silent_seeds);
        }
        let needed = if voters > 1 { voters.div_ceil(2) } else { 0 };
        if others.len() >= needed { Ok(floor) } else { Err(needed - others.len()) }
    }
}
