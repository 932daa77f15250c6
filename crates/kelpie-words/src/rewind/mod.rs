//! What a plan to move a group would do.

mod moves;
mod notes;
mod share;

pub use self::moves::{effect, is_forward, older, remarks};
pub use self::notes::{about_application, about_moves, about_stopping, ensure_something_to_skip};
