//! Who may connect to a node, who they are, what they may do, and how much. Brokers and controllers share all of it.
//!
//! A listener's [`Acceptor`] holds each new connection to the connection limits, and runs the TLS handshake. The
//! connection's [`Authenticator`] takes every frame until the client has authenticated, and then gives the
//! [`Authorizer`] for its requests. [`ClientQuotas`] throttles them.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod acceptor;
mod address_rates;
mod authenticator;
mod authorizer;
mod client_quotas;
mod connection_quotas;
mod error;
mod identity;
mod link;
mod node;
mod sasl;
mod stream;
mod tally;
mod tls;

pub use acceptor::{Acceptor, PendingConnection};
pub use authenticator::Authenticator;
pub use authorizer::Authorizer;
pub use client_quotas::{ClientQuota, ClientQuotas};
pub use error::{EntryError, SetupError};
pub use identity::Identity;
pub use node::{Counts, Security};
pub use sasl::Realm;
pub use sasl::scram::credential;
pub use stream::Stream;
