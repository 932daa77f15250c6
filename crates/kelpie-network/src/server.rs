//! Accepting connections, and the threads that serve them.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use kelpie_host::net::TcpListener;
use kelpie_host::process;
use kelpie_host::threads::{EventLoop, Spawner};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{BoundListener, Handler, Transport, connection};

/// Unless `num.network.threads` says otherwise, there is a thread for each core, up to this many.
const MAX_DEFAULT_THREADS: usize = 8;

/// A broker's listeners and its network threads.
#[derive(Debug)]
pub struct SocketServer {
    acceptors: JoinSet<Infallible>,
    threads: Arc<NetworkThreads>,
}

/// A connection stays on its thread. So when fewer are wanted, the others only get no new connections.
#[derive(Debug, Default)]
struct NetworkThreads(Mutex<Vec<EventLoop>>);

impl NetworkThreads {
    /// Starts those that are missing.
    fn grow(&self, count: usize) -> io::Result<()> {
        let mut threads = self.0.lock();
        for number in threads.len()..count {
            threads.push(EventLoop::start(format!("network-{number}"))?);
        }
        Ok(())
    }

    /// The one for a listener's connection with this number.
    fn choose(&self, count: usize, connection: usize) -> Spawner {
        if let Err(error) = self.grow(count) {
            tracing::error!(%error, "cannot start a network thread");
        }
        let threads = self.0.lock();
        threads[connection % count.min(threads.len())].spawner().clone()
    }
}

impl SocketServer {
    /// `thread_count` gives the `num.network.threads` that is in force. `new_handler` is given the name of the listener, and the address of the client.
    pub fn start<H: Handler>(
        transport: Transport,
        listeners: Vec<BoundListener>,
        thread_count: impl Fn() -> Option<usize> + Clone + Send + 'static,
        new_handler: impl Fn(&Arc<str>, SocketAddr) -> H + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let (threads, default) = (Arc::<NetworkThreads>::default(), process::cores().min(MAX_DEFAULT_THREADS));
        threads.grow(thread_count().unwrap_or(default))?;

        let (transport, mut acceptors) = (Arc::new(transport), JoinSet::new());
        for BoundListener { name, socket, .. } in listeners {
            let (listener, new_handler) = (Arc::clone(&name), new_handler.clone());
            let new_handler = move |peer| new_handler(&listener, peer);
            let (threads, thread_count) = (Arc::clone(&threads), thread_count.clone());
            let event_loop = move |connection| threads.choose(thread_count().unwrap_or(default), connection);
            let transport = Arc::clone(&transport);
            acceptors.spawn(async move { accept(transport, name, &socket, event_loop, new_handler).await });
        }
        Ok(Self { acceptors, threads })
    }

    /// Closes the listeners and every connection.
    pub async fn close(&mut self) {
        self.acceptors.shutdown().await;
        self.threads.0.lock().drain(..).for_each(EventLoop::stop);
    }
}

/// Takes the connections of one listener, and serves each on the event loop for its number.
pub async fn accept<H: Handler>(
    transport: Arc<Transport>,
    listener: Arc<str>,
    socket: &TcpListener,
    event_loop: impl Fn(usize) -> Spawner,
    new_handler: impl Fn(SocketAddr) -> H,
) -> Infallible {
    let acceptor = transport.security.acceptor(&listener);
    for number in (0..=usize::MAX).cycle() {
        let pending = acceptor.accept(socket).await;
        let handler = new_handler(pending.peer);
        event_loop(number).spawn(connection::serve(Arc::clone(&transport), Arc::clone(&listener), pending, handler));
    }
    unreachable!("the numbers go round")
}
