//! How a client connects, read from the settings of Java's client or of librdkafka.

mod error;
mod iam;
pub mod jaas;
mod names;
mod properties;
mod registry;
mod sasl;
mod slip;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::batch::Codec;

pub use self::error::SettingsError;
pub use self::properties::Properties;
use crate::release::Release;
use crate::sasl::Sasl;
use crate::sasl::token_endpoint::Backoff;
use crate::tls::Tls;
use crate::{Address, Error};

/// A request's header has room for no more.
const MAX_CLIENT_ID_BYTES: usize = i16::MAX as usize;

const CODECS: [(&str, Codec); 5] = [
    ("none", Codec::None),
    ("gzip", Codec::Gzip),
    ("snappy", Codec::Snappy),
    ("lz4", Codec::Lz4),
    ("zstd", Codec::Zstd),
];

/// What the same setting may be in a broker's file or for a topic of librdkafka's. None asks a client for a codec.
const NO_CODECS: [(&str, ()); 3] = [("producer", ()), ("uncompressed", ()), ("inherit", ())];

/// Everything about a client but where it starts. The default is plaintext, without a login.
#[derive(Debug, Clone)]
pub struct Settings {
    pub(crate) timeouts: Timeouts,
    pub(crate) client_id: String,
    pub(crate) compression: Option<Codec>,
    pub(crate) ceiling: Option<Release>,
    pub(crate) tls: Option<Tls>,
    pub(crate) sasl: Option<Arc<Sasl>>,
    pub(crate) login_backoff: Backoff,
    /// What to say if a login fails, where a setting for it looks mistyped.
    pub(crate) login_slip: Option<String>,
    pub(crate) report_throttle: Option<fn(&Address)>,
    /// Why no change may be asked for, if none may.
    pub(crate) read_only: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Timeouts::default().into()
    }
}

impl From<Timeouts> for Settings {
    fn from(timeouts: Timeouts) -> Self {
        Self {
            timeouts,
            client_id: "kelpie".into(),
            compression: None,
            ceiling: None,
            tls: None,
            sasl: None,
            login_backoff: Backoff::default(),
            login_slip: None,
            report_throttle: None,
            read_only: None,
        }
    }
}

impl Settings {
    /// Reads the settings, and the key stores that they name.
    pub fn read(properties: &Properties) -> Result<Self, SettingsError> {
        properties.refuse_unknown_security()?;
        let Self { timeouts, client_id, .. } = Self::default();
        let protocols = [
            ("PLAINTEXT", (false, false)),
            ("SSL", (true, false)),
            ("SASL_PLAINTEXT", (false, true)),
            ("SASL_SSL", (true, true)),
        ];
        let (encrypts, logs_in) = properties.choice(names::PROTOCOL, &protocols)?.unwrap_or_default();
        let client_id = match properties.get(names::CLIENT_ID) {
            Some(id) if id.value.len() > MAX_CLIENT_ID_BYTES => return Err(id.invalid("shorter than 32 KiB")),
            id => id.map_or(client_id, |id| id.value.to_owned()),
        };
        let compression = properties.get(names::COMPRESSION).filter(|codec| codec.choice(&NO_CODECS).is_err());
        Ok(Self {
            timeouts: Timeouts {
                connect: properties.milliseconds(names::CONNECT_TIMEOUT)?.unwrap_or(timeouts.connect),
                request: properties.milliseconds(names::REQUEST_TIMEOUT)?.unwrap_or(timeouts.request),
                ..timeouts
            },
            client_id,
            compression: compression.map(|codec| codec.choice(&CODECS)).transpose()?,
            ceiling: properties.choice(names::NEWEST_RELEASE, &[("2.8", Release::Kafka2_8)])?,
            tls: encrypts.then(|| tls::read(properties)).transpose()?,
            sasl: logs_in.then(|| sasl::read(properties)).transpose()?.map(Arc::new),
            login_backoff: logs_in.then(|| sasl::backoff(properties)).transpose()?.unwrap_or_default(),
            login_slip: properties.slip_in(sasl::LOGIN),
            report_throttle: None,
            read_only: None,
        })
    }

    /// Has a client call `report` once, with a broker that is throttling it, when its waits come to a few seconds.
    pub fn reporting_throttles(self, report: fn(&Address)) -> Self {
        Self { report_throttle: Some(report), ..self }
    }

    /// Has a client refuse every request that could change the cluster, with this sentence.
    pub fn read_only(self, reason: String) -> Self {
        Self { read_only: Some(reason), ..self }
    }

    /// Fails if no change may be asked for.
    pub fn ensure_writable(&self) -> Result<(), Error> {
        self.read_only.clone().map_or(Ok(()), |reason| Err(Error::ReadOnly(reason)))
    }

    /// How long the client waits.
    pub fn timeouts(&self) -> Timeouts {
        self.timeouts
    }

    /// The `compression.type` for what is written, if one is set.
    pub fn compression(&self) -> Option<Codec> {
        self.compression
    }

    /// Reads the key stores again. New connections use them, whichever clone of these settings they are made with.
    pub fn renew_tls(&self, properties: &Properties) -> Result<(), SettingsError> {
        self.tls.iter().try_for_each(|own| tls::read(properties).map(|new| own.replace(&new)))
    }
}

/// How long a client waits. The defaults suit a person at a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeouts {
    /// To resolve a name, connect, and learn the broker's versions.
    pub connect: Duration,
    /// For the response to one request, and for a login.
    pub request: Duration,
    /// For a partition to get a leader that answers, or a group a coordinator.
    pub retry: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { connect: Duration::from_secs(5), request: Duration::from_secs(15), retry: Duration::from_secs(5) }
    }
}

#[cfg(test)]
mod tests;
