//! `config.providers` (KIP-421): values that come from files or the environment, so that the settings hold no secrets.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail};
use kelpie_client::read_small_file;
use kelpie_settings::{is_secret, parse_properties};

const NAMES: &str = "config.providers";
const PACKAGE: &str = "org.apache.kafka.common.config.provider.";

#[derive(Clone, Copy)]
enum Provider {
    /// `${name:PATH:KEY}` is a key in a properties file.
    File,
    /// `${name:PATH:KEY}` is all of the file `PATH/KEY`.
    Directory,
    /// `${name:KEY}` is a variable.
    Environment,
}

/// Fills in the values, and leaves out the providers' own settings. Kafka keeps a reference to nothing as text, which
/// would make it a password that anyone can guess. Here it is an error.
pub(super) fn resolve(mut pairs: Vec<(String, String)>) -> anyhow::Result<Vec<(String, String)>> {
    let own: BTreeMap<_, _> =
        pairs.extract_if(.., |(name, _)| name.starts_with(NAMES) && !name.contains(".param.")).collect();
    let mut providers = BTreeMap::new();
    for name in own.get(NAMES).iter().flat_map(|names| names.split(',')).map(str::trim).filter(|it| !it.is_empty()) {
        let setting = format!("{NAMES}.{name}.class");
        let provider = match own.get(&setting).and_then(|class| class.trim().strip_prefix(PACKAGE)) {
            Some("FileConfigProvider") => Provider::File,
            Some("DirectoryConfigProvider") => Provider::Directory,
            Some("EnvVarConfigProvider") => Provider::Environment,
            _ => {
                bail!("{setting} must be {PACKAGE}FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider")
            }
        };
        providers.insert(name, provider);
    }
    for (name, value) in &mut pairs {
        *value = fill_in(value, &providers, is_secret(name)).with_context(|| format!("cannot fill in {name}"))?;
    }
    Ok(pairs)
}

fn fill_in(value: &str, providers: &BTreeMap<&str, Provider>, is_secret: bool) -> anyhow::Result<String> {
    let mut parts = value.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let reference = part.split_once('}').and_then(|(inside, rest)| {
            let (name, what) = inside.split_once(':')?;
            Some((providers.get(name)?, what.split_once(':').unwrap_or(("", what)), rest))
        });
        match reference {
            Some((provider, (path, key), rest)) => filled.extend([&provider.get(Path::new(path), key)?, rest]),
            None if is_secret && part.split_once('}').is_some_and(|(inside, _)| inside.contains(':')) => {
                bail!("it refers to a provider that {NAMES} does not name")
            }
            None => filled.extend(["${", part]),
        }
    }
    Ok(filled)
}

impl Provider {
    fn get(self, path: &Path, key: &str) -> anyhow::Result<String> {
        let read = |path: &Path| read_small_file(path).with_context(|| format!("cannot read {path:?}"));
        match self {
            Self::File => {
                let pairs = parse_properties(&read(path)?).with_context(|| format!("cannot read {path:?}"))?;
                let found = pairs.into_iter().rfind(|(name, _)| name == key);
                found.map(|(_, value)| value).with_context(|| format!("{path:?} has no {key:?}"))
            }
            Self::Directory => String::from_utf8(read(&path.join(key))?).ok().context("the file is not UTF-8"),
            Self::Environment => std::env::var(key).ok().with_context(|| format!("the environment has no {key:?}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_to_named_providers_are_filled_in_and_must_exist() {
        let directory = tempfile::TempDir::new().unwrap();
        std::fs::write(directory.path().join("secrets"), "a=${d:x}\nb=2").unwrap();
        let resolved = |value: &str| {
            let pairs = [
                (NAMES.into(), "f, d".into()),
                (format!("{NAMES}.f.class"), format!("{PACKAGE}FileConfigProvider")),
                (format!("{NAMES}.d.class"), format!("{PACKAGE}DirectoryConfigProvider")),
                ("setting".into(), value.replace("DIR", directory.path().to_str().unwrap())),
            ];
            resolve(pairs.into()).map(|mut pairs| pairs.remove(0).1).map_err(|error| format!("{error:#}"))
        };
        assert_eq!(resolved("<${f:DIR/secrets:a}${f:DIR/secrets:b}>").unwrap(), "<${d:x}2>");
        assert_eq!(resolved("${d:DIR:secrets}").unwrap(), "a=${d:x}\nb=2");
        assert_eq!(resolved("${other:x} ${ $1").unwrap(), "${other:x} ${ $1");
        assert!(resolve(vec![("ssl.key.password".into(), "${env:PASSWORD}".into())]).is_err());
        assert!(resolved("${f:DIR/secrets:c}").unwrap_err().ends_with("has no \"c\""));
    }
}
