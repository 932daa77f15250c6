//! Binding the listeners that the settings name.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use futures_util::future::OptionFuture;
use kelpie_host::net::{self, TcpListener};
use kelpie_settings::{Address, Listener, Protocol, Settings};
use tokio::sync::OnceCell;

use crate::host_name::canonical_host_name;

/// Why a port could not be had.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ListenError {
    #[error("cannot listen on {address}, because the port is already in use; stop what has it, or change {setting}")]
    PortTaken { address: String, setting: &'static str },
    #[error("cannot listen on {address}: {cause}")]
    Other { address: String, cause: io::Error },
}

/// A listener that has its port. Clients that come before it is served wait in the backlog.
#[derive(Debug)]
pub struct BoundListener {
    /// Its name in `listeners`.
    pub name: Arc<str>,
    /// Its security protocol.
    pub protocol: Protocol,
    /// Where it listens.
    pub address: SocketAddr,
    /// Where clients are told to connect.
    pub advertised: Address,
    /// The port.
    pub socket: TcpListener,
}

impl BoundListener {
    /// Binds the listeners for clients, and the controller's.
    pub async fn bind_all(settings: &Settings) -> Result<(Vec<Self>, Option<Self>), ListenError> {
        let mut listeners = Vec::new();
        for listener in &settings.listeners {
            listeners.push(Self::bind(listener).await?);
        }
        let controller = settings.cluster.controller_listener.as_ref().map(Self::bind);
        let mut controller = OptionFuture::from(controller).await.transpose()?;
        let this_machine = OnceCell::new();
        for Self { advertised, .. } in listeners.iter_mut().chain(&mut controller) {
            if advertised.host.is_empty() || advertised.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
                advertised.host.clone_from(this_machine.get_or_init(canonical_host_name).await);
            }
        }
        Ok((listeners, controller))
    }

    async fn bind(listener: &Listener) -> Result<Self, ListenError> {
        let (socket, address) = bind(&listener.address, "listeners").await?;
        let mut advertised = listener.advertised.as_ref().unwrap_or(&listener.address).clone();
        if advertised.port == 0 {
            advertised.port = address.port();
        }
        Ok(Self { name: listener.name.as_str().into(), protocol: listener.protocol, address, advertised, socket })
    }
}

/// Listens on an address that the named setting gives.
pub async fn bind(address: &Address, setting: &'static str) -> Result<(TcpListener, SocketAddr), ListenError> {
    listen(address).await.map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => ListenError::PortTaken { address: address.to_string(), setting },
        _ => ListenError::Other { address: address.to_string(), cause },
    })
}

async fn listen(address: &Address) -> io::Result<(TcpListener, SocketAddr)> {
    let candidates: Vec<SocketAddr> = if address.host.is_empty() {
        vec![(Ipv6Addr::UNSPECIFIED, address.port).into(), (Ipv4Addr::UNSPECIFIED, address.port).into()]
    } else {
        // As in Java, `localhost` is 127.0.0.1 first.
        let mut resolved = net::resolve(&address.host, address.port).await?;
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
