//! Binding a listener, and accepting its connections.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use kelpie_metadata::settings::{Address, Listener};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;

use super::connection;
use crate::NodeError;
use crate::api::Caller;
use crate::broker::Broker;

/// The kernel lowers this to its own limit. A fleet of clients that reconnects at once needs room.
const BACKLOG: u32 = 4096;
/// Accepting fails when the process is out of file descriptors, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct BoundListener {
    pub(crate) name: Arc<str>,
    pub(crate) address: SocketAddr,
    /// Where clients are told to connect.
    pub(crate) advertised: Address,
    pub(crate) socket: TcpListener,
}

impl BoundListener {
    pub(crate) fn bind(listener: &Listener) -> Result<Self, NodeError> {
        let (socket, address) = bind(&listener.address, "listeners")?;
        let mut advertised = listener.advertised.as_ref().unwrap_or(&listener.address).clone();
        if advertised.host.is_empty() || advertised.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
            advertised.host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        }
        if advertised.port == 0 {
            advertised.port = address.port();
        }
        Ok(Self { name: listener.name.as_str().into(), address, advertised, socket })
    }

    /// Deals connections out to the network threads in turn.
    pub(super) async fn accept(self, broker: Arc<Broker>, threads: Vec<Handle>) {
        for thread in threads.iter().cycle() {
            match self.socket.accept().await.and_then(|(stream, peer)| Ok((stream.into_std()?, peer))) {
                Ok((stream, peer)) => {
                    let (address, host) = (peer.ip().to_canonical(), format!("/{}", peer.ip().to_canonical()).into());
                    let caller =
                        Caller { broker: Arc::clone(&broker), listener: Arc::clone(&self.name), address, host };
                    thread.spawn(connection::serve(stream, peer, caller));
                }
                Err(error) => {
                    tracing::warn!(listener = %self.name, %error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }
}

/// Listens on an address that the named setting gives.
pub(crate) fn bind(address: &Address, setting: &'static str) -> Result<(TcpListener, SocketAddr), NodeError> {
    listen(address).map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => NodeError::PortTaken { address: address.to_string(), setting },
        _ => NodeError::Listen { address: address.to_string(), cause },
    })
}

fn listen(address: &Address) -> io::Result<(TcpListener, SocketAddr)> {
    let candidates: Vec<SocketAddr> = if address.host.is_empty() {
        vec![(Ipv6Addr::UNSPECIFIED, address.port).into(), (Ipv4Addr::UNSPECIFIED, address.port).into()]
    } else {
        // As in Java, `localhost` is 127.0.0.1 first.
        let mut resolved: Vec<_> = (address.host.as_str(), address.port).to_socket_addrs()?.collect();
        resolved.sort_by_key(SocketAddr::is_ipv6);
        resolved
    };
    let mut outcome = Err(io::Error::other("the host has no address"));
    for candidate in candidates {
        outcome = listen_on(candidate);
        if outcome.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::AddrInUse) {
            break;
        }
    }
    outcome
}

fn listen_on(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    if address.is_ipv6() {
        rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
    }
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit these.
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}
