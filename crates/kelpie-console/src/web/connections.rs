//! Serving a router on a bounded number of connections, behind [`Access`].
//!
//! `axum::serve` has neither a limit nor a timeout. A connection that closes drops the response that it was being sent,
//! which is how a closed tab ends its search.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::access::Access;

const MAX_CONNECTIONS: usize = 512;
/// For a handshake, and for the head of each request.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 128 << 10;
const PAUSE: Duration = Duration::from_millis(10);

/// Every response has these, unless its route has set one.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With no-referrer, a browser would hide the origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, access: Arc<Access>, router: Router) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = Arc::clone(&room).acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            // The process is out of file descriptors, and would be again at once.
            sleep(PAUSE).await;
            continue;
        };
        let connection = serve(socket, tls.clone(), Arc::clone(&access), router.clone());
        // What goes wrong with a connection is its client's to report.
        tokio::spawn(async move { drop((connection.await, permit)) });
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn serve(socket: TcpStream, tls: Option<TlsAcceptor>, access: Arc<Access>, router: Router) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (local, peer) = (socket.local_addr()?.ip(), socket.peer_addr()?);
    let stream: Box<dyn Stream> = match tls {
        Some(tls) => Box::new(timeout(TIMEOUT, tls.accept(socket)).await??),
        None => Box::new(socket),
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        let routed = access.admit(&request, local, peer).map(|reader| {
            request.extensions_mut().insert(reader);
            router.call(request)
        });
        async move {
            match routed {
                Ok(response) => response.await.map(protect),
                Err(stop) => Ok(protect(stop.into_response())),
            }
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    builder.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

fn protect(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
