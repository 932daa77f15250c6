//! Serving a router on a bounded number of connections, of which idle and slow ones give way to new ones.
//!
//! `axum::serve` has neither a limit nor a timeout, and a plain limit would let a few idle clients keep a probe out.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use kelpie_host::process::open_file_limit;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::routes::ANSWER_TIMEOUT;

pub(crate) const MAX_CONNECTIONS: usize = 512;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection carries one request, and is closed after this long whatever it is doing.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);
/// While there is no room, a client has only so long to send its request,
const REQUEST_GRACE: Duration = Duration::from_millis(50);
/// and so long to read the response.
const RESPONSE_GRACE: Duration = Duration::from_millis(400);
const PAUSE: Duration = Duration::from_millis(10);

/// Dropping it closes the socket.
struct Connection {
    task: JoinHandle<()>,
    /// From when it may be closed to make room.
    grace_end: Arc<Mutex<Instant>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Serves until it is dropped, which also closes its connections.
pub(crate) async fn serve(listener: TcpListener, router: Router) {
    let mut connections = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process is out of file descriptors, and would be again at once.
            sleep(PAUSE).await;
            continue;
        };
        while !make_room(&mut connections).await {
            sleep(PAUSE).await;
        }
        connections.push(Connection::start(stream, router.clone()));
    }
}

/// Says whether there is room for one more.
async fn make_room(connections: &mut Vec<Connection>) -> bool {
    connections.retain(|connection| !connection.task.is_finished());
    // Most of the process's descriptors are for its real work.
    let share = open_file_limit() / 8;
    if connections.len() < share.min(MAX_CONNECTIONS) {
        return true;
    }
    let first = connections.iter().map(|connection| *connection.grace_end.lock()).zip(0..).min();
    let Some((_, index)) = first.filter(|&(grace_end, _)| grace_end <= Instant::now()) else { return false };
    let mut closed = connections.swap_remove(index);
    closed.task.abort();
    // Its descriptor is free once the task has ended, in whichever way.
    let _ = (&mut closed.task).await;
    true
}

impl Connection {
    fn start(stream: TcpStream, router: Router) -> Self {
        let grace_end = Arc::new(Mutex::new(Instant::now() + REQUEST_GRACE));
        let (router, own_grace_end) = (TowerToHyperService::new(router), Arc::clone(&grace_end));
        let service = service_fn(move |request| {
            let (response, grace_end) = (router.call(request), Arc::clone(&own_grace_end));
            async move {
                *grace_end.lock() = Instant::now() + ANSWER_TIMEOUT + RESPONSE_GRACE;
                let response = response.await;
                *grace_end.lock() = Instant::now() + RESPONSE_GRACE;
                response
            }
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        // What goes wrong with a connection is its client's to report.
        Self { task: tokio::spawn(async { drop(timeout(CONNECTION_TIMEOUT, connection).await) }), grace_end }
    }
}
