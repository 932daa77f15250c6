//! Binding a listener, and accepting its connections.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use kelpie_host::net::TcpListener;
use kelpie_host::threads::Spawner;
use kelpie_settings::{Address, Listener, Protocol, Settings};
use tokio::sync::OnceCell;

use super::connection;
use super::host_name::canonical_host_name;
use crate::NodeError;
use crate::api::Caller;
use crate::broker::Broker;

#[derive(Debug)]
pub(crate) struct BoundListener {
    pub(crate) name: Arc<str>,
    pub(crate) protocol: Protocol,
    pub(crate) address: SocketAddr,
    /// Where clients are told to connect.
    pub(crate) advertised: Address,
    pub(crate) socket: TcpListener,
}

impl BoundListener {
    /// Binds the listeners for clients, and the controller's.
    pub(crate) async fn bind_all(settings: &Settings) -> Result<(Vec<Self>, Option<Self>), NodeError> {
        let mut listeners = settings.listeners.iter().map(Self::bind).collect::<Result<Vec<_>, _>>()?;
        let mut controller = settings.cluster.controller_listener.as_ref().map(Self::bind).transpose()?;
        let this_machine = OnceCell::new();
        for Self { advertised, .. } in listeners.iter_mut().chain(&mut controller) {
            if advertised.host.is_empty() || advertised.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
                advertised.host.clone_from(this_machine.get_or_init(canonical_host_name).await);
            }
        }
        Ok((listeners, controller))
    }

    fn bind(listener: &Listener) -> Result<Self, NodeError> {
        let (socket, address) = bind(&listener.address, "listeners")?;
        let mut advertised = listener.advertised.as_ref().unwrap_or(&listener.address).clone();
        if advertised.port == 0 {
            advertised.port = address.port();
        }
        Ok(Self { name: listener.name.as_str().into(), protocol: listener.protocol, address, advertised, socket })
    }

    /// Deals connections out to the network threads in turn.
    pub(super) async fn accept(self, broker: Arc<Broker>, threads: Vec<Spawner>) {
        let gate = broker.security.gate(&self.name);
        for thread in threads.iter().cycle() {
            let arrival = gate.accept(&self.socket).await;
            let host = format!("/{}", arrival.peer.ip().to_canonical()).into();
            let caller = Caller { broker: Arc::clone(&broker), listener: Arc::clone(&self.name), host };
            thread.spawn(connection::serve(arrival, caller));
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
    let socket = TcpListener::bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket, bound))
}
