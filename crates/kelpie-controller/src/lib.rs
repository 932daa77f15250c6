//! The cluster's decisions, and the quorum that makes them durable.
//!
//! A request is *decided* against the present image, as a pure step that yields metadata records and a reply. The
//! records are *committed* through Raft as one batch, then *applied* to make the next image, and only then is the
//! reply given. [`Controller`] takes Kafka's own requests, so a broker cannot tell whose controller it has.

mod api;
mod controller;
mod decide;
mod duties;
mod error;
pub mod kafka;
mod listener;
mod quorum;
mod upgrade;

pub use api::{Hangup, Refusable};
pub use controller::{Config, Controller};
pub use decide::offset_bounds::{LogEnd, RaiseOffsetBoundsRequest, RaiseOffsetBoundsResponse};
pub use error::ControllerError;
pub use quorum::{ActiveController, Refounding};
