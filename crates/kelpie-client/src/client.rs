//! The client itself, and the ways in which it reaches a broker.

use std::fmt;
use std::ops::RangeFrom;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use kelpie_wire::messages::Request;
use parking_lot::{Mutex, MutexGuard};
use tokio::time;

use crate::metadata_cache::MetadataCache;
use crate::pool::{Lease, Pool};
use crate::throttle::Stopwatch;
use crate::{Address, Broker, Error, Settings};

/// A client of one cluster. It connects when it is first asked something, and never creates a topic by asking.
///
/// Calls run concurrently, each on a connection of its own. Clones share the connections and what is known of the
/// cluster.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    retry: Duration,
}

struct Shared {
    bootstrap: Vec<Address>,
    pool: Pool,
    cache: Mutex<MetadataCache>,
}

impl Client {
    /// A client that learns of the cluster from whichever of these brokers answers first.
    pub fn new(bootstrap: Vec<Address>, settings: Settings) -> Self {
        let retry = settings.timeouts.retry;
        Self { shared: Arc::new(Shared { bootstrap, pool: Pool::new(settings), cache: Mutex::default() }), retry }
    }

    /// A clone that keeps asking for this long, as a long run must in order to outlast an election.
    pub fn retrying_for(&self, retry: Duration) -> Self {
        Self { retry, ..self.clone() }
    }

    /// The brokers that it was given to start from.
    pub fn bootstrap(&self) -> &[Address] {
        &self.shared.bootstrap
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.shared.pool.settings
    }

    /// Gives up on some of this client's work after a time, of which throttles use up none.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let stopwatch = self.stopwatch();
        let mut work = pin!(work);
        let time_left = || limit.checked_sub(stopwatch.elapsed()).filter(|left| !left.is_zero());
        while let Some(time_left) = time_left() {
            if let Ok(outcome) = time::timeout(time_left, &mut work).await {
                return Some(outcome);
            }
        }
        None
    }

    pub(crate) fn stopwatch(&self) -> Stopwatch<'_> {
        self.shared.pool.throttled.stopwatch()
    }

    /// How long to keep asking. A cluster that has never been reached is reported at once.
    pub(crate) fn timeout(&self) -> Duration {
        if self.shared.pool.has_connected() { self.retry } else { Duration::ZERO }
    }

    pub(crate) fn cache(&self) -> MutexGuard<'_, MetadataCache> {
        self.shared.cache.lock()
    }

    /// How long a broker may work on a request: short enough that its own answer arrives before we give up.
    pub(crate) fn broker_timeout_ms(&self) -> i32 {
        milliseconds(self.shared.pool.settings.timeouts.request / 5 * 4)
    }

    /// Lends a connection to a broker that the cluster has named.
    pub(crate) async fn connect(&self, broker: &Broker) -> Result<Lease, Error> {
        let lease = self.shared.pool.lease(&broker.address).await;
        lease.map_err(|fault| match broker.clone() {
            Broker { id, address } if fault.may_pass() => Error::Advertised { node: id, address, fault },
            // Something answers there, and the fault says what it wants.
            Broker { address, .. } => Error::Broker { address, fault },
        })
    }

    /// Lends a connection to a node that is no broker, and so must never be taken for one that is at hand.
    pub(crate) async fn connect_aside(&self, address: &Address) -> Result<Lease, Error> {
        let lease = Pool::new(self.settings().clone()).lease(address).await;
        lease.map_err(|fault| Error::Broker { address: address.clone(), fault })
    }

    /// Lends a connection to whichever broker is at hand.
    pub(crate) async fn connect_to_any(&self) -> Result<Lease, Error> {
        match self.shared.pool.lease_idle() {
            Some(lease) => Ok(lease),
            None => self.race().await,
        }
    }

    /// Sends a request that every broker answers alike, and that is safe to repeat.
    pub(crate) async fn ask_any<R: Request>(&self, request: &R, usable: RangeFrom<i16>) -> Result<R::Response, Error> {
        // An idle connection's broker may have left since it was last used, which says nothing about the others.
        if let Some(mut lease) = self.shared.pool.lease_idle()
            && let Ok(response) = lease.call(request, usable.clone()).await
        {
            return Ok(response);
        }
        self.race().await?.call(request, usable).await
    }

    /// Asks one broker for its own view, or else any broker.
    pub(crate) async fn ask_at<R: Request>(
        &self,
        broker: Option<&Broker>,
        request: &R,
        usable: RangeFrom<i16>,
    ) -> Result<R::Response, Error> {
        match broker {
            Some(broker) => self.connect(broker).await?.call(request, usable).await,
            None => self.ask_any(request, usable).await,
        }
    }

    /// Tries every known address at once, so that a silent one delays nothing.
    async fn race(&self) -> Result<Lease, Error> {
        let mut addresses = self.shared.bootstrap.clone();
        let advertised = self.cache().brokers().into_iter().map(|broker| broker.address);
        addresses.extend(advertised.filter(|address| !self.shared.bootstrap.contains(address)));
        let attempt = |address: Address| async move {
            self.shared.pool.lease(&address).await.map_err(|fault| Error::Broker { address, fault })
        };
        let mut attempts: FuturesUnordered<_> = addresses.into_iter().map(attempt).collect();
        let mut error = Error::NoAddress;
        while let Some(outcome) = attempts.next().await {
            match outcome {
                Ok(lease) => return Ok(lease),
                // A broker that turns us away says more than one that is down.
                Err(next) if error == Error::NoAddress || error.may_pass() => error = next,
                Err(_) => {}
            }
        }
        Err(error)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("bootstrap", &self.shared.bootstrap).finish_non_exhaustive()
    }
}

/// A duration as requests carry it.
pub(crate) fn milliseconds(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
