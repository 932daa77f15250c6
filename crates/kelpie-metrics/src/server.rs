//! `GET /metrics` and `GET /health`, over HTTP/1.1.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Page;

/// Further connections wait in the backlog.
const MAX_CONNECTIONS: usize = 32;
/// A connection carries one request, and is closed after this long whatever it is doing.
const MAX_CONNECTION_TIME: Duration = Duration::from_secs(60);
const MAX_REQUEST_BYTES: usize = 16 << 10;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// What is being watched. An error is a sentence, which is served with status 503.
pub trait Source: Send + Sync + 'static {
    /// Says why one who shows this token may not have the metrics. Anyone may ask about health.
    fn admit(&self, _bearer_token: Option<&str>) -> Result<(), &'static str> {
        Ok(())
    }

    /// The metrics as they are now.
    fn metrics(&self) -> impl Future<Output = Result<Page, String>> + Send;

    /// Whether all is well.
    fn health(&self) -> impl Future<Output = Result<(), String>> + Send;
}

/// Serves until it is dropped, which also closes its connections.
pub async fn serve(listener: TcpListener, source: Arc<impl Source>) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            // The process is out of file descriptors, and would be again at once.
            sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        let source = Arc::clone(&source);
        let service = service_fn(move |request: hyper::Request<_>| {
            let (source, (head, _body)) = (Arc::clone(&source), request.into_parts());
            async move { Ok::<_, Infallible>(respond(&*source, &head).await) }
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(MAX_CONNECTION_TIME, connection));
    }
}

async fn respond(source: &impl Source, Parts { method, uri, headers, .. }: &Parts) -> Response<String> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let served = |outcome: Result<String, String>| match outcome {
        Ok(text) => (StatusCode::OK, text),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
    };
    let (status, text) = match (method, uri.path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => match source.admit(token) {
            Ok(()) => served(source.metrics().await.map(Page::into_text)),
            Err(reason) => (StatusCode::UNAUTHORIZED, format!("{reason}\n")),
        },
        (&Method::GET | &Method::HEAD, "/health") => served(source.health().await.map(|()| "ok\n".to_owned())),
        (_, "/metrics" | "/health") => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".to_owned()),
        _ => (StatusCode::NOT_FOUND, "there are /metrics and /health\n".to_owned()),
    };
    let mut response = Response::new(text);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
