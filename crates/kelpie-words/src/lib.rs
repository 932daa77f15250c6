//! What the results mean, in plain words. The terminal and the console both show these, so they cannot disagree.
//!
//! Nothing here prints. Sentences quote names and errors as they came, so whoever shows one must [`escape`] it.

pub mod access;
mod advice;
mod clock;
pub mod cluster;
mod escaping;
pub mod lag;
mod phrases;
mod position;
pub mod reassign;
pub mod rewind;
mod tone;
pub mod topics;
mod usage;
pub mod why;

pub use advice::{Advice, line};
pub use clock::{Clock, now};
pub use escaping::{escape, escape_bytes};
pub use phrases::{cell, count, duration, member, parse_byte_rate, parse_duration, read_would, size, some_of};
pub use position::position;
pub use tone::Tone;
pub use usage::UsageError;
