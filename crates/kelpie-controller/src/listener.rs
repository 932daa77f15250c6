//! The controller listener. It shares no thread, queue or memory budget with the broker's, so no load there holds it up.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use kelpie_host::net::TcpListener;
use kelpie_host::threads::{EventLoop, ThreadPool};
use kelpie_metadata::Image;
use kelpie_network::{Answer, Handler, Hangup, MemoryPool, Request, Response, Transport};
use kelpie_security::Security;
use kelpie_settings::Settings;
use kelpie_wire::{Encoded, NodeId};
use tokio::time::Instant;

use crate::api::{self, ControllerApis};
use crate::quorum::Takeover;

/// The memory for requests that are being read. One that is larger takes its turn alone.
const REQUEST_BYTES: usize = 16 << 20;
/// The memory for responses that are being sent. Past that, a client that takes its response slowly is dropped.
const RESPONSE_BYTES: usize = 64 << 20;

/// The socket, and what its connections share.
pub(crate) struct Listener {
    socket: TcpListener,
    name: Arc<str>,
    transport: Arc<Transport>,
}

impl Listener {
    pub(crate) fn new(socket: TcpListener, name: &str, settings: &Arc<Settings>, security: &Arc<Security>) -> Self {
        let transport = Arc::new(Transport {
            settings: Arc::clone(settings),
            security: Arc::clone(security),
            memory: Arc::new(MemoryPool::with_bytes(REQUEST_BYTES, RESPONSE_BYTES)),
            cold_reads: ThreadPool::new("cold", 1),
            latencies: None,
        });
        Self { socket, name: name.into(), transport }
    }

    /// Serves on the current runtime. Dropping this closes its connections.
    pub(crate) async fn serve(&self, apis: Arc<ControllerApis>) -> Infallible {
        self.accept(|_| Connection { apis: Arc::clone(&apis), broker: None }).await
    }

    /// The same, until the controller has taken over from Kafka.
    pub(crate) async fn serve_takeover(&self, takeover: &Arc<Takeover>) -> Infallible {
        self.accept(|_| TakeoverConnection(Arc::clone(takeover))).await
    }

    async fn accept<H: Handler>(&self, connect: impl Fn(SocketAddr) -> H) -> Infallible {
        let event_loop = EventLoop::on_current_runtime();
        let (transport, spawner) = (Arc::clone(&self.transport), event_loop.spawner().clone());
        kelpie_network::accept(transport, Arc::clone(&self.name), &self.socket, move |_| spawner.clone(), connect).await
    }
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

struct TakeoverConnection(Arc<Takeover>);

impl Handler for TakeoverConnection {
    fn cluster(&self) -> (&str, Arc<Image>) {
        (self.0.cluster_id(), self.0.image())
    }

    async fn answer(&mut self, request: Request<'_>) -> Result<Answer, Hangup> {
        let bytes = api::answer_for_takeover(&self.0, &request.frame, request.authorizer)?;
        Ok(Response::from(Encoded { bytes, gaps: Vec::new() }).into())
    }
}
