//! Sending Raft's messages to the other controllers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::Peers;
use kelpie_log::DataDir;
use kelpie_metadata::KELPIE_VERSION;
use kelpie_security::Security;
use kelpie_settings::{Address, Seed, Settings};
use kelpie_wire::{ErrorCode, Str};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::type_config::alias::StoredMembershipOf;
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;

use super::protocol::{Append, Ballot, Greeting, Handover, Install, RaftRequest, RaftResponse};
use super::snapshot::{self, Contents, Snapshot};
use super::types::{Types, Vote, Voter};
use crate::refusal::Refusal;

/// Long enough for a slow disk. openraft gives up on heartbeats and votes sooner by itself.
const TIMEOUT: Duration = Duration::from_secs(5);
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(60);
const GREETING_TIMEOUT: Duration = Duration::from_secs(1);

/// Why another controller gave no useful answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error(transparent)]
    Unreachable(#[from] kelpie_client::Error),
    #[error("the controller at {address} answered {code}: {message}")]
    Refused { address: Address, code: ErrorCode, message: String },
    #[error("an answer lacks one of its parts")]
    Incomplete,
}

#[derive(Clone)]
pub(super) struct Network {
    pub(super) peers: Peers,
    pub(super) cluster_id: Str,
    pub(super) seeds: Arc<[Seed]>,
    /// The latest. openraft keeps its client for a member whose address has changed.
    pub(super) members: Arc<Mutex<Arc<StoredMembershipOf<Types>>>>,
}

impl Network {
    pub(super) fn new(settings: &Settings, security: &Security, directory: &DataDir) -> Self {
        Self {
            peers: Peers::new(format!("controller-{}", settings.node_id), security.to_controllers()),
            cluster_id: directory.cluster_id().into(),
            seeds: settings.cluster.seeds.clone().into(),
            members: Arc::default(),
        }
    }

    /// Refuses a request that names another cluster.
    pub(super) fn check_cluster(&self, named: Option<&Str>) -> Result<(), Refusal> {
        match named.filter(|&named| *named != self.cluster_id) {
            None => Ok(()),
            Some(other) => {
                let message = format!("This controller is of cluster {}, not {other}.", self.cluster_id);
                Err(Refusal::new(ErrorCode::INCONSISTENT_CLUSTER_ID, message))
            }
        }
    }

    /// Why founding a quorum with this controller might found one of two.
    pub(super) fn disagreement(&self, seed: &Seed, greeting: &Greeting) -> Option<String> {
        let address = &seed.address;
        if seed.id.is_some_and(|id| id != Voter::from(greeting.voter).node_id) {
            Some(format!("the controller at {address} has another id than controller.quorum.voters gives it"))
        } else if !greeting.is_pristine && greeting.kafka_log.is_none() {
            None
        } else if greeting.roster != self.roster() {
            Some(format!("the settings of the controller at {address} list other controllers than this one's do"))
        } else if self.seeds.len() == 1 {
            // One name may lead each node to itself.
            Some(format!("{address} has no quorum; the node that is to found one must have it in advertised.listeners"))
        } else {
            None
        }
    }

    /// Where a member is. The settings overrule what the quorum recorded, so that all its addresses can change at once.
    pub(super) fn address_of(&self, voter: Voter, recorded: &Address) -> Address {
        self.seeds.iter().find(|seed| seed.id == Some(voter.node_id)).map_or(recorded, |seed| &seed.address).clone()
    }

    pub(super) fn note_members(&self, members: &Arc<StoredMembershipOf<Types>>) {
        *self.members.lock() = Arc::clone(members);
    }

    pub(super) fn roster(&self) -> Vec<Str> {
        let name = |seed: &Seed| seed.id.map_or_else(|| seed.address.to_string(), |id| id.to_string());
        BTreeSet::from_iter(self.seeds.iter().map(name)).into_iter().map(Into::into).collect()
    }

