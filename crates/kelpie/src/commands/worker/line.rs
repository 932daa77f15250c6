//! The command lines that a worker takes. Their words may come from a browser.

use clap::parser::ValueSource;
use clap::{Arg, CommandFactory, FromArgMatches};

use crate::cluster::{self, Cluster};
use crate::commands::replay::Replay;
use crate::commands::search::Search;
use crate::exit::UsageError;

#[derive(Debug, clap::Parser)]
#[command(name = "kelpie", no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
#[command(arg_required_else_help = false)]
pub(super) enum Line {
    Search(Box<Search>),
    Replay(Box<Replay>),
}

impl Line {
    /// The command will connect to this cluster.
    pub(super) fn parse(arguments: &[String], cluster: Cluster) -> Result<Self, UsageError> {
        let mut parser = Self::command();
        let matches = parser.try_get_matches_from_mut(arguments).map_err(in_one_sentence)?;
        let (name, given) = matches.subcommand().expect("the parser requires a command");
        let is_given = |option: &&Arg| given.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine);
        let options = parser.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
        if let Some(option) = options.filter(is_given).find(|option| reaches_out(option)) {
            return Err(UsageError(format!("{option} cannot be used in the console")));
        }
        let mut line = Self::from_arg_matches(&matches).map_err(in_one_sentence)?;
        match &mut line {
            Self::Search(search) => search.cluster = cluster,
            Self::Replay(replay) => replay.cluster = cluster,
        }
        Ok(line)
    }
}

/// Whether an option names a cluster or a file. It goes by their help, so that a new one is refused too.
fn reaches_out(option: &Arg) -> bool {
    option.get_help_heading() == Some(cluster::HEADING)
        || option.get_value_names().is_some_and(|names| names.iter().any(|name| name == "FILE"))
}

/// The parser's first paragraph, without the usage and the tips.
fn in_one_sentence(error: clap::Error) -> UsageError {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    UsageError(lines.map(str::trim).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(line: &str) -> String {
        let arguments: Vec<_> = line.split_whitespace().map(String::from).collect();
        Line::parse(&arguments, Cluster::default()).unwrap_err().0
    }

    #[test]
    fn no_option_names_a_cluster_or_a_file() {
        let of_search = ["-b a:1", "-X a=b", "--context a", "--command-config f", "--parquet f"];
        let of_replay =
            ["-b a:1", "--resume f", "--to-bootstrap-server a:1", "--to-context a", "--to-command-config f"];
        for (command, options) in [("search", of_search), ("replay", of_replay)] {
            for refusal in options.map(|option| refusal(&format!("{command} orders {option}"))) {
                assert!(refusal.ends_with("cannot be used in the console"), "{refusal}");
            }
        }
    }

    #[test]
    fn a_usage_error_is_one_sentence() {
        assert_eq!(refusal("search"), "the following required arguments were not provided: <TOPIC[:P]>...");
        assert_eq!(refusal("search orders --help"), "unexpected argument '--help' found");
        assert_eq!(refusal("topics delete orders"), "unrecognized subcommand 'topics'");
        assert!(refusal("").contains("requires a subcommand"));
    }
}
