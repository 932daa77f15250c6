//! Which names a node knows, and what was meant by one that it does not.

use crate::error::{SettingError, Warning};
use crate::near_miss::{has_same_letters, near_miss};
use crate::table::{self, PLUG_INS};

/// Kafka 4.4's broker settings that are not in the table, one to a line.
const UNUSED: &str = include_str!("unused.txt");
/// Those that Kafka has dropped since 2.8, which files still carry.
const RETIRED: &str = include_str!("retired.txt");
/// The settings of Kafka's clients that would be taken for near misses. A plug-in's client may read them.
const FOR_CLIENTS: [&str; 2] = ["fetch.min.bytes", "transaction.timeout.ms"];

const FOR_LISTENER: &str = "listener.name.";
const MECHANISMS: [&str; 6] = ["", "plain.", "scram-sha-256.", "scram-sha-512.", "oauthbearer.", "gssapi."];

/// What comes before a name in a shell script, in the environment of Kafka's container images, or in a chart's values.
const FOREIGN_PREFIXES: [&str; 4] = ["export ", "KAFKA_", "CFG_", "kafka."];

/// The settings that a node acts on, if only by refusing to start.
fn heeded() -> impl Iterator<Item = &'static str> {
    table::broker_settings().map(|setting| setting.name).chain(PLUG_INS.iter().map(|&(name, _)| name))
}

fn unheeded() -> impl Iterator<Item = &'static str> {
    UNUSED.lines().chain(RETIRED.lines()).chain(FOR_CLIENTS)
}

/// Refuses a near miss of a setting that the node acts on. `listeners` are the names that its settings declare.
///
/// A near miss of one that has no effect passes, since spelling it right would change nothing.
pub(crate) fn refuse_misspelt(name: &str, value: &str, listeners: &[String]) -> Result<(), SettingError> {
    let refuse = |name: &str, meant: &str| Err(SettingError::Misspelt { name: name.into(), meant: meant.into() });
    if is_known(name) {
        return Ok(());
    }
    // After a stray character, such as a full-width `＝`, a name runs on into its value, which is not quoted.
    if let Some((end, stray)) = name.char_indices().find(|&(_, it)| !it.is_ascii_alphanumeric() && !"._-".contains(it))
        && is_heeded(&name[..end])
    {
        return refuse(&name[..end + stray.len_utf8()], &name[..end]);
    }
    // A file's reader ends a name at its first space, seen or not, and the rest of it then begins the value.
    if let Some(whole) = value.split_once('=').map(|(rest, _)| format!("{name} {}", rest.trim_end()))
        && let Some(meant) = meant_by(&whole, listeners).filter(|meant| has_same_letters(bare(&whole), meant))
    {
        return refuse(&whole, &meant);
    }
    meant_by(name, listeners).map_or(Ok(()), |meant| refuse(name, &meant))
}

/// Whether Kafka or Kelpie has a setting of this name, or had one.
pub(crate) fn is_known(name: &str) -> bool {
    heeded().chain(unheeded()).any(|known| known == name)
}

fn is_heeded(name: &str) -> bool {
    heeded().any(|known| known == name) || table::listener_setting(name).is_some()
}

fn bare(name: &str) -> &str {
    FOREIGN_PREFIXES.iter().fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name))
}

/// The setting that the node acts on, of which a name is a near miss.
pub(crate) fn meant_by(written: &str, listeners: &[String]) -> Option<String> {
    let name = bare(written);
    let known = || heeded().chain(unheeded());
    let nearest = near_miss(name, known()).or_else(|| near_miss(&format!("log.{name}"), known()));
    let for_node = counterpart(name).or(nearest).filter(|nearest| is_heeded(nearest));
    for_node.map(String::from).or_else(|| meant_for_listener(written, listeners))
}

/// `log.retention.ms` for `retention.ms`, which is the commonest slip of all.
fn counterpart(name: &str) -> Option<&'static str> {
    let synonym = table::topic_setting(name).and_then(|setting| setting.synonyms.first());
    synonym.map(|synonym| synonym.name).or_else(|| heeded().find(|known| known.strip_prefix("log.") == Some(name)))
}

/// The setting of one listener that a name is a near miss of, in any of its parts. `listeners` are in lower case.
pub fn meant_for_listener(written: &str, listeners: &[String]) -> Option<String> {
    let name = bare(written);
    // The names to compare it with are thousands, so only one that begins about right is tried.
    let start: String = name.to_lowercase().chars().take("listener".len()).collect();
    if strsim::osa_distance(&start, "listener") > 3 {
        return None;
    }
    // Nodes share files, so a listener that this one lacks is no mistake in itself.
    let named = name.strip_prefix(FOR_LISTENER).and_then(|rest| rest.split('.').next()).map(str::to_lowercase);
    let foreign = named.filter(|named| meant_listener(named, listeners).is_none());
    let owners = listeners.iter().chain(&foreign).flat_map(|listener| MECHANISMS.map(|it| format!("{listener}.{it}")));
    let own = table::LISTENER.iter().map(|setting| setting.name).chain(PLUG_INS.iter().map(|&(name, _)| name));
    let others = unheeded().filter(|name| name.starts_with("ssl.") || name.starts_with("sasl."));
    let settings: Vec<_> = own.chain(others).collect();
    let known: Vec<_> =
        owners.flat_map(|owner| settings.iter().map(move |it| format!("{FOR_LISTENER}{owner}{it}"))).collect();
    if known.iter().any(|known| known == written) {
        return None;
    }
    near_miss(name, known).filter(|meant| heeded().any(|setting| meant.ends_with(&format!(".{setting}"))))
}

fn meant_listener<'a>(named: &str, listeners: &'a [String]) -> Option<&'a String> {
    // `broker1` is no slip for `broker2`.
    let unnumbered = |name: &str| name.replace(|character: char| character.is_ascii_digit(), "");
    near_miss(named, listeners).filter(|near| *near == named || unnumbered(near) != unnumbered(named))
}

/// What to say of a name that is neither in the table nor a near miss.
pub(crate) fn warn_of(name: String) -> Warning {
    if name.starts_with(FOR_LISTENER) || unheeded().any(|known| known == name) {
        return Warning::NoEffect { name };
    }
    if !name.contains(['.', '_']) && name.contains(char::is_uppercase) && name.contains(char::is_lowercase) {
        return Warning::Stray;
    }
    Warning::Unknown { nearest: nearest(&name), name }
}

/// The known name that is fewest edits away, unless more than a third of it would change.
///
/// This only adds a hint to a warning, so it reaches further than [`near_miss`], which stops a start.
fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase().replace(['_', '-'], ".");
    heeded()
        .chain(unheeded())
        .filter(|known| known.len().abs_diff(name.len()) <= known.len() / 3)
        .map(|known| (strsim::osa_distance(&name, known), known))
        .filter(|(edits, known)| *edits <= known.len() / 3)
        .min()
        .map(|(_, known)| known)
}
