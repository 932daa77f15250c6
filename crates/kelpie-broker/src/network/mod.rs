//! Listeners, and the threads that serve their connections.
//!
//! Each network thread has a runtime of its own, and a connection stays on one. Nothing is stolen or handed over, so
//! a fetch that is served from memory wakes one thread, once.

mod connection;
mod host_name;
mod inbound;
mod listener;
mod memory;
mod outbound;
mod pace;

use std::io;
use std::sync::Arc;

pub(crate) use inbound::Inbound;
use kelpie_host::process;
use kelpie_host::threads::EventLoop;
pub(crate) use listener::{BoundListener, bind};
pub(crate) use memory::{Memory, Share};
pub(crate) use outbound::{ENCRYPTION_BYTES, Reply};
use tokio::task::JoinSet;

use crate::broker::Broker;

/// Unless `num.network.threads` says otherwise, there is a thread for each core, up to this many.
const MAX_DEFAULT_THREADS: usize = 8;

/// Why a connection ends, other than by the client closing it between requests.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Hangup {
    #[error("the connection was idle for connections.max.idle.ms")]
    Idle,
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Entry(#[from] kelpie_security::EntryError),
    #[error("the client made no progress for connections.max.stall.ms")]
    Stalled,
    #[error("the client moved under 64 KiB in a second, while it held memory that others were waiting for")]
    Slow,
    #[error("a request claims {size} bytes, and the limit is {limit}; the client may be using TLS")]
    FrameSize { size: i32, limit: usize },
    #[error("a request is malformed: {0}")]
    Malformed(#[from] kelpie_wire::DecodeError),
    #[error("API {0} is not supported")]
    UnknownApi(i16),
    #[error("a write with acks=0 failed with {0}, and there is no other way to say so")]
    UnacknowledgedFailure(kelpie_wire::ErrorCode),
    #[error("a response could not be finished: {0}")]
    Storage(#[from] kelpie_log::ReadError),
}

pub(crate) struct Network {
    acceptors: JoinSet<()>,
    threads: Vec<EventLoop>,
}

impl Network {
    pub(crate) fn start(broker: &Arc<Broker>, listeners: Vec<BoundListener>) -> io::Result<Self> {
        let count = broker.settings.network_threads.unwrap_or_else(|| process::cores().min(MAX_DEFAULT_THREADS));
        let threads = (0..count).map(|number| EventLoop::start(format!("network-{number}")));
        let threads = threads.collect::<io::Result<Vec<_>>>()?;
        let mut acceptors = JoinSet::new();
        for listener in listeners {
            acceptors
                .spawn(listener.accept(Arc::clone(broker), threads.iter().map(EventLoop::spawner).cloned().collect()));
        }
        Ok(Self { acceptors, threads })
    }

    /// Closes the listeners and every connection.
    pub(crate) async fn close(&mut self) {
        self.acceptors.shutdown().await;
        self.threads.drain(..).for_each(EventLoop::stop);
    }
}
