//! The error that is the user's to correct.

/// A mistake in the arguments that only the command can see. It exits as those that the parser finds do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);
