//! What records mean: formats, schemas and filters. Nothing here opens a socket.
//!
//! Every format decodes to compact JSON text, so filters and output know one representation. A [`Decoder`] says how
//! keys and values are decoded, and each thread decodes through a [`Session`] of its own. A [`Filter`] says which
//! records match.

mod avro;
mod binary;
mod confinement;
mod datum;
mod decoder;
pub mod fields;
mod filter;
mod format;
mod frame;
mod jq;
pub mod json;
mod protobuf;
mod readable;
mod registry;
mod trouble;
mod wanted;

pub use confinement::confine;
pub use datum::Datum;
pub use decoder::{Decoder, Entry, RECORD_FIELDS, Session};
pub use filter::{Conditions, Filter, InvalidFilter};
pub use format::{Format, InvalidFormat};
pub use frame::{Part, SchemaId};
pub use jq::{InvalidJq, Jq};
pub use readable::hex;
pub use registry::{Disagreement, Registry, Schemas};
pub use trouble::{Trouble, Undecodable};
