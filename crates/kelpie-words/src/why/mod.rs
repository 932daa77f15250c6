//! What keeps a group from moving, the evidence, and the fix.

mod applications;
mod cluster_faults;
mod explanation;
mod group_faults;
mod records;
mod share_faults;
mod summary;

pub use self::explanation::{Explainer, Explanation, Fix};
pub use self::records::{Shown, decode};
