//! Brokers' sessions, and fencing the brokers that are gone.
//!
//! A broker is gone when its session runs out. It is gone sooner if its connection closes and every port that it
//! listens on then refuses a new one, which is what a dead process on a live machine looks like.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_host::net::TcpStream;
use kelpie_metadata::Broker;
use kelpie_metadata::records::BrokerEndpoint;
use kelpie_security::Authorizer;
use kelpie_wire::NodeId;
use kelpie_wire::messages::broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use parking_lot::Mutex;
use tokio::time::{self, Instant, sleep, sleep_until};

use crate::decide::upkeep;
use crate::decider::Decider;
use crate::quorum::Quorum;

/// How long the brokers have to find a new active controller, before it tries the ports of those that have not.
const FIRST_CONTACT: Duration = Duration::from_millis(300);
/// A dying process may close its connections before its listeners.
const PROBE_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(20), Duration::from_millis(200)];
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A timer that is this late means that this process was stopped, and that the silence was its own.
const STALL: Duration = Duration::from_secs(1);
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

pub(crate) struct HeartbeatManager {
    quorum: Arc<Quorum>,
    decider: Arc<Decider>,
    session_timeout: Duration,
    /// When each registered broker was last heard from.
    last_heard: Mutex<BTreeMap<NodeId, Instant>>,
}

impl HeartbeatManager {
    pub(crate) fn new(quorum: Arc<Quorum>, decider: Arc<Decider>, session_timeout: Duration) -> Self {
        Self { quorum, decider, session_timeout, last_heard: Mutex::default() }
    }

    pub(crate) async fn serve(
        &self,
        request: BrokerHeartbeatRequest,
        authorizer: &Authorizer,
    ) -> BrokerHeartbeatResponse {
        let broker = self.sender(&request);
        let renew_session = || self.last_heard.lock().extend(broker.map(|id| (id, Instant::now())));
        // Before and after, so that a long wait behind other decisions does not count against the broker.
        renew_session();
        let response = self.decider.serve(request, authorizer).await;
        renew_session();
        response
    }

    /// The broker that sent a heartbeat, unless it has been replaced since.
    pub(crate) fn sender(&self, heartbeat: &BrokerHeartbeatRequest) -> Option<NodeId> {
        let image = self.quorum.image();
        image
            .broker(heartbeat.broker_id)
            .filter(|broker| broker.epoch == heartbeat.broker_epoch)
            .map(|broker| broker.id)
    }

    /// Fences the broker if its process is dead, unless it is heard from after `since`.
    pub(crate) async fn suspect(self: &Arc<Self>, id: NodeId, since: Instant) {
        for delay in PROBE_DELAYS {
            sleep(delay).await;
            let image = self.quorum.image();
            let Some(broker) = image.live_broker(id).filter(|_| self.last_heard(id) < Some(since)) else { return };
            let refusals = join_all(broker.endpoints.iter().map(refuses)).await;
            if !refusals.is_empty() && !refusals.contains(&false) {
                return self.fence(broker, since, "its process is gone").await;
            }
        }
    }

    /// For a controller that became active at `since`, and so did not see whose connections closed before.
    pub(crate) async fn suspect_all(self: &Arc<Self>, since: Instant) {
        sleep(FIRST_CONTACT).await;
        let ids = Vec::from_iter(self.quorum.image().brokers().map(|broker| broker.id));
        join_all(ids.into_iter().map(|id| self.suspect(id, since))).await;
    }

    /// Never returns. Every broker starts with a whole session.
    pub(crate) async fn expire_sessions(self: &Arc<Self>) {
        let timeout = self.session_timeout;
        let mut listening_since = Instant::now();
        loop {
            let image = self.quorum.image();
            let now = Instant::now();
            // Waking well before any session ends is what shows a stall that began just before one would have.
            let mut next_check = now + timeout / 3;
            for broker in Vec::from_iter(image.brokers().filter(|broker| !broker.fenced)) {
                let heard = self.last_heard(broker.id).map_or(listening_since, |heard| heard.max(listening_since));
                if heard + timeout <= now {
                    self.fence(broker, heard, "its session has run out").await;
                }
                next_check = next_check.min(heard + timeout);
            }
            next_check = next_check.max(Instant::now() + SHORTEST_SLEEP);
            sleep_until(next_check).await;
            if next_check.elapsed() > STALL {
                listening_since = Instant::now();
            }
        }
    }

    /// Does nothing if the broker is heard from after `since`, however long this waits behind other decisions.
    async fn fence(self: &Arc<Self>, &Broker { id, epoch, .. }: &Broker, since: Instant, reason: &'static str) {
        let heartbeats = Arc::clone(self);
        let fencing = self.decider.carry_out(move |context| {
            if heartbeats.last_heard(id) > Some(since) {
                return Vec::new();
            }
            tracing::warn!(broker = id.0, reason, "fencing a broker");
            upkeep::fence(context, id, epoch)
        });
        fencing.await;
    }

    fn last_heard(&self, broker: NodeId) -> Option<Instant> {
        self.last_heard.lock().get(&broker).copied()
    }
}

async fn refuses(endpoint: &BrokerEndpoint) -> bool {
    let connection = time::timeout(PROBE_TIMEOUT, TcpStream::connect_to_host(&endpoint.host, endpoint.port)).await;
    matches!(connection, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
}
