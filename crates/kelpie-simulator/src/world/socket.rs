//! A process's handles on the [network](super::network).

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use kelpie_host::machine;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::network::{EndpointId, Network, Phase, Segment};
use crate::entropy::{number, one_in};

#[derive(Debug)]
struct Listener {
    network: Network,
    address: SocketAddr,
}

#[derive(Debug)]
struct Socket {
    network: Network,
    id: EndpointId,
}

pub(super) fn listen(network: &Network, address: SocketAddr) -> io::Result<Box<dyn machine::Listener>> {
    network.lock().listen(address)?;
    Ok(Box::new(Listener { network: network.clone(), address }))
}

pub(super) async fn connect(network: Network, from: IpAddr, to: SocketAddr) -> io::Result<Box<dyn machine::Socket>> {
    let id = network.lock().open(from, to);
    let socket = Socket { network, id };
    poll_fn(|context| socket.poll_open(context)).await?;
    Ok(Box::new(socket))
}

impl machine::Listener for Listener {
    fn local_addr(&self) -> SocketAddr {
        self.address
    }

    fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<Box<dyn machine::Socket>>> {
        let mut network = self.network.lock();
        let port = network.ports.get_mut(&self.address).expect("its process is alive");
        let Some(id) = port.backlog.pop_front() else {
            port.acceptor = Some(context.waker().clone());
            return Poll::Pending;
        };
        Poll::Ready(Ok(Box::new(Socket { network: self.network.clone(), id })))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.network.lock().stop_listening(self.address);
    }
}

impl Socket {
    fn poll_open(&self, context: &Context<'_>) -> Poll<io::Result<()>> {
        let mut network = self.network.lock();
        let endpoint = network.endpoint(self.id);
        match endpoint.phase {
            Phase::Opening => {
                endpoint.reader = Some(context.waker().clone());
                Poll::Pending
            }
            Phase::Open => Poll::Ready(Ok(())),
            Phase::Closed => Poll::Ready(Err(ErrorKind::ConnectionRefused.into())),
        }
    }
}

impl machine::Socket for Socket {
    fn local_addr(&self) -> SocketAddr {
        self.network.lock().endpoint(self.id).address
    }

    fn peer_addr(&self) -> SocketAddr {
        self.network.lock().endpoint(self.id.peer()).address
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let mut network = self.network.lock();
        let endpoint = network.endpoint(self.id);
        if let Some(bytes) = endpoint.received.front_mut() {
            buffer.put_slice(&bytes.split_to(bytes.len().min(buffer.remaining())));
            endpoint.received.pop_front_if(|bytes| bytes.is_empty());
            Poll::Ready(Ok(()))
        } else if endpoint.is_at_end {
            Poll::Ready(Ok(()))
        } else if endpoint.phase == Phase::Closed {
            Poll::Ready(Err(ErrorKind::ConnectionReset.into()))
        } else {
            endpoint.reader = Some(context.waker().clone());
            Poll::Pending
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut network = self.network.lock();
        if network.endpoint(self.id).phase == Phase::Closed {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        } else if bytes.is_empty() {
            return Poll::Ready(Ok(0));
        }
        // Now and then a frame arrives in pieces.
        let length = if one_in(20) { 1 + number(0..bytes.len() as u64) as usize } else { bytes.len() };
        network.send(self.id, Segment::Data(Bytes::copy_from_slice(&bytes[..length])));
        Poll::Ready(Ok(length))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.network.lock().send(self.id, Segment::Fin);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.network.lock().close(self.id);
    }
}
