//! What an audit finds.

use std::path::Path;

use crate::StorageError;

/// Something that is wrong with a file.
#[derive(Debug)]
pub struct Fault {
    /// A sentence that names the file.
    pub text: String,
    /// Whether it keeps the partition offline. A start mends any other.
    pub is_fatal: bool,
}

impl Fault {
    pub(super) fn fatal(error: &StorageError) -> Self {
        Self { text: error.to_string(), is_fatal: true }
    }

    pub(super) fn mendable(path: &Path, flaw: &str) -> Self {
        Self { text: format!("{path:?} {flaw}"), is_fatal: false }
    }
}
