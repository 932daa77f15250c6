//! What the active controller does by the clock: fencing the brokers that are gone, and balancing leaders.
//!
//! A broker is gone when its session runs out. It is gone sooner if its connection closes and every port that it
//! listens on then refuses a new one, which is what a dead process on a live machine looks like.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_host::net::TcpStream;
use kelpie_metadata::Broker;
use kelpie_metadata::records::{BrokerEndpoint, Record};
use kelpie_security::Authorizer;
use kelpie_wire::NodeId;
use parking_lot::Mutex;
use tokio::time::{self, Instant, sleep, sleep_until};

use crate::ControllerError;
use crate::controller::Shared;
use crate::decide::{Context, Decision, upkeep};

/// How long the brokers have to find a new active controller, before it tries the ports of those that have not.
const FIRST_CONTACT: Duration = Duration::from_millis(300);
/// A dying process may close its connections before its listeners.
const PROBE_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(20), Duration::from_millis(200)];
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A timer that is this late means that this process was stopped, and that the silence was its own.
const STALL: Duration = Duration::from_secs(1);
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

/// When each registered broker was last heard from.
#[derive(Debug, Default)]
pub(crate) struct Sessions(Mutex<HashMap<NodeId, Instant>>);

impl Sessions {
    pub(crate) fn renew(&self, broker: NodeId) {
        self.0.lock().insert(broker, Instant::now());
    }

    fn last_heard(&self, broker: NodeId) -> Option<Instant> {
        self.0.lock().get(&broker).copied()
    }
}

pub(crate) async fn run(shared: Arc<Shared>) -> Result<(), ControllerError> {
    let mut active_controller = shared.quorum.active_controller();
    loop {
        let Ok(epoch) = active_controller
            .wait_for(|active_controller| active_controller.is_leading)
            .await
            .map(|active_controller| active_controller.epoch)
        else {
            return Ok(());
        };
        tokio::select! {
            _ = active_controller.wait_for(|active_controller| !active_controller.is_leading || active_controller.epoch != epoch) => {}
            () = shared.hold_office() => {}
        }
    }
}

impl Shared {
    async fn hold_office(self: &Arc<Self>) {
        tokio::join!(self.take_stock(), self.expire_sessions(), self.balance_leaders(), self.finish_upgrade());
    }

    /// Fences the broker if its process is dead.
    pub(crate) async fn suspect(self: Arc<Self>, id: NodeId, since: Instant) {
        for delay in PROBE_DELAYS {
            sleep(delay).await;
            let image = self.quorum.image();
            let Some(broker) = image.live_broker(id).filter(|_| self.sessions.last_heard(id) < Some(since)) else {
                return;
            };
            if !broker.endpoints.is_empty() && join_all(broker.endpoints.iter().map(refuses)).await.iter().all(|&it| it)
            {
                return self.fence(broker, since, "its process is gone").await;
            }
        }
    }

    /// Does what an earlier controller may have left undone.
    async fn take_stock(self: &Arc<Self>) {
        let since = Instant::now();
        self.carry_out(upkeep::obey_settings).await;
        let tidying = async {
            if let Err(refusal) = self.quorum.tidy_voters().await {
                tracing::warn!(cause = &*refusal.message, "a change of the voters is left unfinished");
            }
        };
        let probing = async {
            sleep(FIRST_CONTACT).await;
            let ids: Vec<_> = self.quorum.image().brokers().map(|broker| broker.id).collect();
            join_all(ids.into_iter().map(|id| Arc::clone(self).suspect(id, since))).await;
        };
        tokio::join!(tidying, probing);
    }

    async fn expire_sessions(self: &Arc<Self>) {
        let (timeout, mut since) = (self.settings.cluster.session_timeout, Instant::now());
        loop {
            let (image, now) = (self.quorum.image(), Instant::now());
            let (mut next, live) = (now + timeout, Vec::from_iter(image.brokers().filter(|broker| !broker.fenced)));
            for broker in live {
                let heard = self.sessions.last_heard(broker.id).map_or(since, |heard| heard.max(since));
                if heard + timeout <= now {
                    self.fence(broker, heard, "its session has run out").await;
                }
                next = next.min(heard + timeout);
            }
            // Waking well before any session ends is what shows a stall that began just before one would have.
            next = next.min(now + timeout / 3).max(Instant::now() + SHORTEST_SLEEP);
            sleep_until(next).await;
            if next.elapsed() > STALL {
                since = Instant::now();
            }
        }
    }

    async fn balance_leaders(self: &Arc<Self>) {
        while let Some(interval) = self.settings.cluster.rebalance_interval {
            sleep(interval).await;
            self.carry_out(upkeep::balance_leaders).await;
        }
    }

    /// Does nothing if the broker is heard from after `since`, however long this waits for its turn.
    async fn fence(self: &Arc<Self>, &Broker { id, epoch, .. }: &Broker, since: Instant, reason: &'static str) {
        let shared = Arc::clone(self);
        self.carry_out(move |context| {
            if shared.sessions.last_heard(id) > Some(since) {
                return Vec::new();
            }
            tracing::warn!(broker = id.0, reason, "fencing a broker");
            upkeep::fence(context, id, epoch)
        })
        .await;
    }

    /// Commits what nobody asked for. If that fails, it is still due the next time, or under the next controller.
    pub(crate) async fn carry_out(self: &Arc<Self>, decide: impl FnOnce(&Context<'_>) -> Vec<Record> + Send + 'static) {
        if let Err(refusal) =
            self.decide(Authorizer::default(), |context| Ok(Decision { records: decide(context), reply: () })).await
        {
            tracing::debug!(cause = &*refusal.message, "a decision was not committed");
        }
    }
}

async fn refuses(endpoint: &BrokerEndpoint) -> bool {
    let connection = time::timeout(PROBE_TIMEOUT, TcpStream::connect_to_host(&endpoint.host, endpoint.port)).await;
    matches!(connection, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
}
