//! The server's two threads. They are its own, so that it answers whatever the rest of the process is waiting for.

use std::io;
use std::sync::Arc;

use kelpie_host::threads::move_to_background;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::{Source, connections, routes};

/// A client that finds the backlog full tries again only after a second.
const BACKLOG: i32 = 4096;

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

#[expect(clippy::disallowed_methods, reason = "a simulated node serves no metrics")]
fn runtime(name: &str) -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name(name)
        .on_thread_start(move_to_background)
        .enable_all()
        .build()
}

/// Dropping it does not wait for a measurement that is stuck.
#[derive(Debug)]
struct Thread(Option<Runtime>);

impl Drop for Thread {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
