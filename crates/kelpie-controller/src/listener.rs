//! The controller listener. It shares no thread, queue or memory budget with the broker's, so no load there holds it up.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::NodeId;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::ControllerError;
use crate::api::{self, Hangup};
use crate::controller::Shared;

/// Accepting fails when the process is out of file descriptors, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// Requests over this size take turns at being read, which bounds the memory for them.
const LARGE_BYTES: usize = 1 << 20;
const MAX_LARGE_REQUESTS: usize = 2;

pub(crate) async fn serve(socket: TcpListener, shared: Arc<Shared>) -> Result<(), ControllerError> {
    let (mut connections, large) = (JoinSet::new(), Arc::new(Semaphore::new(MAX_LARGE_REQUESTS)));
    loop {
        let (stream, peer) = tokio::select! {
            Some(_) = connections.join_next() => continue,
            accepted = socket.accept() => match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "the controller cannot accept a connection");
                    sleep(ACCEPT_BACKOFF).await;
                    continue;
                }
            },
        };
        let (shared, large) = (Arc::clone(&shared), Arc::clone(&large));
        connections.spawn(async move {
            let mut broker = None;
            match converse(stream, &shared, &large, &mut broker).await {
                Err(Hangup::Socket(cause)) => tracing::debug!(%peer, %cause, "the controller lost a connection"),
                Err(cause) => tracing::warn!(%peer, %cause, "the controller closed a connection"),
                Ok(()) => {}
            }
            if let Some(broker) = broker {
                shared.suspect(broker, Instant::now()).await;
            }
        });
    }
}

/// Notes in `broker` whose heartbeats the connection carries.
async fn converse(
    stream: TcpStream,
    shared: &Arc<Shared>,
    large: &Semaphore,
    broker: &mut Option<NodeId>,
) -> Result<(), Hangup> {
    let (settings, mut stream) = (&shared.settings, BufReader::new(stream));
    loop {
        let Ok(size) = timeout(settings.connections_max_idle.unwrap_or(Duration::MAX), stream.read_i32()).await else {
            return Ok(());
        };
        let (size, limit) = (size?, settings.socket_request_max_bytes);
        let size = usize::try_from(size).ok().filter(|&size| size <= limit).ok_or(Hangup::FrameSize { size, limit })?;
        let _turn = if size > LARGE_BYTES { large.acquire().await.ok() } else { None };
        let mut request = Vec::new();
        let read =
            timeout(settings.connections_max_stall, (&mut stream).take(size as u64).read_to_end(&mut request)).await;
        if read.map_err(io::Error::from)?? < size {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let response = api::answer(shared, request.into(), broker).await?;
        timeout(settings.connections_max_stall, stream.write_all(&response)).await.map_err(io::Error::from)??;
    }
}
