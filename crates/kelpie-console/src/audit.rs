//! The log of changes. Each has a line before it begins and one when it ends, so that a crash hides none.

use std::fmt::Display;

use crate::web::access::Reader;

/// The target of those lines, which are written whatever the log's level.
pub const TARGET: &str = "kelpie_console::audit";

/// A change that has begun.
#[derive(Debug)]
#[must_use = "its outcome is to be logged too"]
pub(crate) struct Change {
    reader: Reader,
    command: String,
}

impl Change {
    /// `command` makes the same change, and `plan` is what the reader agreed to.
    pub(crate) fn begin(reader: Reader, command: String, plan: &str) -> Self {
        let change = Self { reader, command };
        change.log("a change begins", plan);
        change
    }

    pub(crate) fn end(self, outcome: &Result<impl Display, impl Display>) {
        match outcome {
            Ok(result) => self.log("a change was made", &result.to_string()),
            Err(error) => self.log("a change failed", &error.to_string()),
        }
    }

    /// Also for what another reader does to a change, such as stopping it.
    pub(crate) fn note(reader: Reader, command: String, event: &str) {
        Self { reader, command }.log(event, "");
    }

    fn log(&self, event: &str, detail: &str) {
        let Self { reader: Reader { address, user }, command } = self;
        tracing::info!(target: TARGET, user = user.as_deref(), %address, command = command.as_str(), detail, "{event}");
    }
}
