//! The cluster's decisions, and the quorum that makes them durable.
//!
//! A request is *decided* against the present image, as a pure step that yields metadata records and a reply. The
//! records are *committed* through Raft as one batch, then *applied* to make the next image, and only then is the
//! reply given. [`Controller`] takes Kafka's own requests, so a broker cannot tell whose controller it has.
//!
//! | Module | Its job |
//! |---|---|
//! | `controller` | Builds the parts below, starts them and stops them |
//! | `api` | Authorizes each request, and hands it to one of them |
//! | `own` | What any node answers by itself about settings. The broker uses it too. |
//! | `duties`, `upgrade` | What the active controller does without being asked |
//! | `heartbeats` | Brokers' sessions, and fencing the brokers that are gone |
//! | `decider` | Runs one decision at a time, and commits its records |
//! | `decide` | The decisions themselves, with no IO and no clock |
//! | `quorum` | Raft, its files, and the image that it applies the records to |

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod api;
mod controller;
mod decide;
mod decider;
mod duties;
mod error;
mod heartbeats;
pub mod kafka;
mod listener;
pub mod own;
mod quorum;
mod refusal;
mod upgrade;

pub use controller::{Config, Controller};
pub use decide::offset_bounds::{PartitionLogEnd, RaiseOffsetBoundsRequest, RaiseOffsetBoundsResponse};
pub use error::ControllerError;
pub use quorum::{ActiveController, Refounding};
pub use refusal::Refusable;
