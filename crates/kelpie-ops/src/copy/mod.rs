//! What a copy or a restore must get right: that the destination keeps the records, and where their keys belong.

mod admission;
mod evidence;
mod look_ahead;
mod router;
mod schemas;

pub use admission::{Admission, Overflow, Unwelcome, Volume};
pub use evidence::{Evidence, Undecided};
pub use look_ahead::{LookAhead, Refusal};
pub use router::{Choice, Partitioning, Router};
pub use schemas::{Foreign, SchemaCheck};
