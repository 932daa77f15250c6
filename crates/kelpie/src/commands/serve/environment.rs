//! Settings from `KAFKA_*` variables and `CLUSTER_ID`, as Kafka's container image takes them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::IpAddr;

use anyhow::{anyhow, bail};
use kelpie_settings::{Variable, parse_properties};

use crate::terminal;

const CLUSTER_ID: &str = "CLUSTER_ID";

/// Names and values. Of two with the same name, the later one counts.
pub(super) type Pairs = Vec<(String, String)>;

/// The variables that may be meant for a node. It holds secrets, and so has no `Debug`.
#[derive(Default)]
pub(super) struct Environment {
    left: BTreeMap<String, OsString>,
    taken: Vec<String>,
}

impl Environment {
    pub(super) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let named = variables.into_iter().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        // A name with other characters has run on into its value.
        let is_plain = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
        let left = named.filter(|(name, _)| name == CLUSTER_ID || name.starts_with("KAFKA_") && is_plain(name));
        Self { left: left.collect(), taken: vec![] }
    }

    /// Takes every variable that is a setting.
    pub(super) fn take_settings(&mut self) -> anyhow::Result<Pairs> {
        let mut pairs = Pairs::new();
        for variable in Vec::from_iter(self.left.keys().cloned()) {
            match Variable::named(&variable) {
                Some(Variable::Setting(name)) => pairs.extend(self.take(&variable)?.map(|it| (name, unescape(&it)))),
                Some(Variable::MissedGuard(meant)) => {
                    bail!("{variable} is not a setting, and is too like {meant} to be ignored; correct it or remove it")
                }
                _ => {}
            }
        }
        let cluster_id = self.take(CLUSTER_ID)?.filter(|id| !id.is_empty());
        pairs.extend(cluster_id.map(|id| ("cluster.id".into(), id)));
        Ok(pairs)
    }

    /// Takes a variable, if it is set.
    pub(super) fn take(&mut self, variable: &str) -> anyhow::Result<Option<String>> {
        let Some(value) = self.left.remove(variable) else { return Ok(None) };
        self.taken.push(variable.to_owned());
        Ok(Some(value.to_str().ok_or_else(|| anyhow!("{variable} is not UTF-8"))?.trim().to_owned()))
    }

    /// Looks at a variable without taking it.
    pub(super) fn get(&self, variable: &str) -> Option<&str> {
        self.left.get(variable)?.to_str()
    }

    /// An error names a setting. Whoever does not know that a variable gave it would look for it in vain.
    pub(super) fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        if self.taken.is_empty() { error } else { anyhow!("{error:#} (with the variables {})", self.taken.join(", ")) }
    }

    /// Logs only names, since any value may be a secret.
    pub(super) fn log(&self) {
        if !self.taken.is_empty() {
            tracing::info!(variables = %self.taken.join(","), "took settings from the environment");
        }
        let mut others = vec![];
        for variable in self.left.keys() {
            match Variable::named(variable) {
                Some(Variable::NearMiss(meant)) => {
                    let meant = terminal::escape(&meant);
                    tracing::warn!("{variable} is not a broker setting, so it is ignored; the nearest is {meant}");
                }
                _ => others.push(variable.as_str()),
            }
        }
        if !others.is_empty() {
            tracing::info!(variables = %others.join(","), "passed over variables that are no settings");
        }
    }
}

/// Kafka's image writes a value into a properties file, so compose files escape and continue lines as in one.
fn unescape(value: &str) -> String {
    match parse_properties(format!("name={value}").as_bytes()).as_deref() {
        Ok([(_, value)]) => value.clone(),
        // Lines that are not continued, such as a certificate's, would be lost there.
        _ => value.to_owned(),
    }
}

/// The value that counts, unless it is empty.
pub(super) fn value_of<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
}

/// If the settings say only what to advertise, adds a listener for each of those ports, on every interface.
///
/// Outside a container, one that is advertised on loopback also stays there.
pub(super) fn imply_listeners(pairs: &mut Pairs, is_in_container: bool) {
    let (None, Some(advertised)) = (value_of(pairs, "listeners"), value_of(pairs, "advertised.listeners")) else {
        return;
    };
    let is_loopback = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    let listener = |entry: &str| match entry.split_once("://").and_then(|(name, it)| Some((name, it.rsplit_once(':')?)))
    {
        Some((name, (host, port))) if is_in_container || !is_loopback(host) => format!("{name}://:{port}"),
        _ => entry.to_owned(),
    };
    let listeners = Vec::from_iter(advertised.split(',').map(listener)).join(",");
    pairs.push(("listeners".into(), listeners));
}

#[cfg(test)]
pub(super) mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    pub(crate) fn environment(variables: &[(&str, &str)]) -> Environment {
        Environment::new(variables.iter().map(|(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn values_are_read_as_in_a_file_unless_that_would_lose_lines() {
        for (written, expected) in [
            (" a, b ", "a, b"),
            ("", ""),
            ("Login required \\\n  user=\"a\";\n", "Login required user=\"a\";"),
            (r"RULE:^CN=(\\w+)$/$1/", r"RULE:^CN=(\w+)$/$1/"),
            ("-----BEGIN-----\nAAAA\n-----END-----", "-----BEGIN-----\nAAAA\n-----END-----"),
            (r"c:\users", r"c:\users"),
        ] {
            let pairs = environment(&[("KAFKA_BROKER_RACK", written)]).take_settings().unwrap();
            assert_eq!(pairs, [("broker.rack".into(), expected.into())]);
        }
    }

    #[test]
    fn cluster_id_beats_the_prefixed_one_unless_it_is_empty() {
        for (bare, expected) in [("a", "a"), ("", "b")] {
            let pairs = environment(&[("CLUSTER_ID", bare), ("KAFKA_CLUSTER_ID", "b")]).take_settings().unwrap();
            assert_eq!(value_of(&pairs, "cluster.id"), Some(expected));
        }
    }

    #[test]
    fn only_a_setting_has_to_be_text() {
        let settings = |name: &str| Environment::new([(name.into(), OsString::from_vec(vec![0xff]))]).take_settings();
        assert!(settings("KAFKA_OPTS").unwrap().is_empty());
        assert_eq!(settings("KAFKA_NODE_ID").unwrap_err().to_string(), "KAFKA_NODE_ID is not UTF-8");
    }

    #[test]
    fn listeners_follow_what_is_advertised_and_leave_loopback_only_in_a_container() {
        for (listeners, advertised, is_in_container, expected) in [
            ("", "A://localhost:1,B://kafka:2", true, Some("A://:1,B://:2")),
            ("", "A://localhost:1,B://kafka:2,C://[::1]:3", false, Some("A://localhost:1,B://:2,C://[::1]:3")),
            ("A://own:7", "A://kafka:1", true, Some("A://own:7")),
            ("", "nonsense", true, Some("nonsense")),
            ("", "", true, None),
        ] {
            let mut pairs =
                vec![("listeners".into(), listeners.into()), ("advertised.listeners".into(), advertised.into())];
            imply_listeners(&mut pairs, is_in_container);
            assert_eq!(value_of(&pairs, "listeners"), expected, "{advertised}");
        }
    }
}
