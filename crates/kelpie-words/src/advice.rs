//! Commands for the user to paste. They reach the same cluster, and a shell reads every word in them back as it is.

use std::path::Path;

use kelpie_client::Address;

use crate::escape;

/// How a command is told to reach the cluster.
#[derive(Debug, Clone, Default)]
pub struct Advice {
    /// The options that were typed. Another run of Kelpie finds the rest in the environment, as this one did.
    for_kelpie: Vec<String>,
    /// `--command-config` and its file, wherever that was named.
    for_kafka: Vec<String>,
}

impl Advice {
    /// For a cluster that is reached through a context, which may have a file of settings.
    pub fn for_context(name: String, config_file: Option<&Path>) -> Self {
        Self { for_kelpie: vec!["--context".to_owned(), name], for_kafka: naming(config_file).collect() }
    }

    /// For a cluster that is reached through the brokers and the file that were typed, if any. `config_file` is the one
    /// in use, wherever it was named.
    pub fn for_options(typed_brokers: &[Address], typed_file: Option<&Path>, config_file: Option<&Path>) -> Self {
        let brokers = (!typed_brokers.is_empty()).then(|| ["--bootstrap-server".to_owned(), list(typed_brokers)]);
        Self {
            for_kelpie: brokers.into_iter().flatten().chain(naming(typed_file)).collect(),
            for_kafka: naming(config_file).collect(),
        }
    }

    /// One of Kelpie's commands about a group.
    pub fn kelpie(&self, command: &str, group: &str, options: &[&str]) -> String {
        self.kelpie_on(command, &[group], options)
    }

    /// One of Kelpie's commands, about whatever it takes.
    pub fn kelpie_on(&self, command: &str, operands: &[&str], options: &[&str]) -> String {
        let options = options.iter().copied().chain(self.for_kelpie.iter().map(String::as_str));
        let start = ["kelpie", command].into_iter();
        let operands = operands.iter().copied();
        match operands.clone().any(|operand| operand.starts_with('-')) {
            true => line(start.chain(options).chain(["--"]).chain(operands)),
            false => line(start.chain(operands).chain(options)),
        }
    }

    /// `kelpie cluster`.
    pub fn cluster(&self) -> String {
        self.kelpie_on("cluster", &[], &[])
    }

    /// One of Kafka's own tools. They have no default broker, so they are always told which ones this run used.
    pub fn kafka(&self, script: &str, brokers: &[Address], arguments: &[&str]) -> String {
        let brokers = list(brokers);
        let options = self.for_kafka.iter().map(String::as_str).chain(arguments.iter().copied());
        line([script, "--bootstrap-server", &brokers].into_iter().chain(options))
    }
}

fn naming(config_file: Option<&Path>) -> impl Iterator<Item = String> {
    config_file.into_iter().flat_map(|file| ["--command-config".to_owned(), file.to_string_lossy().into_owned()])
}

fn list(brokers: &[Address]) -> String {
    brokers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

/// Words as a shell would read them back.
pub fn line<'a>(words: impl Iterator<Item = &'a str>) -> String {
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
    fn kafkas_tools_are_told_the_brokers_even_if_none_was_typed() {
        let brokers = [9092, 9093].map(|port| Address::new("localhost", port));
        let command = Advice::default().kafka("kafka-transactions.sh", &brokers, &["list"]);
        assert_eq!(command, "kafka-transactions.sh --bootstrap-server localhost:9092,localhost:9093 list");
    }
}
