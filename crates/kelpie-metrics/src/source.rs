//! What a server reports on.

use std::sync::Arc;

/// What is being watched. An error is a sentence, which is served with status 503, and so is an answer that has not
/// come after 900 ms. Requests that arrive together share one answer.
pub trait Source: Send + Sync + 'static {
    /// Says why one who shows this token may not have the metrics. Anyone may ask about health.
    fn admit(&self, _bearer_token: Option<&str>) -> Result<(), &'static str> {
        Ok(())
    }

    /// The metrics as they are now, [encoded](crate::Page::encode). What may be slow is a [`crate::Measurement`].
    fn metrics(self: Arc<Self>) -> impl Future<Output = Result<String, String>> + Send;

    /// Whether all is well. It runs on the thread that serves the connections, so it must not block.
    fn health(&self) -> impl Future<Output = Result<(), String>> + Send;
}
