//! What Kelpie's commands compute, against any Kafka cluster. Nothing here prints, or reads the wall clock.
//!
//! The larger operations return boxed futures, so that their code is generated here and not again by each caller.

pub mod acls;
mod application;
mod batches;
pub mod cluster;
mod committed;
pub mod contrast;
pub mod copy;
mod cutoff;
pub mod elect;
mod error;
pub mod groups;
mod guide;
mod identity;
mod inventory;
pub mod json_lines;
pub mod lag;
pub mod offsets;
mod patterns;
pub mod produce;
pub mod quotas;
pub mod reassign;
pub mod recover;
mod registry;
pub mod replay;
pub mod rewind;
mod scan;
pub mod search;
mod selection;
mod sorter;
mod spreading;
mod stall;
mod standing;
mod survey;
mod target;
mod task;
pub mod timeline;
pub mod topics;
pub mod unregister;
pub mod users;
mod when;
pub mod why;

pub use application::{Application, NotConsumers};
pub use cutoff::Lateness;
pub use error::Error;
pub use identity::TopicIdentity;
pub use patterns::is_pattern;
pub use registry::schemas;
pub use selection::{Render, Selection};
pub use standing::{Delivery, Finished, GroupKind, Progress};
pub use target::{InvalidTarget, Target, topic_name};
pub use when::{InvalidWhen, When};
