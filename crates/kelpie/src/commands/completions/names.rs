//! The topics, groups or contexts that may complete a word, in the cluster that the words before it lead to.

use std::env;
use std::time::Duration;

use clap::{Arg, Args, Command, FromArgMatches};
use tokio::time::timeout;

use crate::cluster::{Cluster, Contexts};
use crate::terminal::escape;

/// The shell waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Topic,
    Group,
    Context,
}

/// What a command line has come to.
#[derive(Debug, PartialEq, Eq)]
struct Place {
    kind: Kind,
    /// The options that say where to connect.
    connecting: Vec<String>,
    /// The option that the word begins with, as in `--topic=`.
    option: String,
}

/// Bash splits words at `:` and `=`, and replaces only the last piece.
pub(super) fn complete(command: Command, pieces: &[String], is_split: bool) -> anyhow::Result<Vec<String>> {
    let words = if is_split { rejoin(pieces) } else { pieces.to_vec() };
    let Some((word, place)) = words.last().zip(locate(command, &words)) else { return Ok(Vec::new()) };
    let kept = if is_split { word.rfind([':', '=']).map_or(0, |at| at + 1) } else { 0 };
    let names = list(&place)?.into_iter().filter(|name| escape(name) == *name).map(|name| place.option.clone() + &name);
    Ok(names.filter(|whole| whole.starts_with(word)).map(|whole| whole[kept..].to_owned()).collect())
}

fn rejoin(pieces: &[String]) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for piece in pieces {
        match words.last_mut() {
            Some(word) if piece.starts_with([':', '=']) || word.ends_with([':', '=']) => *word += piece,
            _ => words.push(piece.clone()),
        }
    }
    words
}

fn locate(mut root: Command, words: &[String]) -> Option<Place> {
    root.build();
    let (current, before) = words.split_last()?;
    let (mut command, mut operands, mut connecting) = (&root, 0, Vec::new());
    let mut waiting: Option<&Arg> = None;
    for word in before {
        let (argument, value) = match (waiting.take(), option(command, word)) {
            (Some(argument), _) => (argument, word.as_str()),
            (None, Some((argument, Some(value)))) => (argument, value),
            (None, Some((argument, None))) => {
                waiting = Some(argument).filter(|it| it.get_action().takes_values());
                continue;
            }
            (None, None) => {
                match command.find_subcommand(word).filter(|_| operands == 0) {
                    Some(inner) => command = inner,
                    None => operands += 1,
                }
                continue;
            }
        };
        match (argument.get_id().as_str(), argument.get_long()) {
            ("bootstrap_server" | "command_config" | "context", Some(long)) => {
                connecting.push(format!("--{long}={}", expand(value)));
            }
            ("overrides", _) => connecting.push(format!("-X{}", expand(value))),
            _ => {}
        }
    }
    let repeated =
        || command.get_positionals().last().filter(|it| it.get_num_args().is_some_and(|range| range.max_values() > 1));
    let (argument, value) = match (waiting, option(command, current)) {
        (Some(argument), _) => (argument, current.as_str()),
        (None, Some((argument, value))) => (argument, value?),
        (None, None) if current.starts_with('-') => return None,
        (None, None) => (command.get_positionals().nth(operands).or_else(repeated)?, current.as_str()),
    };
    let kind = match argument.get_value_names()?.first()?.as_str() {
        name if name.starts_with("TOPIC") => Kind::Topic,
        name if name.ends_with("GROUP") => Kind::Group,
        _ if argument.get_id().as_str().ends_with("context") || matches!(command.get_name(), "use" | "remove") => {
            Kind::Context
        }
        _ => return None,
    };
    Some(Place { kind, connecting, option: current[..current.len() - value.len()].to_owned() })
}

/// The option that a word is, and the value in the same word.
fn option<'a, 'b>(command: &'a Command, word: &'b str) -> Option<(&'a Arg, Option<&'b str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (long, value) = long.split_once('=').map_or((long, None), |(long, value)| (long, Some(value)));
        return Some((command.get_arguments().find(|it| it.get_long() == Some(long))?, value));
    }
    let mut rest = word.strip_prefix('-')?.chars();
    let short = rest.next()?;
    Some((
        command.get_arguments().find(|it| it.get_short() == Some(short))?,
        Some(rest.as_str()).filter(|it| !it.is_empty()),
    ))
}

/// The shell has yet to take off quotes, and to replace `~`.
fn expand(word: &str) -> String {
    match (word.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest).to_string_lossy().into_owned(),
        _ => word.trim_matches(['"', '\'']).to_owned(),
    }
}

fn list(place: &Place) -> anyhow::Result<Vec<String>> {
    if place.kind == Kind::Context {
        return Ok(Contexts::load()?.all.into_keys().collect());
    }
    let matches =
        Cluster::augment_args(Command::new("kelpie").no_binary_name(true)).try_get_matches_from(&place.connecting)?;
    Cluster::from_arg_matches(&matches)?.ask(async |client| {
        let names: Vec<_> = match place.kind {
            Kind::Topic => timeout(PATIENCE, client.all_metadata()).await??.topics.into_keys().collect(),
            _ => timeout(PATIENCE, client.list_groups()).await??.found.into_keys().collect(),
        };
        anyhow::Ok(names.iter().map(ToString::to_string).collect())
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Arguments;

    #[test]
    fn the_words_before_say_what_is_wanted_and_from_where() {
        for (line, expected) in [
            ("search ", Some("Topic")),
            ("search orders -b k : 1 -i pay", Some("Topic --bootstrap-server=k:1")),
            ("--context prod skip billing ", Some("Topic --context=prod")),
            ("replay t -X a = b --from-group = ", Some("Group -Xa=b")),
            ("groups copy a ", Some("Group")),
            ("lag --context ", Some("Context")),
            ("context use ", Some("Context")),
            ("why billing ", None),
            ("search t --text ", None),
            ("search --te", None),
            ("sea", None),
        ] {
            let words = rejoin(&line.split(' ').map(String::from).collect::<Vec<_>>());
            let place = locate(Arguments::command(), &words);
            let found = place.map(|it| format!("{:?} {}", it.kind, it.connecting.join(" ")).trim().to_owned());
            assert_eq!(found.as_deref(), expected, "{line}");
        }
    }
}
