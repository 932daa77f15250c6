//! A listener's side of TLS.

mod clients;
mod mapping;
mod name;
mod stores;

use std::sync::Arc;

use arc_swap::ArcSwap;
use kelpie_client::Properties;
use kelpie_client::mutual::TlsMaterial;
use kelpie_metadata::settings::{Protocol, View};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{ServerConfig, SupportedCipherSuite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use self::clients::Clients;
use self::mapping::Mapping;
pub(crate) use self::stores::{Stores, pairs};
use crate::error::Flaw;
use crate::{EntryError, Stream};

const SUITES: &str = "ssl.cipher.suites";
/// The most encrypted bytes that wait for one socket, and so about the size of a write to it.
const SEND_BUFFER_BYTES: usize = 132 << 10;

pub(crate) struct Tls {
    config: ArcSwap<ServerConfig>,
    stores: Stores,
    provider: Arc<CryptoProvider>,
    demand: Demand,
    /// `None` where SASL names the user.
    mapping: Option<Mapping>,
}

/// Whether a client is to show a certificate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Demand {
    None,
    Requested,
    Required,
}

impl Tls {
    pub(crate) fn new(view: &View<'_>, protocol: Protocol) -> Result<Self, Flaw> {
        const NAME: &str = "ssl.client.auth";
        let written: Option<String> = if protocol.logs_in() { view.own(NAME) } else { view.get(NAME) };
        let demand = match written.map(|it| it.to_ascii_lowercase()).as_deref() {
            None | Some("none") => Demand::None,
            Some("requested") => Demand::Requested,
            Some("required") => Demand::Required,
            Some(_) => return Err(Flaw::Invalid(NAME, "required, requested or none".into())),
        };
        let rules = view.get::<String>(mapping::SETTING).unwrap_or("DEFAULT".into());
        let mapping = (!protocol.logs_in()).then(|| Mapping::parse(&rules)).transpose()?;
        let (provider, stores) = (Arc::new(provider(&view.list(SUITES))?), Stores::new(view));
        let config = ArcSwap::from_pointee(configure(&provider, demand, &pairs(view).into_iter().collect())?);
        Ok(Self { config, stores, provider, demand, mapping })
    }

    pub(crate) fn requires_certificate(&self) -> bool {
        self.demand == Demand::Required
    }

    /// Whether the stores of another view would do.
    pub(crate) fn check(&self, view: &View<'_>) -> Result<(), Flaw> {
        configure(&self.provider, self.demand, &pairs(view).into_iter().collect()).map(drop)
    }

    /// Loads the stores again if they have changed, and says whether they had. Open connections go on as they are.
    pub(crate) fn renew(&self, view: &View<'_>) -> Result<bool, Flaw> {
        let Some(properties) = self.stores.if_changed(view) else { return Ok(false) };
        self.config.store(Arc::new(configure(&self.provider, self.demand, &properties)?));
        Ok(true)
    }

    /// Gives the user too, if a certificate names one.
    pub(crate) async fn accept(&self, socket: TcpStream) -> Result<(Stream, Option<String>), EntryError> {
        let mut stream =
            TlsAcceptor::from(self.config.load_full()).accept(socket).await.map_err(EntryError::Handshake)?;
        let session = stream.get_mut().1;
        session.set_buffer_limit(Some(SEND_BUFFER_BYTES));
        let user = self.mapping.as_ref().zip(session.peer_certificates().and_then(<[_]>::first));
        let user = user.map(|(mapping, certificate)| {
            let subject = name::subject(certificate).unwrap_or_default();
            mapping.apply(&subject).ok_or(EntryError::Unmapped(subject))
        });
        Ok((Stream::Tls(Box::new(stream)), user.transpose()?))
    }
}

fn configure(provider: &Arc<CryptoProvider>, demand: Demand, properties: &Properties) -> Result<ServerConfig, Flaw> {
    let TlsMaterial { identity, verifier, versions } = TlsMaterial::read(properties)?;
    let identity = identity.ok_or(Flaw::Missing("TLS", "ssl.keystore.location, or ssl.keystore.key"))?;
    let clients = match demand {
        Demand::None => WebPkiClientVerifier::no_client_auth(),
        _ => Arc::new(Clients::new(verifier, provider, demand == Demand::Required)?),
    };
    let builder = ServerConfig::builder_with_provider(Arc::clone(provider)).with_protocol_versions(&versions);
    let builder =
        builder.map_err(|_| Flaw::Unusable(SUITES, "has none for the versions in ssl.enabled.protocols".into()))?;
    Ok(builder.with_client_cert_verifier(clients).with_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

/// Suites that are named and that rustls lacks are the weak ones, and are left out.
fn provider(names: &[String]) -> Result<CryptoProvider, Flaw> {
    let mut provider = aws_lc_rs::default_provider();
    let standard_name = |suite: &SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
    let all: Vec<_> = provider.cipher_suites.iter().map(standard_name).collect();
    provider.cipher_suites.retain(|suite| names.is_empty() || names.contains(&standard_name(suite)));
    if provider.cipher_suites.is_empty() {
        return Err(Flaw::Invalid(SUITES, format!("a list with one of {}", all.join(", "))));
    }
    Ok(provider)
}
