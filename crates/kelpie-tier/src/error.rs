//! What can go wrong with tiered storage.

#![expect(missing_docs, reason = "the messages say what each variant means")]

use std::sync::Arc;

use kelpie_log::{AppendError, StorageError};
use kelpie_wire::Offset;

/// Why the store, or a log's part in it, cannot be used.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TierError {
    #[error("cannot {action} {object:?} in the store: {cause}")]
    Unavailable { action: &'static str, object: String, cause: String },
    #[error("{object:?} is missing from the store")]
    Missing { object: String },
    #[error("{object:?} in the store is damaged: {cause}")]
    Damaged { object: String, cause: String },
    #[error("offset {offset} has left the local disk, and no manifest in {folder:?} has it")]
    Gap { folder: String, offset: Offset },
    #[error("the offset has been deleted")]
    Deleted,
    #[error("a later leader has taken the catalogue over")]
    Superseded,
    #[error("the leader has yet to list the offset in the catalogue")]
    Unlisted,
    #[error(transparent)]
    Local(Arc<AppendError>),
}

impl TierError {
    pub(crate) fn damaged(object: &impl ToString, cause: impl ToString) -> Self {
        Self::Damaged { object: object.to_string(), cause: cause.to_string() }
    }
}

impl From<AppendError> for TierError {
    fn from(error: AppendError) -> Self {
        Self::Local(Arc::new(error))
    }
}

impl From<StorageError> for TierError {
    fn from(error: StorageError) -> Self {
        AppendError::from(error).into()
    }
}
