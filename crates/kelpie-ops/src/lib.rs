//! What Kelpie's commands compute, against any Kafka cluster. Nothing here prints, or reads the clock.

mod batches;
pub mod offsets;
mod survey;
mod target;
mod when;

pub use survey::Error;
pub use target::{InvalidTarget, Target};
pub use when::{InvalidWhen, When};
