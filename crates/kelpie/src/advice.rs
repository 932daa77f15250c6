//! Commands for the user to paste. They reach the same cluster, and a shell reads every word in them back as it is.

use std::path::Path;

use clap::{ArgMatches, Command};
use kelpie_client::Address;

use crate::cluster::Cluster;
use crate::terminal::{escape, note};

/// How this run was told to connect. It has no arguments of its own, and reads those of `Cluster` beside it.
///
/// What `-X` set is not repeated, since it may be a secret, except for the brokers: without those, a pasted command would
/// reach the environment's cluster.
#[derive(Debug, Default)]
pub(crate) struct Advice {
    /// The options that were typed. Another run of Kelpie finds the rest in the environment, as this one did.
    for_kelpie: Vec<String>,
    /// `--command-config` and its file, wherever that was named.
    for_kafka: Vec<String>,
    has_overrides: bool,
}

impl Advice {
    /// Brokers or a context that cannot be read stop the command before it advises anything.
    pub(crate) fn of(cluster: &Cluster) -> Self {
        let naming = |file: &Path| ["--command-config".to_owned(), file.to_string_lossy().into_owned()];
        let has_overrides = cluster.has_overrides();
        // A selected context is named too, since another may be selected by the time that a command is pasted.
        if let Ok(Some((name, context))) = cluster.context() {
            let for_kafka = context.config_file.as_deref().into_iter().flat_map(naming).collect();
            return Self { for_kelpie: vec!["--context".to_owned(), name], for_kafka, has_overrides };
        }
        let brokers = cluster.typed_brokers().ok().filter(|brokers| !brokers.is_empty());
        let brokers = brokers.map(|brokers| ["--bootstrap-server".to_owned(), list(&brokers)]);
        Self {
            for_kelpie: brokers.into_iter().chain(cluster.typed_config_file().map(naming)).flatten().collect(),
            for_kafka: cluster.config_file().as_deref().into_iter().flat_map(naming).collect(),
            has_overrides,
        }
    }

    /// One of Kelpie's commands about a group.
    pub(crate) fn kelpie(&self, command: &str, group: &str, options: &[&str]) -> String {
        self.kelpie_on(command, &[group], options)
    }

    /// One of Kelpie's commands, about whatever it takes.
    pub(crate) fn kelpie_on(&self, command: &str, operands: &[&str], options: &[&str]) -> String {
        let options = options.iter().copied().chain(self.for_kelpie.iter().map(String::as_str));
        let start = ["kelpie", command].into_iter();
        let operands = operands.iter().copied();
        match operands.clone().any(|operand| operand.starts_with('-')) {
            true => line(start.chain(options).chain(["--"]).chain(operands)),
            false => line(start.chain(operands).chain(options)),
        }
    }

    /// `kelpie cluster`.
    pub(crate) fn cluster(&self) -> String {
        line(["kelpie", "cluster"].into_iter().chain(self.for_kelpie.iter().map(String::as_str)))
    }

    /// Says what the commands that were shown leave out, if anything.
    pub(crate) fn remind(&self) {
        if self.has_overrides {
            note("The settings given with -X are not repeated above, and are needed there too.");
        }
    }

    /// One of Kafka's own tools. They have no default broker, so they are always told which ones this run used.
    pub(crate) fn kafka(&self, script: &str, brokers: &[Address], arguments: &[&str]) -> String {
        let brokers = list(brokers);
        let options = self.for_kafka.iter().map(String::as_str).chain(arguments.iter().copied());
        line([script, "--bootstrap-server", &brokers].into_iter().chain(options))
    }
}

impl clap::FromArgMatches for Advice {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Cluster::from_arg_matches(matches).map(|cluster| Self::of(&cluster))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|advice| *self = advice)
    }
}

impl clap::Args for Advice {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

fn list(brokers: &[Address]) -> String {
    brokers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

/// Words as a shell would read them back.
pub(crate) fn line<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(quote).collect::<Vec<_>>().join(" ")
}

/// `shlex` would leave control characters as they are, for the terminal to obey.
fn quote(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.,:/@+".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        word.to_owned()
    } else if escape(word) == word {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        // What a terminal would obey cannot be shown, so the shell is asked to spell it.
        let spell = |byte: u8| if is_plain(byte) { char::from(byte).to_string() } else { format!(r"\{byte:03o}") };
        format!("$'{}'", word.bytes().map(spell).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_and_never_becomes_an_option() {
        for (group, expected) in [
            ("billing-eu.1", "kelpie lag billing-eu.1 --watch"),
            ("it's $(me)", r"kelpie lag 'it'\''s $(me)' --watch"),
            ("a\n'b", r"kelpie lag $'a\012\047b' --watch"),
            ("", "kelpie lag '' --watch"),
            ("--json", "kelpie lag --watch -- --json"),
        ] {
            assert_eq!(Advice::default().kelpie("lag", group, &["--watch"]), expected);
        }
    }

    #[test]
    fn a_command_reaches_the_cluster_that_was_typed() {
        use clap::{Args, FromArgMatches};
        for (arguments, expected) in [
            ("-X bootstrap.servers=a:1,b:2 -X sasl.password=secret", "--bootstrap-server a:1,b:2"),
            ("-b c:3 -X bootstrap.servers=a:1 --command-config f", "--bootstrap-server c:3 --command-config f"),
            ("--command-config f", "--command-config f"),
        ] {
            let command = Cluster::augment_args(Command::new("kelpie").no_binary_name(true));
            let advice = Advice::from_arg_matches(&command.get_matches_from(arguments.split(' '))).unwrap();
            assert_eq!(advice.cluster(), format!("kelpie cluster {expected}"));
        }
    }

    #[test]
    fn kafkas_tools_are_told_the_brokers_even_if_none_was_typed() {
        let brokers = [9092, 9093].map(|port| Address::new("localhost", port));
        let command = Advice::default().kafka("kafka-transactions.sh", &brokers, &["list"]);
        assert_eq!(command, "kafka-transactions.sh --bootstrap-server localhost:9092,localhost:9093 list");
    }
}
