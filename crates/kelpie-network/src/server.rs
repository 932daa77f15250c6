//! Accepting connections, and the threads that serve them.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use kelpie_host::net::TcpListener;
use kelpie_host::process;
use kelpie_host::threads::{EventLoop, Spawner};
use tokio::task::JoinSet;

use crate::{BoundListener, Handler, Transport, connection};

/// Unless `num.network.threads` says otherwise, there is a thread for each core, up to this many.
const MAX_DEFAULT_THREADS: usize = 8;

/// A broker's listeners and its network threads.
#[derive(Debug)]
pub struct SocketServer {
    acceptors: JoinSet<Infallible>,
    threads: Vec<EventLoop>,
}

impl SocketServer {
    /// `new_handler` is given the name of the listener, and the address of the client.
    pub fn start<H: Handler>(
        transport: Transport,
        listeners: Vec<BoundListener>,
        new_handler: impl Fn(&Arc<str>, SocketAddr) -> H + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let count = transport.settings.network_threads.unwrap_or_else(|| process::cores().min(MAX_DEFAULT_THREADS));
        let threads = (0..count).map(|number| EventLoop::start(format!("network-{number}")));
        let threads = threads.collect::<io::Result<Vec<_>>>()?;
        let spawners: Vec<_> = threads.iter().map(EventLoop::spawner).cloned().collect();

        let (transport, mut acceptors) = (Arc::new(transport), JoinSet::new());
        for BoundListener { name, socket, .. } in listeners {
            let (listener, new_handler) = (Arc::clone(&name), new_handler.clone());
            let new_handler = move |peer| new_handler(&listener, peer);
            acceptors.spawn(accept(Arc::clone(&transport), name, socket, spawners.clone(), new_handler));
        }
        Ok(Self { acceptors, threads })
    }

    /// Closes the listeners and every connection.
    pub async fn close(&mut self) {
        self.acceptors.shutdown().await;
        self.threads.drain(..).for_each(EventLoop::stop);
    }
}

/// Takes the connections of one listener, and deals them out to the event loops in turn.
pub async fn accept<H: Handler>(
    transport: Arc<Transport>,
    listener: Arc<str>,
    socket: TcpListener,
    event_loops: Vec<Spawner>,
    new_handler: impl Fn(SocketAddr) -> H,
) -> Infallible {
    let acceptor = transport.security.acceptor(&listener);
    for event_loop in event_loops.iter().cycle() {
        let pending = acceptor.accept(&socket).await;
        let handler = new_handler(pending.peer);
        event_loop.spawn(connection::serve(Arc::clone(&transport), Arc::clone(&listener), pending, handler));
    }
    unreachable!("there is at least one event loop")
}
