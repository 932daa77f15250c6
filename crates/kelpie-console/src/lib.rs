//! The web console. Its pages are rendered here, from the results and the words that the commands print.
//!
//! [`web`] is the part that knows nothing of Kafka, and [`screens`] has a module for each page. Whatever takes a
//! reader's filter runs in a [worker](kelpie_worker), never in this process.

mod audit;
mod console;
mod layout;
mod monitor;
mod moves;
mod overview;
mod places;
mod problem;
mod routes;
mod screens;
mod selection;
mod shelf;
mod transfers;
mod visit;
mod web;

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};

use crate::audit::Ledger;
pub use crate::audit::TARGET as AUDIT_TARGET;
pub use crate::console::Cluster;
use crate::console::Console;
use crate::web::access::Access;
pub use crate::web::listener::{Error, Exposure, Listener};

/// A console that serves, on threads of its own, until it is dropped.
#[derive(Debug)]
pub struct Server {
    access: Arc<Access>,
    ledger: Ledger,
    runtime: Option<Runtime>,
}

impl Server {
    /// Begins to serve. The cluster may be down at any time, now included.
    pub fn start(listener: Listener, cluster: Cluster) -> Result<Self, Error> {
        let runtime = Builder::new_multi_thread().worker_threads(2).thread_name("console").enable_all().build();
        let runtime = runtime.map_err(Error::Threads)?;
        let access = listener.access();
        let entered = runtime.enter();
        let console = Console::start(cluster);
        let ledger = console.ledger.clone();
        let serving = listener.serve(routes::router(console));
        drop(entered);
        let server = Self { access, ledger, runtime: Some(runtime) };
        serving.map(|()| server)
    }

    /// Gives the changes that are under way ten seconds to finish.
    pub async fn stop(self) {
        self.ledger.close().await;
    }

    /// The first page, with the token.
    pub fn link(&self) -> String {
        self.access.link()
    }

    /// A link that works once. It is for a browser's command line, which other users of the machine can read.
    pub fn single_use_link(&self) -> String {
        self.access.single_use_link()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
