//! The variables that name key stores, and files with their passwords, in the image's folder of secrets.

use std::path::Path;

use anyhow::Context;
use kelpie_client::read_small_file;

use crate::commands::serve::environment::{Environment, Pairs, value_of};

const FILES: [(&str, &str); 5] = [
    ("KAFKA_SSL_KEYSTORE_FILENAME", "ssl.keystore.location"),
    ("KAFKA_SSL_KEYSTORE_CREDENTIALS", "ssl.keystore.password"),
    ("KAFKA_SSL_KEY_CREDENTIALS", "ssl.key.password"),
    ("KAFKA_SSL_TRUSTSTORE_FILENAME", "ssl.truststore.location"),
    ("KAFKA_SSL_TRUSTSTORE_CREDENTIALS", "ssl.truststore.password"),
];

pub(super) fn read(folder: &Path, environment: &mut Environment, pairs: &mut Pairs) -> anyhow::Result<()> {
    // Only then does Kafka's image look at these variables, so otherwise a setting that is given outright counts.
    let overrides = value_of(pairs, "advertised.listeners").is_some_and(|listeners| listeners.contains("SSL://"));
    for (variable, setting) in FILES {
        if !overrides && value_of(pairs, setting).is_some() {
            continue;
        }
        let Some(name) = environment.take(variable)?.filter(|name| !name.is_empty()) else { continue };
        let path = folder.join(name);
        let value = if setting.ends_with(".location") {
            path.display().to_string()
        } else {
            // The name is not quoted, since people put the password itself there.
            let failure = || format!("{variable} must name a file in {folder:?} that holds the password");
            let text = String::from_utf8(read_small_file(&path).with_context(failure)?).ok().with_context(failure)?;
            text.trim().to_owned()
        };
        pairs.push((setting.into(), value));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::serve::environment::tests::environment;

    #[test]
    fn a_password_comes_from_its_file_and_a_missing_one_is_not_quoted() {
        let folder = tempfile::TempDir::new().unwrap();
        std::fs::write(folder.path().join("creds"), "from-file\n").unwrap();
        let password = |advertised: &str, given: &str, file| {
            let mut pairs =
                vec![("advertised.listeners".into(), advertised.into()), ("ssl.key.password".into(), given.into())];
            read(folder.path(), &mut environment(&[("KAFKA_SSL_KEY_CREDENTIALS", file)]), &mut pairs)?;
            anyhow::Ok(value_of(&pairs, "ssl.key.password").unwrap_or_default().to_owned())
        };
        assert_eq!(password("SSL://a:1", "given", "creds").unwrap(), "from-file");
        assert_eq!(password("OUTER://a:1", "given", "creds").unwrap(), "given");
        assert_eq!(password("OUTER://a:1", "", "creds").unwrap(), "from-file");
        assert_eq!(password("SSL://a:1", "", "").unwrap(), "");
        assert!(!format!("{:#}", password("SSL://a:1", "", "hunter2").unwrap_err()).contains("hunter2"));
    }
}
