//! How a client connects.

use std::time::Duration;

/// Everything about a client but where it starts.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// How long it waits.
    pub timeouts: Timeouts,
}

/// How long a client waits. The defaults suit a person at a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeouts {
    /// To resolve a name, connect, and learn the broker's versions.
    pub connect: Duration,
    /// For the response to one request.
    pub request: Duration,
    /// For a partition to get a leader that answers, or a group a coordinator.
    pub retry: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { connect: Duration::from_secs(5), request: Duration::from_secs(15), retry: Duration::from_secs(5) }
    }
}
