//! What can be wrong with settings. No error quotes a value, other than the path of a file.

use std::io;

use crate::{InvalidAddress, StoreError};

/// Why settings describe no usable client.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    /// Ignoring the setting might leave the connection less safe than its author meant.
    #[error(
        "{name} is misspelt or not supported, and a setting about security is never ignored{}",
        meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default()
    )]
    Unknown {
        /// As it was written.
        name: String,
        /// The setting that it is a near miss of.
        meant: Option<&'static str>,
    },
    /// Something other than a separator follows a name. It is not quoted, since it may run on into the value.
    #[error("{0} must be followed by a plain = and its value")]
    Separator(String),
    /// A value is not one of those allowed.
    #[error("{name} must be {expected}")]
    Invalid {
        /// The setting.
        name: String,
        /// What is allowed.
        expected: String,
    },
    /// A setting is written as in JSON or in a shell script.
    #[error("the name {name} must be written without {addition}, as in {name}=VALUE")]
    OtherFormat {
        /// The setting.
        name: String,
        /// What does not belong.
        addition: &'static str,
    },
    /// Ignoring the setting would leave the client to ask some other cluster.
    #[error("{0} is not a setting; did you mean bootstrap.servers?")]
    NearlyBootstrap(String),
    /// A store did not open, and a password for it looks mistyped.
    #[error("{error}; {slip}")]
    Mistyped {
        /// What went wrong.
        error: Box<SettingsError>,
        /// A sentence about the password's setting.
        slip: String,
    },
    /// A setting for the schema registry's TLS is wrong. It is named without its prefix.
    #[error("for the schema registry, {0}")]
    Registry(Box<SettingsError>),
    /// One of the brokers to start from is no address.
    #[error("bootstrap.servers is wrong: {0}")]
    Address(#[from] InvalidAddress),
    /// One setting is of no use without another.
    #[error("{0} needs {1}")]
    Missing(&'static str, &'static str),
    /// The JAAS entry cannot be read.
    #[error("sasl.jaas.config {0}")]
    Jaas(&'static str),
    /// A file cannot be read.
    #[error("{place} {}", unreadable(*kind))]
    File {
        /// The setting and the path.
        place: String,
        /// What the system says.
        kind: io::ErrorKind,
    },
    /// Certificates or a key are of no use.
    #[error("{place} {error}")]
    Store {
        /// The setting, and the path if it names one.
        place: String,
        /// What is wrong there.
        error: StoreError,
    },
}

fn unreadable(kind: io::ErrorKind) -> String {
    if kind == io::ErrorKind::NotFound { "does not exist".into() } else { format!("cannot be read: {kind}") }
}
