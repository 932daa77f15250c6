//! AddRaftVoter v0 and RemoveRaftVoter v0 (KIP-853).

use std::sync::Arc;

use kelpie_settings::{Address, ClusterSettings};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
use kelpie_wire::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};

use crate::quorum::{Applying, Quorum, Voter};
use crate::refusal::{Refusable, Refusal};

pub(super) async fn add(
    quorum: &Arc<Quorum>,
    settings: &ClusterSettings,
    request: AddRaftVoterRequest,
) -> AddRaftVoterResponse {
    let added = async {
        quorum.check_cluster(request.cluster_id.as_ref())?;
        let name = settings.controller_listener.as_ref().map_or("", |own| &own.name);
        let Some(listener) = request.listeners.iter().find(|listener| listener.name.eq_ignore_ascii_case(name)) else {
            return Err(Refusal::invalid_request(format!(
                "The voter needs the active controller's listener, {name:?}."
            )));
        };
        let voter = Voter { node_id: request.voter_id, directory_id: request.voter_directory_id };
        let address = Address { host: listener.host.to_string(), port: listener.port };
        quorum.add_voter(voter, address, Applying::Operator).await
    };
    let (error_code, error_message) = Refusal::fields(added.await.err().as_ref());
    AddRaftVoterResponse { throttle_time_ms: 0, error_code, error_message }
}

pub(super) async fn remove(quorum: &Arc<Quorum>, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse {
    let removed = async {
        quorum.check_cluster(request.cluster_id.as_ref())?;
        quorum.remove_voter(Voter { node_id: request.voter_id, directory_id: request.voter_directory_id }).await
    };
    let (error_code, error_message) = Refusal::fields(removed.await.err().as_ref());
    RemoveRaftVoterResponse { throttle_time_ms: 0, error_code, error_message }
}

impl Refusable for AddRaftVoterRequest {
    fn refused(&self, error_code: ErrorCode, message: &str) -> AddRaftVoterResponse {
        AddRaftVoterResponse { throttle_time_ms: 0, error_code, error_message: Some(message.into()) }
    }
}

impl Refusable for RemoveRaftVoterRequest {
    fn refused(&self, error_code: ErrorCode, message: &str) -> RemoveRaftVoterResponse {
        RemoveRaftVoterResponse { throttle_time_ms: 0, error_code, error_message: Some(message.into()) }
    }
}
