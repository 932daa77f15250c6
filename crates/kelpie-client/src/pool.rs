//! Open connections, each lent to one call at a time.

use std::collections::HashMap;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::Request;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::call::{AnyCall, Api, Call, Receipt};
use crate::connection::{Connection, within};
use crate::throttle::{Throttle, ThrottleTime};
use crate::{Address, Error, Fault, Settings, connect, sasl};

/// Calls beyond these wait their turn, so that a command over thousands of groups does not flood a broker.
const MAX_CONNECTIONS_PER_BROKER: usize = 32;

pub(crate) struct Pool {
    pub(crate) settings: Arc<Settings>,
    pub(crate) throttled: Arc<ThrottleTime>,
    has_connected: AtomicBool,
    brokers: Mutex<HashMap<Address, Arc<BrokerPool>>>,
}

/// The connections to one address.
struct BrokerPool {
    address: Address,
    settings: Arc<Settings>,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Connection>>,
    throttle: Throttle,
}

impl Pool {
    pub(crate) fn new(settings: Settings) -> Self {
        let throttled = Arc::new(ThrottleTime::new(settings.report_throttle));
        Self {
            settings: Arc::new(settings),
            throttled,
            has_connected: AtomicBool::new(false),
            brokers: Mutex::default(),
        }
    }

    /// Whether any connection has ever been made.
    pub(crate) fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }

    /// Lends an idle connection to this address, or a new one.
    pub(crate) async fn lease(&self, address: &Address) -> Result<Lease, Fault> {
        let broker = Arc::clone(self.brokers.lock().entry(address.clone()).or_insert_with(|| {
            let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS_PER_BROKER));
            Arc::new(BrokerPool {
                address: address.clone(),
                settings: Arc::clone(&self.settings),
                permits,
                idle: Mutex::default(),
                throttle: Throttle::new(address.clone(), Arc::clone(&self.throttled)),
            })
        }));
        let permit = Arc::clone(&broker.permits).acquire_owned().await.expect("the semaphore is never closed");
        let connection = match broker.take_idle() {
            Some(connection) => connection,
            None => connect::open(address, &self.settings).await?,
        };
        self.has_connected.store(true, Ordering::Relaxed);
        Ok(self.lend(broker, connection, permit))
    }

    /// Lends an idle connection to any broker, and by preference to one that is not throttling.
    pub(crate) fn lease_idle(&self) -> Option<Lease> {
        let mut brokers: Vec<_> = self.brokers.lock().values().cloned().collect();
        brokers.sort_by_cached_key(|broker| broker.throttle.end());
        brokers.iter().find_map(|broker| {
            let permit = Arc::clone(&broker.permits).try_acquire_owned().ok()?;
            Some(self.lend(Arc::clone(broker), broker.take_idle()?, permit))
        })
    }

    fn lend(&self, broker: Arc<BrokerPool>, connection: Connection, permit: OwnedSemaphorePermit) -> Lease {
        Lease { broker, connection: Some(connection), timeout: self.settings.timeouts.request, _permit: permit }
    }
}

impl BrokerPool {
    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(Connection::is_usable);
        idle.pop()
    }

    /// A listener that wants a login answers only ApiVersions, and hangs up on anything else without a word.
    async fn missing_login(&self) -> Option<Fault> {
        let connection = connect::open(&self.address, &self.settings).await.ok()?;
        let offered = within(self.settings.timeouts.connect, async { Ok(sasl::offered(connection).await) });
        offered.await.ok()?.map(Fault::SaslExpected)
    }

    fn error(&self, fault: Fault) -> Error {
        Error::Broker { address: self.address.clone(), fault }
    }
}

/// The use of one connection. It goes back to the pool when this is dropped.
pub(crate) struct Lease {
    broker: Arc<BrokerPool>,
    /// Taken out during a call, so that a failed or cancelled one never returns a connection in mid-frame.
    connection: Option<Connection>,
    timeout: Duration,
    _permit: OwnedSemaphorePermit,
}

impl Lease {
    /// Allows for the time that a request asks the broker to wait.
    pub(crate) fn extend_timeout(&mut self, wait: Duration) {
        self.timeout = self.timeout.saturating_add(wait);
    }

    /// Whether the broker serves one of these versions of a request.
    pub(crate) fn serves<R: Request>(&self, usable: impl RangeBounds<i16>) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.version(&Api::of::<R>(usable)).is_ok())
    }

    /// Closes the connection, instead of giving it back.
    pub(crate) fn close(mut self) {
        self.connection = None;
    }

    pub(crate) fn throttle(&self) -> &Throttle {
        &self.broker.throttle
    }

    /// Sends the request in the newest version that both sides speak, of those that keep its meaning. The broker's
    /// throttle is waited out first, and the time for a response counts from there.
    pub(crate) async fn call<R: Request>(
        &mut self,
        request: &R,
        usable: impl RangeBounds<i16>,
    ) -> Result<R::Response, Error> {
        let mut call = Call::new(request, usable);
        self.make(&mut call).await?;
        Ok(call.into_response())
    }

    fn make<'a>(&'a mut self, call: &'a mut dyn AnyCall) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            if !call.api().only_reads() {
                self.broker.settings.ensure_writable()?;
            }
            self.wait_out_throttle().await?;
            let is_first = self.connection.as_ref().is_some_and(Connection::is_untried);
            match self.exchange(call).await {
                Ok(receipt) => {
                    self.throttle().impose(receipt.throttle_time_ms);
                    Ok(())
                }
                Err(fault @ Fault::Closed(_)) if is_first => {
                    Err(self.broker.error(self.broker.missing_login().await.unwrap_or(fault)))
                }
                Err(fault) => Err(self.broker.error(fault)),
            }
        })
    }

    async fn wait_out_throttle(&mut self) -> Result<(), Error> {
        // The wait may outlast the connection's login.
        if self.throttle().pass().await && self.connection.take_if(|connection| !connection.is_usable()).is_some() {
            let opened = connect::open(&self.broker.address, &self.broker.settings).await;
            self.connection = Some(opened.map_err(|fault| self.broker.error(fault))?);
        }
        Ok(())
    }

    /// As [`Self::call`], without regard to throttles, and without looking into the cause of a failure.
    pub(crate) async fn exchange(&mut self, call: &mut dyn AnyCall) -> Result<Receipt, Fault> {
        let key = call.api().key;
        let version = self.connection.as_ref().ok_or(Fault::Closed(key))?.version(call.api())?;
        let mut connection = self.connection.take().ok_or(Fault::Closed(key))?;
        let receipt = within(self.timeout, connection.exchange(call, version)).await;
        match receipt {
            Ok(_) => self.connection = Some(connection),
            // Whatever broke this connection has probably broken the idle ones too.
            Err(_) => self.broker.idle.lock().clear(),
        }
        receipt
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.broker.idle.lock().extend(self.connection.take());
    }
}
