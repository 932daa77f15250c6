//! The JAAS file that `KAFKA_OPTS` names, as `sasl.jaas.config` for each listener and mechanism.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use kelpie_client::mutual::jaas;
use kelpie_client::read_small_file;
use kelpie_settings::decode_text;
use regex::Regex;

use crate::commands::serve::environment::{Environment, Pairs, value_of};

const OPTION: &str = "-Djava.security.auth.login.config=";
const SECTION: &str = "KafkaServer";
/// A comment, a quoted string, or else one character.
const TOKEN: &str = r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|."#;

/// A section's name, and the text of each of its login modules.
type Section = (String, Vec<String>);

/// As in Kafka, a setting beats the file, and a section `listener.KafkaServer` beats `KafkaServer`.
pub(super) fn read(environment: &mut Environment, pairs: &mut Pairs) -> anyhow::Result<()> {
    let options = environment.get("KAFKA_OPTS").unwrap_or_default().split_whitespace();
    let path = options.rev().find_map(|option| option.trim_matches(['"', '\'']).strip_prefix(OPTION));
    let Some(path) = path.map(|path| path.trim_matches(['=', '"', '\'']).to_owned()) else { return Ok(()) };
    environment.take("KAFKA_OPTS")?;
    let read = || settings(&decode_text(&read_small_file(Path::new(&path))?), &listeners(pairs));
    let from_file = read().with_context(|| format!("cannot read {path:?}, the JAAS file in KAFKA_OPTS"))?;
    pairs.splice(..0, from_file);
    Ok(())
}

/// Those that the node has, and the one on which it reaches controllers, in lower case.
fn listeners(pairs: &Pairs) -> BTreeSet<String> {
    let lists = ["listeners", "controller.listener.names"].into_iter().filter_map(|name| value_of(pairs, name));
    let names = lists.flat_map(|list| list.split(',')).filter_map(|entry| entry.split(':').next());
    names.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect()
}

fn settings(file: &str, listeners: &BTreeSet<String>) -> anyhow::Result<Pairs> {
    let (sections, mut pairs) = (sections(file)?, Pairs::new());
    let section = |wanted: &str| sections.iter().find(|(name, _)| name == wanted);
    for listener in listeners {
        let Some((_, modules)) = section(&format!("{listener}.{SECTION}")).or(section(SECTION)) else { continue };
        // Of two modules of one kind, the first counts.
        for module in modules.iter().rev() {
            let mechanisms: &[_] = match &*jaas::parse(module)?.module {
                "PlainLoginModule" => &["plain"],
                "ScramLoginModule" => &["scram-sha-256", "scram-sha-512"],
                "OAuthBearerLoginModule" => &["oauthbearer"],
                _ => bail!("it has a login module other than Kafka's for PLAIN, SCRAM and OAUTHBEARER"),
            };
            let pair = |mechanism| (format!("listener.name.{listener}.{mechanism}.sasl.jaas.config"), module.clone());
            pairs.extend(mechanisms.iter().map(pair));
        }
    }
    Ok(pairs)
}

fn sections(file: &str) -> anyhow::Result<Vec<Section>> {
    const FORM: &str = "it must have the form `KafkaServer { LoginModule required name=\"value\"; };`";
    let (mut sections, mut open, mut text) = (vec![], None::<Section>, String::new());
    for token in Regex::new(TOKEN)?.find_iter(file).map(|token| token.as_str()) {
        match (token, &mut open) {
            ("{", None) => open = Some((std::mem::take(&mut text).trim().to_owned(), vec![])),
            (";", Some((_, modules))) => modules.push(format!("{};", std::mem::take(&mut text).trim())),
            ("}", Some(_)) if text.trim().is_empty() => sections.extend(open.take()),
            (";", None) if text.trim().is_empty() => {}
            ("{" | ";" | "}", _) => bail!(FORM),
            _ if token.starts_with("//") || token.starts_with("/*") => text.push(' '),
            _ => text.push_str(token),
        }
    }
    ensure!(open.is_none() && text.trim().is_empty(), FORM);
    Ok(sections)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_gets_its_own_section_or_else_the_common_one() {
        let file = r#"
            // The nodes' users; { not a section }
            KafkaServer { a.PlainLoginModule required /* ; */ user_a="};//\""; a.ScramLoginModule required; };
            inner.KafkaServer { a.PlainLoginModule required user_b="b"; };
            Client { a.DigestLoginModule required; };"#;
        let pairs = settings(file, &["inner".into(), "outer".into()].into()).unwrap();
        let entry = |of: &str| value_of(&pairs, &format!("listener.name.{of}.sasl.jaas.config"));
        assert_eq!(jaas::parse(entry("outer.plain").unwrap()).unwrap().options, [("user_a".into(), "};//\"".into())]);
        assert_eq!(entry("outer.scram-sha-512"), Some("a.ScramLoginModule required;"));
        assert_eq!(entry("inner.plain"), Some(r#"a.PlainLoginModule required user_b="b";"#));
        assert_eq!(entry("inner.scram-sha-512"), None);
    }

    #[test]
    fn a_malformed_file_is_refused_without_being_quoted() {
        for file in [
            "KafkaServer { a.PlainLoginModule required p=hunter2 };",
            "KafkaServer { a.PlainLoginModule required p=hunter2;",
            "KafkaServer { a.PlainLoginModule required p=\"hunter2; };",
            "KafkaServer { hunter2 required; };",
            "KafkaServer { ; };",
            "a.PlainLoginModule required p=hunter2;",
        ] {
            let error = settings(file, &["outer".into()].into()).unwrap_err();
            assert!(!format!("{error:#}").contains("hunter2"), "{file}");
        }
        assert!(settings("", &["outer".into()].into()).unwrap().is_empty());
    }
}
