//! Listeners, and the one connection loop that brokers and controllers share.
//!
//! The loop cuts a connection's bytes into frames, sees the client through its authentication, hands each request to a
//! [`Handler`], and sends the responses in order. It knows nothing of what the requests mean.
//!
//! A connection stays on one event loop, which touches only memory and cached pages.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod connection;
mod handler;
mod hangup;
mod host_name;
mod inbound;
mod latency;
mod listener;
mod memory;
mod outbound;
mod pace;
mod server;
mod transport;

pub use handler::{Answer, Handler, Peer, Reply, Request};
pub use hangup::Hangup;
pub use latency::{Histogram, Latencies};
pub use listener::{BoundListener, ListenError, bind};
pub use memory::{MemoryPermit, MemoryPool};
pub use outbound::{ENCRYPTION_BYTES, Response};
pub use server::{SocketServer, accept};
pub use transport::Transport;
