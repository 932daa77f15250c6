//! Who may connect to a node, who they are, what they may do, and how much. Brokers and controllers share all of it.
//!
//! A connection comes through its listener's [`Gate`], which finds it a place and runs the TLS handshake. Its [`Login`]
//! takes every frame until the client has proven who it is, and then gives the [`Authorizer`] that its requests are held to.
//! [`Accounts`] keep it to its quotas.

mod accounts;
mod authorizer;
mod connection_quotas;
mod error;
mod gate;
mod identity;
mod link;
mod login;
mod node;
mod sasl;
mod stream;
mod tally;
mod tls;

pub use accounts::{Account, Accounts};
pub use authorizer::Authorizer;
pub use error::{EntryError, SetupError};
pub use gate::{Arrival, Gate};
pub use identity::Identity;
pub use login::Login;
pub use node::{Counts, Security};
pub use sasl::Realm;
pub use sasl::scram::credential;
pub use stream::Stream;
