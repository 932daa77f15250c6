//! TLS for connections to brokers.

mod chain;
mod constraints;
mod container;
pub(crate) mod https;
mod jks;
mod names;
mod pem;
mod pkcs12;
mod pss;
mod refusal;
pub(crate) mod store;
#[cfg(test)]
mod tests;
mod trust;
mod verifier;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kelpie_host::net::TcpStream;
use parking_lot::Mutex;
use rustls::client::ResolvesClientCert;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, CertificateError, ClientConfig, SignatureScheme, SupportedProtocolVersion};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

pub use self::names::attribute_text;
pub use self::refusal::explain_handshake;
pub use self::verifier::Verifier;
pub(crate) use self::verifier::{Checks, Roots};
use crate::Fault;

/// What the `ssl.*` settings name, loaded.
#[derive(Debug)]
pub struct TlsMaterial {
    /// This side's key and certificates.
    pub identity: Option<CertifiedKey>,
    /// Judges the other side's.
    pub verifier: Verifier,
    /// At least one.
    pub versions: Vec<&'static SupportedProtocolVersion>,
}

/// Whom a client trusts, and who it says that it is.
#[derive(Debug, Clone)]
pub(crate) struct Tls(Arc<Mutex<Loaded>>);

#[derive(Debug, Clone)]
struct Loaded {
    config: ClientConfig,
    identity: Option<Arc<CertifiedKey>>,
}

impl Tls {
    pub(crate) fn new(TlsMaterial { identity, verifier, versions }: TlsMaterial) -> Self {
        let config = client_config(verifier, &versions);
        Self(Arc::new(Mutex::new(Loaded { config, identity: identity.map(Arc::new) })))
    }

    /// Takes effect in every clone.
    pub(crate) fn replace(&self, new: &Self) {
        let loaded = new.0.lock().clone();
        *self.0.lock() = loaded;
    }

    pub(crate) fn handshake(&self) -> Handshake {
        let Loaded { mut config, identity } = self.0.lock().clone();
        let offer = Arc::new(Offer { identity, was_asked_for: AtomicBool::new(false) });
        config.client_auth_cert_resolver = offer.clone();
        Handshake { connector: Arc::new(config).into(), offer }
    }
}

fn client_config(verifier: Verifier, versions: &[&'static SupportedProtocolVersion]) -> ClientConfig {
    ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_protocol_versions(versions)
        .expect("the provider has suites for both versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// One connection's handshake.
pub(crate) struct Handshake {
    connector: TlsConnector,
    offer: Arc<Offer>,
}

impl Handshake {
    pub(crate) async fn run(&self, host: &str, stream: TcpStream) -> Result<TlsStream<TcpStream>, Fault> {
        let name = ServerName::try_from(host.to_owned()).map_err(|_| Fault::UnknownHost)?;
        let outcome = self.connector.connect(name, stream).await;
        outcome.map_err(|error| self.explain(Fault::of_io(&error, Fault::NoHandshake)))
    }

    /// Blames the client's certificate for a hang-up that follows the broker's request for it.
    ///
    /// In TLS 1.3 the refusal comes after the handshake seems complete, and a reset often overtakes its alert.
    pub(crate) fn explain(&self, fault: Fault) -> Fault {
        let hung_up = matches!(fault, Fault::NoHandshake | Fault::Closed(_) | Fault::TlsAlert(_));
        match self.offer.identity {
            _ if !hung_up || !self.offer.was_asked_for.load(Ordering::Relaxed) => fault,
            Some(_) => Fault::CertificateRefused,
            None => Fault::CertificateNeeded,
        }
    }
}

/// The client's certificate, if it has one.
#[derive(Debug)]
struct Offer {
    identity: Option<Arc<CertifiedKey>>,
    was_asked_for: AtomicBool,
}

impl ResolvesClientCert for Offer {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked_for.store(true, Ordering::Relaxed);
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}

impl From<&rustls::Error> for Fault {
    fn from(error: &rustls::Error) -> Self {
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
        match error {
            InvalidCertificate(CertificateError::UnknownIssuer) => Self::UnknownCa,
            InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }) => {
                Self::WrongName(presented.clone())
            }
            InvalidCertificate(CertificateError::Expired | CertificateError::NotValidYet) => Self::OutOfDate,
            InvalidCertificate(CertificateError::Other(refusal)) => Self::TlsFailed(refusal.to_string()),
            InvalidMessage(_) => Self::NoHandshake,
            AlertReceived(AlertDescription::CloseNotify) => Self::NoHandshake,
            AlertReceived(alert) => Self::TlsAlert(format!("{alert:?}")),
            other => Self::TlsFailed(other.to_string()),
        }
    }
}
