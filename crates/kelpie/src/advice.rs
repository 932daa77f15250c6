//! What the commands that are advised must repeat of this run's options.

use kelpie_words::Advice;
pub(crate) use kelpie_words::line;

use crate::cluster::Cluster;
use crate::terminal::note;

/// How this run was told to connect. Brokers or a context that cannot be read stop it before it advises anything.
///
/// What `-X` set is not repeated, since it may be a secret, except for the brokers: without those, a pasted command would
/// reach the environment's cluster.
pub(crate) fn of(cluster: &Cluster) -> Advice {
    // A selected context is named too, since another may be selected by the time that a command is pasted.
    if let Ok(Some((name, context))) = cluster.context() {
        return Advice::for_context(name, context.config_file.as_deref());
    }
    let brokers = cluster.typed_brokers().unwrap_or_default();
    Advice::for_options(&brokers, cluster.typed_config_file(), cluster.config_file().as_deref())
}

/// Says what the commands that were shown leave out, if anything.
pub(crate) fn remind(cluster: &Cluster) {
    if cluster.has_overrides() {
        note("The settings given with -X are not repeated above, and are needed there too.");
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn a_command_reaches_the_cluster_that_was_typed() {
        for (arguments, expected) in [
            ("-X bootstrap.servers=a:1,b:2 -X sasl.password=secret", "--bootstrap-server a:1,b:2"),
            ("-b c:3 -X bootstrap.servers=a:1 --command-config f", "--bootstrap-server c:3 --command-config f"),
            ("--command-config f", "--command-config f"),
        ] {
            let command = Cluster::augment_args(Command::new("kelpie").no_binary_name(true));
            let cluster = Cluster::from_arg_matches(&command.get_matches_from(arguments.split(' '))).unwrap();
            assert_eq!(of(&cluster).cluster(), format!("kelpie cluster {expected}"));
        }
    }
}
