//! Answering the other controllers.

use std::sync::Arc;

use kelpie_metadata::KELPIE_VERSION;
use kelpie_wire::ErrorCode;
use openraft::EntryPayload;
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest};

use super::protocol::{Append, Ballot, Greeting, Handover, Install, RaftRequest, RaftResponse};
use super::types::{Entry, LogId, Proposal, Vote, Voter};
use super::voters::Applying;
use super::{CommitError, Quorum, snapshot};
use crate::Refusable;
use crate::refusal::Refusal;

impl Refusable for RaftRequest {
    fn refused(&self, code: ErrorCode, message: &str) -> RaftResponse {
        RaftResponse::refusal(code, message)
    }
}

impl RaftResponse {
    fn refusal(error_code: ErrorCode, message: &str) -> Self {
        Self { error_code, error_message: Some(message.into()), ..Self::default() }
    }
}

impl Quorum {
    pub(crate) async fn receive(self: &Arc<Self>, request: RaftRequest) -> RaftResponse {
        self.try_receive(request).await.unwrap_or_else(|refusal| RaftResponse::refusal(refusal.code, &refusal.message))
    }

    async fn try_receive(self: &Arc<Self>, request: RaftRequest) -> Result<RaftResponse, Refusal> {
        self.check_cluster(Some(&request.cluster_id))?;
        if let Some(recipient) = request.recipient.map(Voter::from).filter(|&recipient| recipient != self.voter) {
            return Err(Refusal::new(ErrorCode::VOTER_NOT_FOUND, format!("This is {}, not {recipient}.", self.voter)));
        }
        // An older release may not lead, or have a vote. It is still greeted, which is how it comes to apply.
        if request.ballot.is_some() || request.applicant.is_some() {
            self.check_release(request.kelpie_version)?;
        }
        self.check_floor(&request)?;
        match request {
            RaftRequest { append: Some(append), .. } => self.append(append).await,
            RaftRequest { ballot: Some(ballot), .. } => self.cast_vote(ballot).await,
            RaftRequest { install: Some(Install { vote, manifest, checkpoint }), .. } => {
                let snapshot = snapshot::assemble(manifest, checkpoint).map_err(Refusal::invalid_request)?;
                self.check_leader(&vote.clone().into(), snapshot.meta.last_log_id)?;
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
            incarnation: self.incarnation,
            is_pristine: metrics.last_log_index.is_none() && !self.has_set_aside,
            leader: self.leader_in(&metrics).map(Into::into),
            roster: self.network.roster(),
            kelpie_version: KELPIE_VERSION,
            last: self.log.last().map(Into::into),
            voter_count: metrics.membership_config.voter_ids().count() as i32,
            kafka_log: None,
        }
    }

    async fn append(&self, Append { vote, previous, entries, committed }: Append) -> Result<RaftResponse, Refusal> {
        let entries = entries
            .into_iter()
            .map(Entry::try_from)
            .collect::<Result<Vec<_>, _>>()
            .map_err(Refusal::invalid_request)?;
        let last = entries.last().map(|entry| entry.log_id).or(previous.map(Into::into));
        self.check_leader(&vote.clone().into(), last)?;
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

    /// Refuses what no leader would send. Beyond that, Raft has to take a peer at its word.
    fn check_leader(&self, vote: &Vote, last: Option<LogId>) -> Result<(), Refusal> {
        let is_sound = vote.committed
            && vote.leader_id.voted_for != self.voter
            && last.is_none_or(|last| last.leader_id.term <= vote.leader_id.term);
        if is_sound {
            Ok(())
        } else {
            Err(Refusal::invalid_request("The sender cannot be the leader of these entries."))
        }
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

#[cfg(test)]
mod tests {
    use kelpie_log::DataDir;
    use kelpie_metadata::KELPIE_VERSION_FEATURE;
    use kelpie_metadata::records::FeatureLevelRecord;
    use kelpie_security::Security;
    use kelpie_settings::Settings;
    use kelpie_wire::NodeId;
    use openraft::vote::leader_id_std::CommittedLeaderId;

    use super::*;

    async fn sole_voter(dir: &tempfile::TempDir) -> Arc<Quorum> {
        let directory = DataDir::open_all(&[dir.path().into()], NodeId(1), Some("c"), 0).unwrap().remove(0);
        let settings = Arc::new(Settings::new([]).unwrap().0);
        let security = Security::new(&settings).unwrap();
        Quorum::start(&settings, &security, &directory, None).await.unwrap()
    }

    #[tokio::test]
    async fn an_older_release_gets_no_vote_once_the_level_has_risen() {
        let dir = tempfile::TempDir::new().unwrap();
        let quorum = sole_voter(&dir).await;
        let ask = async |kelpie_version| {
            let ballot =
                Some(Ballot { vote: Vote::new(5, Voter::from(2)).into(), is_trial: true, ..Default::default() });
            quorum.receive(RaftRequest { cluster_id: "c".into(), ballot, kelpie_version, ..Default::default() }).await
        };
        assert_eq!(ask(0).await.error_code, ErrorCode::NONE);
        let level = FeatureLevelRecord { name: KELPIE_VERSION_FEATURE.into(), feature_level: 1 };
        quorum.commit(&[level.into()], quorum.term().unwrap()).await.unwrap();
        assert!(ask(0).await.error_message.unwrap().contains("kelpie.version at level 1"));
        assert_eq!(ask(1).await.error_code, ErrorCode::NONE);
        quorum.shutdown().await;
    }

    #[tokio::test]
    async fn entries_that_no_leader_would_send_are_refused() {
        let dir = tempfile::TempDir::new().unwrap();
        let quorum = sole_voter(&dir).await;
        let other = Voter::from(2);
        for (why, vote, term, index) in [
            ("in this node's name", Vote::new_committed(5, quorum.voter), 5, 0),
            ("from a candidate", Vote::new(5, other), 5, 0),
            ("of a later term than the sender's", Vote::new_committed(5, other), 6, 0),
            ("after a gap", Vote::new_committed(5, other), 5, 1),
        ] {
            let entry = Entry { log_id: LogId::new(CommittedLeaderId::new(term), index), payload: EntryPayload::Blank };
            let append = Append { vote: vote.into(), previous: None, entries: vec![(&entry).into()], committed: None };
            let request = RaftRequest { cluster_id: "c".into(), append: Some(append), ..Default::default() };
            assert_eq!(quorum.receive(request).await.error_code, ErrorCode::INVALID_REQUEST, "{why}");
        }
        assert!(quorum.term().is_ok());
        quorum.shutdown().await;
    }
}
