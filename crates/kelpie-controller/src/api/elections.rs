//! The requests that turn on what brokers have said of their logs.

use std::sync::Arc;
use std::time::Duration;

use kelpie_security::Authorizer;
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, ElectLeadersResponse};
use kelpie_wire::messages::report_log_ends::{ReportLogEndsRequest, ReportLogEndsResponse};
use tokio::time::{Instant, sleep};

use crate::controller::Shared;

const UNCLEAN: i8 = 1;
/// Brokers repeat their answers every second.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) async fn report_log_ends(
    shared: &Arc<Shared>,
    request: ReportLogEndsRequest,
    authorizer: &Authorizer,
) -> ReportLogEndsResponse {
    shared.answers.lock().note(&shared.quorum.image(), &request);
    let response = shared.serve(request, authorizer).await;
    shared.answers.lock().forget_outdated(&shared.quorum.image());
    response
}

/// An unclean election first gives the live brokers time to answer, in case one has only just come.
pub(super) async fn elect_leaders(
    shared: &Arc<Shared>,
    request: ElectLeadersRequest,
    authorizer: &Authorizer,
) -> ElectLeadersResponse {
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    let are_due = || shared.answers.lock().are_due(&shared.quorum.image());
    while request.election_type == UNCLEAN && Instant::now() < deadline && are_due() {
        sleep(POLL_INTERVAL).await;
    }
    shared.serve(request, authorizer).await
}