    pub(super) async fn call(
        &self,
        address: &Address,
        request: RaftRequest,
        timeout: Duration,
    ) -> Result<RaftResponse, CallError> {
        let (request, to) = (
            RaftRequest { cluster_id: self.cluster_id.clone(), kelpie_version: KELPIE_VERSION, ..request },
            kelpie_client::Address::new(&address.host, address.port),
        );
        let response = self.peers.call(&to, &request, timeout).await?;
        match response.error_code {
            ErrorCode::NONE => Ok(response),
            code => {
                let message = response.error_message.as_deref().unwrap_or_default().escape_debug().to_string();
                Err(CallError::Refused { address: address.clone(), code, message })
            }
        }
    }

    /// Asks who is at an address.
    pub(super) async fn greet(&self, address: &Address) -> Result<Greeting, CallError> {
        self.call(address, RaftRequest::default(), GREETING_TIMEOUT).await?.greeting.ok_or(CallError::Incomplete)
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, voter: Voter, recorded: &Address) -> Peer {
        Peer { network: self.clone(), voter, first_address: recorded.clone() }
    }
}

/// One other member.
pub(super) struct Peer {
    network: Network,
    voter: Voter,
    first_address: Address,
}

impl Peer {
    async fn call(&self, request: RaftRequest, timeout: Duration) -> Result<RaftResponse, Unreachable<Types>> {
        let request = RaftRequest { recipient: Some(self.voter.into()), ..request };
        let members = Arc::clone(&self.network.members.lock());
        let address = self.network.address_of(self.voter, members.get_node(&self.voter).unwrap_or(&self.first_address));
        self.network.call(&address, request, timeout).await.map_err(|error| Unreachable::new(&error))
    }

    async fn ask_for_vote(
        &self,
        request: VoteRequest<Types>,
        is_trial: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let VoteRequest { vote, last_log_id, leadership_transfer: is_handover } = request;
        let ballot = Some(Ballot { vote: vote.into(), last: last_log_id.map(Into::into), is_trial, is_handover });
        let response = self.call(RaftRequest { ballot, ..Default::default() }, TIMEOUT).await?;
        Ok(VoteResponse::new(vote_in(&response)?, response.last.map(Into::into), response.is_accepted))
    }
}

fn vote_in(response: &RaftResponse) -> Result<Vote, Unreachable<Types>> {
    response.vote.clone().map(Vote::from).ok_or_else(|| Unreachable::new(&CallError::Incomplete))
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Contents;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let append = Some(Append {
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            entries: request.entries.iter().map(Into::into).collect(),
            committed: request.leader_commit.map(Into::into),
        });
        let response = self.call(RaftRequest { append, ..Default::default() }, TIMEOUT).await?;
        Ok(match response.vote {
            Some(higher) => AppendEntriesResponse::HigherVote(higher.into()),
            None if response.is_accepted => AppendEntriesResponse::Success,
            None if request.prev_log_id.is_some() => AppendEntriesResponse::Conflict,
            None => return Err(Unreachable::new(&CallError::Incomplete).into()),
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(request, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        // A voter that is down is offered the snapshot again and again, so it is not encoded until somebody listens.
        self.call(RaftRequest::default(), GREETING_TIMEOUT).await?;
        let (manifest, checkpoint) = snapshot::take_apart(&snapshot);
        let install = Some(Install { vote: vote.into(), manifest, checkpoint: checkpoint.into() });
        tokio::select! {
            response = self.call(RaftRequest { install, ..Default::default() }, SNAPSHOT_TIMEOUT) => {
                Ok(SnapshotResponse::new(vote_in(&response?)?))
            }
            closed = cancelled => Err(closed.into()),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let handover = Some(Handover {
            vote: (*request.from_leader()).into(),
            successor: (*request.to_node_id()).into(),
            last: request.last_log_id().copied().map(Into::into),
        });
        self.call(RaftRequest { handover, ..Default::default() }, TIMEOUT).await?;
        Ok(Ok(()))
    }
}
