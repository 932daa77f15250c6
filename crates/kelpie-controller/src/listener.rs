//! The controller listener. It shares no thread, queue or memory budget with the broker's, so no load there holds it up.

use std::sync::Arc;

use kelpie_host::net::TcpListener;
use kelpie_host::threads::{EventLoop, ThreadPool};
use kelpie_metadata::Image;
use kelpie_network::{Answer, Handler, Hangup, MemoryPool, Request, Response, Transport};
use kelpie_wire::{Encoded, NodeId};
use tokio::time::Instant;

use crate::ControllerError;
use crate::api::{self, ControllerApis};

/// The memory for requests that are being read. One that is larger takes its turn alone.
const REQUEST_BYTES: usize = 16 << 20;
/// The memory for responses that are being sent. Past that, a client that takes its response slowly is dropped.
const RESPONSE_BYTES: usize = 64 << 20;

/// Serves the listener of that name on the current runtime. Dropping this closes its connections.
pub(crate) async fn serve(
    socket: TcpListener,
    name: Arc<str>,
    apis: Arc<ControllerApis>,
) -> Result<(), ControllerError> {
    let transport = Arc::new(Transport {
        settings: Arc::clone(&apis.settings),
        security: Arc::clone(&apis.security),
        memory: Arc::new(MemoryPool::with_bytes(REQUEST_BYTES, RESPONSE_BYTES)),
        cold_reads: ThreadPool::new("cold", 1),
        latencies: None,
    });
    let event_loop = EventLoop::on_current_runtime();
    let connect = |_peer| Connection { apis: Arc::clone(&apis), broker: None };
    let spawner = event_loop.spawner().clone();
    match kelpie_network::accept(transport, name, socket, move |_| spawner.clone(), connect).await {}
}

/// A controller's side of one connection.
struct Connection {
    apis: Arc<ControllerApis>,
    /// The broker whose heartbeats it carries.
    broker: Option<NodeId>,
}

impl Handler for Connection {
    fn cluster(&self) -> (&str, Arc<Image>) {
        (self.apis.quorum.cluster_id(), self.apis.quorum.image())
    }

    async fn answer(&mut self, request: Request<'_>) -> Result<Answer, Hangup> {
        let bytes = api::answer(&self.apis, request.frame, request.authorizer, &mut self.broker).await?;
        Ok(Response::from(Encoded { bytes, gaps: Vec::new() }).into())
    }

    async fn closed(&mut self) {
        if let Some(broker) = self.broker {
            Arc::clone(&self.apis.heartbeats).suspect(broker, Instant::now()).await;
        }
    }
}
