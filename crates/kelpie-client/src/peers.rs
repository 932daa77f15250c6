//! The connections of one node to the others of its cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use kelpie_host::clock;
use kelpie_wire::messages::Request;
use parking_lot::Mutex;

use crate::call::{AnyCall, Call};
use crate::connection::within;
use crate::pool::Pool;
use crate::sasl::token_endpoint::Backoff;
use crate::{Address, Error, Fault, Settings};

const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

/// Sends a request to exactly the node that it is told to, once. Who should get it, and what then, is the caller's job.
#[derive(Clone)]
pub struct Peers {
    pool: Arc<Pool>,
    last_complaint: Arc<Mutex<Option<Instant>>>,
}

impl Peers {
    /// They know this node by `client_id`. The settings say how it encrypts and logs in.
    pub fn new(client_id: String, settings: &Settings) -> Self {
        let mut settings = Settings { client_id, login_backoff: Backoff::NONE, ..settings.clone() };
        // Each call has its own.
        settings.timeouts.request = Duration::MAX;
        Self { pool: Arc::new(Pool::new(settings)), last_complaint: Arc::default() }
    }

    /// Sends the request in the newest version that both sides speak. `timeout` covers connecting too.
    pub async fn call<R: Request>(&self, to: &Address, request: &R, timeout: Duration) -> Result<R::Response, Error> {
        let mut call = Call::new(request, ..);
        self.make(to, &mut call, timeout).await?;
        Ok(call.into_response())
    }

    fn make<'a>(
        &'a self,
        to: &'a Address,
        call: &'a mut dyn AnyCall,
        timeout: Duration,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let exchange = async {
                let mut lease = self.pool.lease(to).await?;
                let outcome = lease.exchange(call).await;
                // Nothing was sent, so nothing would show that another program has since taken the node's place.
                if matches!(outcome, Err(Fault::Unsupported(_))) {
                    lease.close();
                }
                outcome
            };
            within(timeout, exchange).await.map(drop).map_err(|fault| self.failure(to, fault))
        })
    }

    /// Callers try again without a word, so a fault that needs an operator is logged here.
    fn failure(&self, address: &Address, fault: Fault) -> Error {
        let needs_operator = !fault.may_pass();
        let mut last = self.last_complaint.lock();
        let error = Error::Broker { address: address.clone(), fault };
        if needs_operator && last.is_none_or(|last| clock::since(last) > COMPLAINT_INTERVAL) {
            *last = Some(clock::now());
            tracing::warn!(link = self.pool.settings.client_id, cause = %error, "cannot connect to another node");
        }
        error
    }
}

impl std::fmt::Debug for Peers {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Peers").finish_non_exhaustive()
    }
}
