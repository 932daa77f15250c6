//! Answering the other controllers.

use std::sync::Arc;

use kelpie_wire::ErrorCode;
use openraft::EntryPayload;
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest};

use super::protocol::{Append, Ballot, Greeting, Handover, Install, RaftRequest, RaftResponse};
use super::types::{Entry, LogId, Proposal, Voter};
use super::voters::Applying;
use super::{CommitError, Quorum, snapshot};
use crate::decide::Refusal;

impl Quorum {
    pub(crate) async fn receive(self: &Arc<Self>, request: RaftRequest) -> RaftResponse {
        self.try_receive(request).await.unwrap_or_else(|refusal| {
            let (error_code, error_message) = Refusal::fields(Some(&refusal));
            RaftResponse { error_code, error_message, ..RaftResponse::default() }
        })
    }

    async fn try_receive(self: &Arc<Self>, request: RaftRequest) -> Result<RaftResponse, Refusal> {
        self.check_cluster(Some(&request.cluster_id))?;
        if let Some(recipient) = request.recipient.map(Voter::from).filter(|&recipient| recipient != self.voter) {
            return Err(Refusal::new(ErrorCode::VOTER_NOT_FOUND, format!("This is {}, not {recipient}.", self.voter)));
        }
        match request {
            RaftRequest { append: Some(append), .. } => self.append(append).await,
            RaftRequest { ballot: Some(ballot), .. } => self.cast_vote(ballot).await,
            RaftRequest { install: Some(Install { vote, manifest, checkpoint }), .. } => {
                let snapshot = snapshot::assemble(manifest, checkpoint).map_err(Refusal::invalid_request)?;
                let response = self.raft.install_full_snapshot(vote.into(), snapshot).await.map_err(stopped)?;
                Ok(RaftResponse { vote: Some(response.vote.into()), ..RaftResponse::default() })
            }
            RaftRequest { handover: Some(Handover { vote, successor, last }), .. } => {
                let request = TransferLeaderRequest::new(vote.into(), successor.into(), last.map(Into::into));
                let outcome = self.raft.handle_transfer_leader(request).await.map_err(stopped)?;
                Ok(RaftResponse { is_accepted: outcome.is_ok(), ..RaftResponse::default() })
            }
            RaftRequest { applicant: Some(applicant), .. } => {
                let (voter, address) = applicant.into();
                self.add_voter(voter, address, Applying::Itself).await.map(|()| RaftResponse::default())
            }
            RaftRequest { .. } => Ok(RaftResponse { greeting: Some(self.greeting()), ..RaftResponse::default() }),
        }
    }

    pub(super) fn greeting(&self) -> Greeting {
        let metrics = self.metrics();
        Greeting {
            voter: self.voter.into(),
            is_pristine: metrics.last_log_index.is_none(),
            leader: self.leader_in(&metrics).map(Into::into),
            roster: self.network.roster(),
        }
    }

    async fn append(&self, Append { vote, previous, entries, committed }: Append) -> Result<RaftResponse, Refusal> {
        let entries = entries
            .into_iter()
            .map(Entry::try_from)
            .collect::<Result<Vec<_>, _>>()
            .map_err(Refusal::invalid_request)?;
        let mut next_index = previous.map_or(Some(0), |previous| LogId::from(previous).index.checked_add(1));
        let mut bytes = 0;
        for entry in &entries {
            if next_index != Some(entry.log_id.index) {
                return Err(Refusal::invalid_request("The entries do not follow one another."));
            }
            next_index = entry.log_id.index.checked_add(1);
            if let EntryPayload::Normal(Proposal(batch)) = &entry.payload {
                batch.verify().map_err(Refusal::invalid_request)?;
                bytes += batch.header.size;
            }
        }
        if bytes > 0 {
            self.log.make_room(bytes).await.map_err(CommitError::NoRoom)?;
        }
        let (prev_log_id, leader_commit) = (previous.map(Into::into), committed.map(Into::into));
        let request = AppendEntriesRequest { vote: vote.into(), prev_log_id, entries, leader_commit };
        Ok(match self.raft.append_entries(request).await.map_err(stopped)? {
            AppendEntriesResponse::Success => RaftResponse { is_accepted: true, ..RaftResponse::default() },
            AppendEntriesResponse::HigherVote(vote) => {
                RaftResponse { vote: Some(vote.into()), ..RaftResponse::default() }
            }
            AppendEntriesResponse::Conflict => RaftResponse::default(),
            AppendEntriesResponse::PartialSuccess(_) => return Err(stopped("Only some entries were appended.")),
        })
    }

    async fn cast_vote(&self, Ballot { vote, last, is_trial, is_handover }: Ballot) -> Result<RaftResponse, Refusal> {
        let request =
            VoteRequest { vote: vote.into(), last_log_id: last.map(Into::into), leadership_transfer: is_handover };
        let response = if is_trial { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
        let response = response.map_err(stopped)?;
        Ok(RaftResponse {
            is_accepted: response.vote_granted,
            vote: Some(response.vote.into()),
            last: response.last_log_id.map(Into::into),
            ..RaftResponse::default()
        })
    }
}

fn stopped(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, cause)
}
