//! TCP.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpSocket;

use crate::machine::{self, Listener, Socket};

/// The kernel lowers this to its own limit. A fleet of clients that reconnects at once needs room.
const BACKLOG: u32 = 4096;

/// The addresses of a host. A simulated network has no names, only addresses.
pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    match host.parse::<IpAddr>() {
        Ok(address) => Ok(vec![(address, port).into()]),
        Err(_) if machine::simulated().is_some() => Err(io::ErrorKind::NotFound.into()),
        Err(_) => Ok(tokio::net::lookup_host((host, port)).await?.collect()),
    }
}

/// A port that takes connections.
#[derive(Debug)]
pub enum TcpListener {
    /// The operating system's.
    Real(tokio::net::TcpListener),
    /// A [simulator's](machine).
    Simulated(Box<dyn Listener>),
}

impl TcpListener {
    /// Listens there. The unspecified IPv6 address takes IPv4 connections too.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        if let Some(machine) = machine::simulated() {
            return machine.listen(address).map(Self::Simulated);
        }
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        if address.is_ipv6() {
            rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
        }
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit these.
        socket.set_nodelay(true)?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG).map(Self::Real)
    }

    /// Where it listens, with the port that it got.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Real(listener) => listener.local_addr(),
            Self::Simulated(listener) => Ok(listener.local_addr()),
        }
    }

    /// The next connection, and where it comes from.
    pub async fn accept(&self) -> io::Result<(Accepted, SocketAddr)> {
        match self {
            Self::Real(listener) => {
                let (socket, peer) = listener.accept().await?;
                Ok((Accepted::Real(socket.into_std()?), peer))
            }
            Self::Simulated(listener) => {
                let socket = std::future::poll_fn(|context| listener.poll_accept(context)).await?;
                let peer = socket.peer_addr();
                Ok((Accepted::Simulated(socket), peer))
            }
        }
    }

    /// Gives the port to a server that is not simulated.
    pub fn into_std(self) -> io::Result<std::net::TcpListener> {
        match self {
            Self::Real(listener) => listener.into_std(),
            Self::Simulated(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

/// A connection that belongs to no event loop yet.
#[derive(Debug)]
pub enum Accepted {
    /// The operating system's.
    Real(std::net::TcpStream),
    /// A [simulator's](machine).
    Simulated(Box<dyn Socket>),
}

impl Accepted {
    /// Makes it the current event loop's.
    pub fn register(self) -> io::Result<TcpStream> {
        match self {
            Self::Real(socket) => tokio::net::TcpStream::from_std(socket).map(TcpStream::Real),
            Self::Simulated(socket) => Ok(TcpStream::Simulated(socket)),
        }
    }
}

/// A connection. What is written to it leaves at once.
#[derive(Debug)]
pub enum TcpStream {
    /// The operating system's, to which files can be sent without a copy.
    Real(tokio::net::TcpStream),
    /// A [simulator's](machine).
    Simulated(Box<dyn Socket>),
}

impl TcpStream {
    /// Connects to one address.
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        let simulated = machine::simulated().map(|machine| machine.connect(address));
        if let Some(connecting) = simulated {
            return connecting.await.map(Self::Simulated);
        }
        let socket = tokio::net::TcpStream::connect(address).await?;
        socket.set_nodelay(true).map(|()| Self::Real(socket))
    }

    /// Tries each of a host's addresses in turn, and gives the last error if none answers.
    pub async fn connect_to_host(host: &str, port: u16) -> io::Result<Self> {
        let mut outcome = Err(io::ErrorKind::NotFound.into());
        for address in resolve(host, port).await? {
            outcome = Self::connect(address).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Real(socket) => socket.local_addr(),
            Self::Simulated(socket) => Ok(socket.local_addr()),
        }
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Real(socket) => socket.peer_addr(),
            Self::Simulated(socket) => Ok(socket.peer_addr()),
        }
    }
}

macro_rules! either {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self.get_mut() {
            TcpStream::Real(socket) => Pin::new(socket).$method($($argument),*),
            TcpStream::Simulated(socket) => Pin::new(socket).$method($($argument),*),
        }
    };
}

impl AsyncRead for TcpStream {
    #[inline]
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        either!(self.poll_read(context, buffer))
    }
}

impl AsyncWrite for TcpStream {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        either!(self.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        either!(self.poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        matches!(self, Self::Real(_))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self.poll_shutdown(context))
    }
}
