//! Putting a simulated machine in the place of the real one.
//!
//! It stands in on one thread, which runs all of its tasks and jobs in turn. Files are apart from this: a simulated
//! disk is [mounted at a path](crate::fs::simulated).

use std::cell::RefCell;
use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncRead, AsyncWrite};

/// What a simulator decides for a node.
pub trait Machine {
    /// What its wall clock says.
    fn wall_clock(&self) -> SystemTime;

    /// See [`crate::process::boot_id`].
    fn boot_id(&self) -> String;

    /// How long a job of this [pool](crate::threads::ThreadPool) takes. It is asked before the job runs, and again before
    /// its result is known. The job itself runs in an instant.
    fn job_delay(&self, pool: &'static str) -> Duration;

    /// Takes a port.
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>>;

    /// Opens a connection.
    fn connect(&self, address: SocketAddr) -> Connecting;
}

/// The outcome of [`Machine::connect`].
pub type Connecting = Pin<Box<dyn Future<Output = io::Result<Box<dyn Socket>>> + Send>>;

/// A simulated port, which is given up when this is dropped.
pub trait Listener: Debug + Send + Sync {
    /// Where it listens.
    fn local_addr(&self) -> SocketAddr;

    /// The next connection.
    fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<Box<dyn Socket>>>;
}

/// One end of a simulated connection, which is closed when this is dropped.
pub trait Socket: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin {
    /// The address of this end.
    fn local_addr(&self) -> SocketAddr;

    /// The address of the other end.
    fn peer_addr(&self) -> SocketAddr;
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Machine>>> = const { RefCell::new(None) };
}

/// Does `work` as if this thread were on `machine`.
pub fn run_on<T>(machine: Arc<dyn Machine>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<dyn Machine>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }

    let _restore = Restore(CURRENT.replace(Some(machine)));
    work()
}

/// The machine that this thread is on, unless that is the real one.
#[inline]
pub(crate) fn simulated() -> Option<Arc<dyn Machine>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
}
