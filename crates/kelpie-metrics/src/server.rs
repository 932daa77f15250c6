//! The server's two threads. They are its own, so that it answers whatever the rest of the process is waiting for.

use std::io;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::{connections, routes};

/// A client that finds the backlog full tries again only after a second.
const BACKLOG: i32 = 4096;

/// What is being watched. An error is a sentence, which is served with status 503, and so is an answer that has not
/// come after 900 ms. Requests that arrive together share one answer.
pub trait Source: Send + Sync + 'static {
    /// Says why one who shows this token may not have the metrics. Anyone may ask about health.
    fn admit(&self, _bearer_token: Option<&str>) -> Result<(), &'static str> {
        Ok(())
    }

    /// The metrics as they are now, [encoded](crate::Page::encode). What may be slow is a [`crate::Measurement`].
    fn metrics(self: Arc<Self>) -> impl Future<Output = Result<String, String>> + Send;

    /// Whether all is well. It runs on the thread that serves the connections, so it must not block.
    fn health(&self) -> impl Future<Output = Result<(), String>> + Send;
}

/// Serves `/metrics`, `/health` and `/live` until it is stopped or dropped.
#[derive(Debug)]
pub struct Server {
    accepting: JoinHandle<()>,
    _threads: [Thread; 2],
}

impl Server {
    /// Takes the listener away from the current runtime.
    pub fn start(listener: std::net::TcpListener, source: Arc<impl Source>) -> io::Result<Self> {
        let (http, scrapes) = (runtime("http")?, runtime("scrape")?);
        let (handle, router) = (http.handle().clone(), routes::router(source, scrapes.handle().clone()));
        let threads = [http, scrapes].map(|runtime| Thread(Some(runtime)));
        rustix::net::listen(&listener, BACKLOG)?;
        let _entered = handle.enter();
        let accepting = handle.spawn(connections::serve(TcpListener::from_std(listener)?, router));
        Ok(Self { accepting, _threads: threads })
    }

    /// Returns once the port is free.
    pub async fn stop(self) {
        self.accepting.abort();
        // It ends in no other way.
        let _cancelled = self.accepting.await;
    }
}

fn runtime(name: &str) -> io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).thread_name(name).enable_all().build()
}

/// Dropping it does not wait for a measurement that is stuck.
#[derive(Debug)]
struct Thread(Option<Runtime>);

impl Drop for Thread {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
