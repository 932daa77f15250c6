//! AddRaftVoter v0 and RemoveRaftVoter v0 (KIP-853).

use kelpie_settings::Address;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
use kelpie_wire::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};

use super::Refusable;
use crate::controller::Shared;
use crate::decide::Refusal;
use crate::quorum::{Applying, Voter};

pub(super) async fn add(shared: &Shared, request: AddRaftVoterRequest) -> AddRaftVoterResponse {
    let added = async {
        shared.quorum.check_cluster(request.cluster_id.as_ref())?;
        let name = shared.settings.cluster.controller_listener.as_ref().map_or("", |own| &own.name);
        let Some(listener) = request.listeners.iter().find(|listener| listener.name.eq_ignore_ascii_case(name)) else {
            return Err(Refusal::invalid_request(format!(
                "The voter needs the active controller's listener, {name:?}."
            )));
        };
        let voter = Voter { node_id: request.voter_id, directory_id: request.voter_directory_id };
        let address = Address { host: listener.host.to_string(), port: listener.port };
        shared.quorum.add_voter(voter, address, Applying::Operator).await
    };
    let (error_code, error_message) = Refusal::fields(added.await.err().as_ref());
    AddRaftVoterResponse { throttle_time_ms: 0, error_code, error_message }
}

pub(super) async fn remove(shared: &Shared, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse {
    let removed = async {
        shared.quorum.check_cluster(request.cluster_id.as_ref())?;
        shared.quorum.remove_voter(Voter { node_id: request.voter_id, directory_id: request.voter_directory_id }).await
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
