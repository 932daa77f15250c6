//! Secrets are planted in settings files, and looked for in all that a node would say.

use kelpie_secret::HIDDEN;

use super::strays::SECRET_NAMES;
use super::*;
use crate::{NewCluster, SettingError, Settings, parse_properties, table};

const PLANTED: &str = "hunter2";

/// All that a node would say of a file.
fn said_of(file: &str) -> String {
    match Settings::new(parse_properties(file.as_bytes()).unwrap()) {
        Ok((settings, warnings)) => {
            format!("{settings:?} {warnings:?} {:?}", settings.describe_broker(&NewCluster(0)))
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn no_slip_shows_a_secret() {
    for secret in SECRET_NAMES.iter() {
        for file in [
            format!("{secret}={PLANTED}"),
            format!("listener.name.plaintext.{secret}={PLANTED}"),
            format!("{secret}x={PLANTED}"),
            format!("{secret}{PLANTED}"),
            format!("{secret}＝{PLANTED}"),
            format!("{secret}＝{PLANTED}=x"),
            format!("{secret}{PLANTED}=="),
            format!("ssl.keystore.location=-----BEGIN PRIVATE KEY-----{PLANTED}"),
            format!("{secret}=\n{PLANTED}"),
            format!("{secret}=ey.\nJh.{PLANTED}"),
            format!("num.io.threads=8\\\n{secret}={PLANTED}"),
            format!("broker.rack=a {secret}: {PLANTED}"),
            format!("principal.builder.class=\\\n{secret}={PLANTED}"),
        ] {
            assert!(!said_of(&file).contains(PLANTED), "{file}");
        }
    }
}

#[test]
fn every_setting_that_is_named_like_a_url_is_described_without_credentials() {
    for setting in table::broker_settings().filter(|it| it.name.ends_with(".url") || it.name.ends_with(".endpoint")) {
        for url in [format!("https://me:{PLANTED}@host/"), format!("me:a {PLANTED}@host/")] {
            let said = said_of(&format!("remote.log.storage.url=s3://b\n{}={url}", setting.name));
            assert!(!said.contains(PLANTED) && said.contains("[hidden]@host/"), "{}", setting.name);
        }
    }
}

#[test]
fn what_may_be_a_secret_is_redacted_and_cannot_be_pasted_back() {
    for (name, value, expected) in [
        ("metrics.token", "x", HIDDEN),
        ("metrics.token", "${env:TOKEN}", "${env:TOKEN}"),
        ("metrics.token", "${env:TOKEN}x}", HIDDEN),
        ("rsm.config.secret.key", "x", HIDDEN),
        ("remote.log.storage.endpoint", "http://a:b@host", "http://[hidden]@host"),
        ("super.users", "User:a@b", "User:a@b"),
    ] {
        assert_eq!(redact(name, value), expected);
    }
    assert_eq!(check("metrics.token", HIDDEN), Err(SettingError::Placeholder { name: "metrics.token" }));
}
