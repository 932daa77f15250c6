//! `kelpie completions`. The script knows the commands and their options, and calls back for the names in a cluster.

mod names;

use clap::CommandFactory;
use clap_complete::Shell;

use super::Arguments;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie completions bash > ~/.local/share/bash-completion/completions/kelpie
  kelpie completions zsh > ~/.zfunc/_kelpie
  kelpie completions fish > ~/.config/fish/completions/kelpie.fish";

/// What the script does first. Without names to offer, it goes on to what the generator wrote.
const BASH: &str = r#"
    local name names=()
    while IFS= read -r name; do
        printf -v name %q "$name"
        names+=("$name")
    done < <("${COMP_WORDS[0]}" completions bash --names -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    if ((${#names[@]})); then
        COMPREPLY=("${names[@]}")
        return 0
    fi
"#;
const ZSH: &str = r#"
    local -a names=(${(f)"$(${~words[1]} completions zsh --names -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    (($#names)) && compadd -a names && return
"#;
const FISH: &str = r#"
function __kelpie_names
    set -l words (commandline -opc)
    $words[1] completions fish --names -- $words[2..] (commandline -ct | string collect --allow-empty) 2>/dev/null
end
complete -c kelpie -a '(__kelpie_names)'
complete -c kelpie -n '__fish_prev_arg_in --topic --to-topic --from-group' -l topic -l to-topic -l from-group -xa '(__kelpie_names)'
"#;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Completions {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: Shell,
    /// Print the names that may complete the last of these words
    #[arg(long, hide = true)]
    names: bool,
    #[arg(last = true, hide = true, requires = "names")]
    words: Vec<String>,
}

impl Completions {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        if self.names {
            let names = names::complete(Arguments::command(), &self.words, self.shell == Shell::Bash)?;
            return terminal::print(&names.into_iter().map(|name| name + "\n").collect::<String>());
        }
        // The generator panics if a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "kelpie", &mut script);
        let script = String::from_utf8_lossy(&script);
        let beginning_with = |lines| script.replacen("_kelpie() {\n", &format!("_kelpie() {{{lines}"), 1);
        terminal::print(&match self.shell {
            Shell::Bash => beginning_with(BASH),
            Shell::Zsh => beginning_with(ZSH),
            Shell::Fish => format!("{script}{FISH}"),
            _ => script.into_owned(),
        })
    }
}
