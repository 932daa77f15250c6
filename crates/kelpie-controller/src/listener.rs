//! The controller listener. It shares no thread, queue or memory budget with the broker's, so no load there holds it up.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::net::TcpListener;
use kelpie_security::{Arrival, EntryError, Gate, Realm, Stream};
use kelpie_wire::{Bytes, NodeId};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinSet;
use tokio::time::{self, Instant, timeout_at};

use crate::ControllerError;
use crate::api::{self, ControllerApis, Hangup};

/// Requests over this size take turns at being read, which bounds the memory for them.
const LARGE_BYTES: usize = 1 << 20;
const MAX_LARGE_REQUESTS: usize = 2;

pub(crate) async fn serve(
    socket: TcpListener,
    gate: Arc<Gate>,
    apis: Arc<ControllerApis>,
) -> Result<(), ControllerError> {
    let (mut connections, large) = (JoinSet::new(), Arc::new(Semaphore::new(MAX_LARGE_REQUESTS)));
    loop {
        let (arrival, apis, large) = (gate.accept(&socket).await, Arc::clone(&apis), Arc::clone(&large));
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            let (peer, mut broker) = (arrival.peer, None);
            match converse(arrival, &apis, &large, &mut broker).await {
                Err(Hangup::Socket(cause)) => tracing::debug!(%peer, %cause, "the controller lost a connection"),
                Err(Hangup::Entry(cause)) => apis.security.report(peer, &cause),
                Err(cause) => tracing::warn!(%peer, %cause, "the controller closed a connection"),
                Ok(()) => {}
            }
            if let Some(broker) = broker {
                apis.heartbeats.suspect(broker, Instant::now()).await;
            }
        });
    }
}

/// Notes in `broker` whose heartbeats the connection carries.
async fn converse(
    arrival: Arrival,
    apis: &ControllerApis,
    large: &Semaphore,
    broker: &mut Option<NodeId>,
) -> Result<(), Hangup> {
    let (stream, mut login) = arrival.open().await?;
    let mut connection = Connection { stream: BufReader::new(stream), apis, large };
    loop {
        let (request, _turn) = match login.limits() {
            Some((deadline, limit)) => {
                timeout_at(deadline, connection.receive(limit)).await.map_err(|_| EntryError::TooSlow)??
            }
            None => connection.receive(apis.settings.socket_request_max_bytes).await?,
        };
        if login.takes(&request) {
            let realm = Realm { image: &apis.quorum.image(), cluster_id: apis.quorum.cluster_id() };
            login.answer(request, realm, |answer| connection.send(answer)).await?;
        } else {
            connection.send(api::answer(apis, request, login.authorizer(), broker).await?).await?;
        }
    }
}

struct Connection<'a> {
    stream: BufReader<Stream>,
    apis: &'a ControllerApis,
    large: &'a Semaphore,
}

impl<'a> Connection<'a> {
    async fn receive(&mut self, limit: usize) -> Result<(Bytes, Option<SemaphorePermit<'a>>), Hangup> {
        let (settings, mut request) = (&self.apis.settings, Vec::new());
        let size = within(settings.connections_max_idle.unwrap_or(Duration::MAX), self.stream.read_i32()).await?;
        let size = usize::try_from(size).ok().filter(|&size| size <= limit).ok_or(Hangup::FrameSize { size, limit })?;
        let turn = if size > LARGE_BYTES { self.large.acquire().await.ok() } else { None };
        let mut body = (&mut self.stream).take(size as u64);
        if within(settings.connections_max_stall, body.read_to_end(&mut request)).await? < size {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok((request.into(), turn))
    }

    async fn send(&mut self, response: Vec<u8>) -> Result<(), Hangup> {
        let timeout = self.apis.settings.connections_max_stall;
        within(timeout, self.stream.write_all(&response)).await?;
        Ok(within(timeout, self.stream.flush()).await?)
    }
}

async fn within<T>(timeout: Duration, io: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    time::timeout(timeout, io).await?
}
