//! `kelpie completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Arguments;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie completions bash > ~/.local/share/bash-completion/completions/kelpie
  kelpie completions zsh > ~/.zfunc/_kelpie
  kelpie completions fish > ~/.config/fish/completions/kelpie.fish";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Completions {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        // The generator panics if a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "kelpie", &mut script);
        terminal::print(&String::from_utf8_lossy(&script))
    }
}
