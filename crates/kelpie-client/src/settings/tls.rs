//! The `ssl.*` settings.

#![cfg_attr(not(test), expect(clippy::disallowed_methods, reason = "key stores are not on a simulated disk"))]

use std::path::Path;
use std::{fs, io};

use rustls::SupportedProtocolVersion;
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};

use super::names::{self, Names};
use super::properties::{Setting, list};
use super::slip::Slip;
use super::{Properties, SettingsError};
use crate::sasl::web::Web;
use crate::tls::store::Store;
use crate::tls::{Checks, Roots, Tls, TlsMaterial, Verifier};
use crate::{StoreError, read_small_file};

/// A longer path that does not exist may be a key, pasted without its first and last lines.
const MAX_QUOTED_BYTES: usize = 120;

impl TlsMaterial {
    /// Reads the settings, and the key stores that they name.
    pub fn read(properties: &Properties) -> Result<Self, SettingsError> {
        let verifier = Verifier::new(&roots(properties, names::TRUSTED, names::TRUSTED_PASSWORD)?, checks(properties)?);
        let identity = identity(properties)?;
        let versions = versions(properties);
        if let Some(setting) = properties.get(names::TLS_VERSIONS).filter(|_| versions.is_empty()) {
            return Err(setting.invalid("a list that includes TLSv1.2 or TLSv1.3"));
        }
        Ok(Self { identity, verifier, versions })
    }
}

impl Web {
    /// Trusts what the options of a JAAS entry name, each after `jaas:`, or else the system's roots.
    pub fn read(properties: &Properties) -> Result<Self, SettingsError> {
        roots(properties, names::OAUTH_TRUSTED, names::OAUTH_TRUSTED_PASSWORD).map(Self::trusting)
    }
}

pub(super) fn read(properties: &Properties) -> Result<Tls, SettingsError> {
    let slip = properties.slip_in(&[names::TRUSTED_PASSWORD, names::STORE_PASSWORD, names::KEY_PASSWORD]);
    TlsMaterial::read(properties).map(Tls::new).map_err(|error| match (&error, slip) {
        (SettingsError::Store { error: StoreError::StorePassword | StoreError::KeyPassword, .. }, Some(slip)) => {
            SettingsError::Mistyped { error: Box::new(error), slip }
        }
        _ => error,
    })
}

fn checks(properties: &Properties) -> Result<Checks, SettingsError> {
    if properties.switch(names::CHECK_ISSUER)? == Some(false) {
        return Ok(Checks::Nothing);
    }
    match properties.written(names::CHECK_NAME) {
        None => Ok(Checks::IssuerAndName),
        // Java's way to turn the check off.
        Some(Setting { value: "", .. }) => Ok(Checks::Issuer),
        Some(setting) => setting.choice(&[("https", Checks::IssuerAndName), ("none", Checks::Issuer)]),
    }
}

fn versions(properties: &Properties) -> Vec<&'static SupportedProtocolVersion> {
    let enabled = properties.value(names::TLS_VERSIONS);
    let is_enabled = |name: &str| enabled.is_none_or(|all| list(all).any(|item| item.eq_ignore_ascii_case(name)));
    let known = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)];
    known.into_iter().filter(|(name, _)| is_enabled(name)).map(|(_, version)| version).collect()
}

fn roots(properties: &Properties, trusted: Names, password: Names) -> Result<Roots, SettingsError> {
    // `probe` is librdkafka's word for the system's roots.
    let Some(setting) = properties.get(trusted).filter(|setting| setting.value != "probe") else {
        return Ok(Roots::System);
    };
    let source = Source(setting);
    let certificates = match source.path().filter(|path| path.is_dir()) {
        Some(directory) => source.open_directory(directory)?,
        None => source.open(properties.value(password))?,
    }
    .certificates;
    if certificates.is_empty() {
        Err(source.unusable(StoreError::NoCertificate))
    } else {
        Ok(Roots::Named(certificates))
    }
}

fn identity(properties: &Properties) -> Result<Option<CertifiedKey>, SettingsError> {
    let certificate = properties.get(names::CERTIFICATE).map(Source);
    let Some(key) = properties.get(names::KEY).map(Source) else {
        let missing = SettingsError::Missing("a certificate", "its key, in ssl.key.location or ssl.keystore.key");
        return if certificate.is_some() { Err(missing) } else { Ok(None) };
    };
    let store_password = properties.value(names::STORE_PASSWORD);
    let key_password = properties.value(names::KEY_PASSWORD);
    let mut store = key.open(store_password)?;
    if let Some(certificate) = certificate {
        store.certificates.extend(certificate.open(None)?.certificates);
    }
    store.identity(key_password.or(store_password).unwrap_or_default()).map(Some).map_err(|error| key.unusable(error))
}

/// A setting that holds certificates or a key, or names the file that does.
struct Source<'a>(Setting<'a>);

impl Source<'_> {
    /// A key that was pasted in place of a path must not be quoted as one.
    fn path(&self) -> Option<&Path> {
        let Setting { name, value } = self.0;
        (name.ends_with(".location") && !value.contains("-----")).then(|| Path::new(value))
    }

    fn open(&self, password: Option<&str>) -> Result<Store, SettingsError> {
        let bytes = match self.path() {
            Some(path) => read_small_file(path).map_err(|error| self.unreadable(&error))?,
            None => self.0.value.into(),
        };
        Store::open(&bytes, password).map_err(|error| self.unusable(error))
    }

    /// Collects a directory's certificates, and passes over whatever else is in it.
    fn open_directory(&self, directory: &Path) -> Result<Store, SettingsError> {
        let paths = fs::read_dir(directory).map_err(|error| self.unreadable(&error))?.flatten().map(|file| file.path());
        let stores = paths
            .filter(|path| path.is_file())
            .filter_map(|path| Store::open(&read_small_file(&path).ok()?, None).ok());
        let mut all = Store::default();
        all.certificates.extend(stores.flat_map(|store| store.certificates));
        Ok(all)
    }

    fn unreadable(&self, error: &io::Error) -> SettingsError {
        match error.kind() {
            io::ErrorKind::NotFound if Slip::in_value(self.0.value).is_some() => self.0.invalid("the path of a file"),
            kind => SettingsError::File { place: self.place(), kind },
        }
    }

    fn unusable(&self, error: StoreError) -> SettingsError {
        SettingsError::Store { place: self.place(), error }
    }

    fn place(&self) -> String {
        let title = self.0.title();
        let is_path = |path: &&Path| path.as_os_str().len() <= MAX_QUOTED_BYTES || path.exists();
        self.path().filter(is_path).map_or_else(|| title.clone(), |path| format!("{} ({title})", path.display()))
    }
}
