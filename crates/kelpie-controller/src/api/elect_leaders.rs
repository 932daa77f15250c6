//! ElectLeaders, whose unclean elections depend on what brokers have reported of their logs.

use std::sync::Arc;
use std::time::Duration;

use kelpie_security::Authorizer;
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, ElectLeadersResponse};
use tokio::time::{Instant, sleep};

use crate::decider::Decider;

const UNCLEAN: i8 = 1;
/// Brokers repeat their reports every second.
const REPORT_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An unclean election first gives the live brokers time to report, in case one has only just started.
pub(super) async fn serve(
    decider: &Arc<Decider>,
    request: ElectLeadersRequest,
    authorizer: &Authorizer,
) -> ElectLeadersResponse {
    let deadline = Instant::now() + REPORT_TIMEOUT;
    while request.election_type == UNCLEAN && Instant::now() < deadline && decider.are_log_reports_due() {
        sleep(POLL_INTERVAL).await;
    }
    decider.serve(request, authorizer).await
}
