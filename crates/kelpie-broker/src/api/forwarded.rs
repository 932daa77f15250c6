//! The requests that the controller decides. Each goes there in an Envelope that names its client, whose ACLs are
//! checked there. It is answered once this broker has acted on the decision, so that a client can use what it has just
//! been told exists.

use std::time::Duration;

use kelpie_controller::Refusable;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages as m;

use super::{Handle, RequestContext};
use crate::Admin;

/// For a request that names no timeout. It is less than Java's client waits, so that the client learns the reason.
const USUAL_TIMEOUT: Duration = Duration::from_secs(15);
/// A timeout of 0 asks not to wait for the result, and here the decision is the result.
const LEAST_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn forward<R: Refusable>(
    request: &R,
    context: RequestContext<'_, Admin>,
    version: i16,
    timeout_ms: Option<i32>,
) -> R::Response {
    let (admin, authorizer) = context.item_by_item();
    admin.forward(request, version, authorizer.identity(), time_for_controller(timeout_ms)).await
}

/// How long the controller has for a request with this timeout.
pub(super) fn time_for_controller(timeout_ms: Option<i32>) -> Duration {
    let asked = timeout_ms.map(|millis| Duration::from_millis(millis.max(0) as u64));
    // A little early, so that the answer reaches a client whose own timer runs for just as long.
    asked.map_or(USUAL_TIMEOUT, |asked| (asked - asked / 10).max(LEAST_TIMEOUT))
}

macro_rules! forwarded {
    ($($request:ty $(, $timeout:ident)?;)*) => {$(
        impl Handle for $request {
            type Part = Admin;

            async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> Self::Response {
                forward(&self, context, header.version, None$(.or(Some(self.$timeout)))?).await
            }
        }
    )*};
}

forwarded! {
    m::add_raft_voter::AddRaftVoterRequest, timeout_ms;
    m::alter_client_quotas::AlterClientQuotasRequest;
    m::alter_partition_reassignments::AlterPartitionReassignmentsRequest, timeout_ms;
    m::alter_user_scram_credentials::AlterUserScramCredentialsRequest;
    m::create_acls::CreateAclsRequest;
    m::create_partitions::CreatePartitionsRequest, timeout_ms;
    m::delete_acls::DeleteAclsRequest;
    m::delete_topics::DeleteTopicsRequest, timeout_ms;
    m::elect_leaders::ElectLeadersRequest, timeout_ms;
    m::list_partition_reassignments::ListPartitionReassignmentsRequest, timeout_ms;
    m::remove_raft_voter::RemoveRaftVoterRequest;
    m::unregister_broker::UnregisterBrokerRequest;
    m::update_features::UpdateFeaturesRequest, timeout_ms;
}

impl Handle for m::describe_quorum::DescribeQuorumRequest {
    type Part = Admin;

    /// It is asked when things are wrong, so it says soon that there is no leader.
    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> Self::Response {
        let (admin, authorizer) = context.item_by_item();
        let timeout = 3 * admin.replicas.settings().cluster.election_timeout;
        admin.controller.forward(&self, header.version, authorizer.identity(), timeout).await
    }
}
