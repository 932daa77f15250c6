//! Reading a client's config file, which may be Java's or librdkafka's.
//!
//! The two look alike, but a backslash is an escape to Java and a plain character to librdkafka. The names in a file
//! tell whose it is.

use std::path::Path;

use anyhow::Context;
use kelpie_client::read_small_file;
use kelpie_settings::{PropertiesError, decode_text, parse_properties};

type Pairs = Vec<(String, String)>;

/// The beginnings of names that only Java's client has.
const JAVA: &[&str] =
    &["sasl.jaas.", "ssl.truststore.", "ssl.keystore.type", "ssl.keystore.key", "ssl.keystore.certificate."];

/// The beginnings of names that only librdkafka has.
const LIBRDKAFKA: &[&str] = &[
    "metadata.broker.list",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.config",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.key.location",
    "ssl.key.pem",
];

pub(super) fn read(path: &Path) -> anyhow::Result<Pairs> {
    let context = || format!("cannot read {}", path.display());
    parse(&read_small_file(path).with_context(context)?).with_context(context)
}

fn parse(file: &[u8]) -> Result<Pairs, PropertiesError> {
    let has = |pairs: &Pairs, starts: &[&str]| {
        pairs.iter().any(|(name, _)| starts.iter().any(|start| name.starts_with(start)))
    };
    let backslashes_escaped = decode_text(file).replace('\\', r"\\");
    match parse_properties(backslashes_escaped.as_bytes()) {
        Ok(literal) if has(&literal, LIBRDKAFKA) && !has(&literal, JAVA) => Ok(literal),
        _ => parse_properties(file),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backslash_means_what_it_does_to_the_files_owner() {
        let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let files: [(&str, Vec<u8>, &str); _] = [
            ("librdkafka", "ssl.key.password=a\\tb\\u\\\nssl.ca.location=ca.crt".into(), "a\\tb\\u\\"),
            ("librdkafka in UTF-16", utf16("ssl.key.password=小\\t\r\nsasl.username=a"), "小\\t"),
            ("Java", "ssl.key.password=a\\t\\\n  b\nssl.truststore.location=ca.jks".into(), "a\tb"),
            ("both", "ssl.key.password=a\\\\b\nsasl.username=a\nsasl.jaas.config=x".into(), "a\\b"),
            ("neither", "ssl.key.password=a\\\\b".into(), "a\\b"),
        ];
        for (whose, file, password) in files {
            assert_eq!(parse(&file).unwrap()[0], ("ssl.key.password".into(), password.into()), "{whose}");
        }
    }
}
