//! The commands, a module each. One that needs a runtime builds the kind that suits it.

mod offsets;
mod serve;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Run a broker
    Serve(serve::Serve),
    /// Show what each partition holds, or find the offset at a time
    Offsets(offsets::Offsets),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(command) => command.run(),
            Self::Offsets(command) => command.run(),
        }
    }
}

/// A mistake in the arguments that only the command can see. It exits as those that the parser finds do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(String);
