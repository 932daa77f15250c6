//! The share coordinator: what it holds, how it logs that, and the requests that it serves.

mod records;
mod requests;
mod share_state;
mod states;

pub use records::schemas;
pub use requests::Serve;
pub use states::{Prune, ShareStates};
