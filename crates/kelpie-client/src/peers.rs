//! The connections of one node to the others of its cluster.

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::messages::Request;

use crate::connection::within;
use crate::pool::Pool;
use crate::{Address, Error, Settings};

/// Sends a request to exactly the node that it is told to, once. Who should get it, and what then, is the caller's job.
#[derive(Clone)]
pub struct Peers(Arc<Pool>);

impl Peers {
    /// They know this node by `client_id`.
    pub fn new(client_id: String) -> Self {
        let mut settings = Settings { client_id, ..Settings::default() };
        // Each call has its own.
        settings.timeouts.request = Duration::MAX;
        Self(Arc::new(Pool::new(settings)))
    }

    /// Sends the request in the newest version that both sides speak. `patience` covers connecting too.
    pub async fn call<R: Request>(&self, to: &Address, request: &R, patience: Duration) -> Result<R::Response, Error> {
        let failed = |fault| Error::Broker { address: to.clone(), fault };
        let call = async { self.0.lease(to).await?.exchange(request, ..).await };
        within(patience, call).await.map_err(failed)
    }
}

impl std::fmt::Debug for Peers {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Peers").finish_non_exhaustive()
    }
}
