//! A listener's side of TLS.

mod clients;
mod mapping;
mod name;
mod signers;
mod stores;

use std::net::IpAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use kelpie_client::Properties;
use kelpie_client::mutual::TlsMaterial;
use kelpie_host::net::TcpStream;
use kelpie_settings::{Protocol, View};
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{ServerConfig, SupportedCipherSuite};
use tokio_rustls::TlsAcceptor;

use self::clients::Clients;
use self::mapping::Mapping;
use self::signers::Signers;
pub(crate) use self::stores::{Stores, pairs};
use crate::error::Flaw;
use crate::{EntryError, Stream};

const SUITES: &str = "ssl.cipher.suites";
/// The most encrypted bytes that wait for one socket, and so about the size of a write to it.
const SEND_BUFFER_BYTES: usize = 132 << 10;

pub(crate) struct Tls {
    rules: Rules,
    stores: Stores,
    loaded: ArcSwap<Loaded>,
    signers: Signers,
}

/// What stays the same while the node runs.
struct Rules {
    provider: Arc<CryptoProvider>,
    demand: Demand,
    /// `None` where SASL names the user.
    mapping: Option<Mapping>,
}

struct Loaded {
    config: Arc<ServerConfig>,
    /// The one that this node's own certificate names.
    user: Option<String>,
    /// Those in the trust store.
    cas: Vec<CertificateDer<'static>>,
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
        let (rules, stores) =
            (Rules { provider: Arc::new(provider(&view.list(SUITES))?), demand, mapping }, Stores::new(view));
        let loaded = ArcSwap::from_pointee(rules.load(&pairs(view).into_iter().collect())?);
        Ok(Self { rules, stores, loaded, signers: Signers::default() })
    }

    pub(crate) fn requires_certificate(&self) -> bool {
        self.rules.demand == Demand::Required
    }

    /// Whether the stores of another view would do. Between nodes, stores that they would refuse could never be taken back.
    pub(crate) fn check(&self, view: &View<'_>, is_for_nodes: bool) -> Result<(), Flaw> {
        let any_host = ("ssl.endpoint.identification.algorithm", "");
        let properties = pairs(view).into_iter().chain([any_host]).collect();
        let Loaded { user, .. } = self.rules.load(&properties)?;
        let TlsMaterial { identity: Some(identity), verifier, .. } = TlsMaterial::read(&properties)? else {
            return Ok(());
        };
        let (host, chain) = (ServerName::from(IpAddr::from([0; 4])), &identity.cert);
        let unusable = |flaw: &str| Err(Flaw::Unusable("the new certificate", flaw.into()));
        let asks_clients = self.rules.demand != Demand::None;
        match is_for_nodes {
            true if verifier.verify_server_cert(&chain[0], &chain[1..], &host, &[], UnixTime::now()).is_err() => {
                unusable("is not one that the trust store vouches for, so other nodes would refuse it")
            }
            true if asks_clients && verifier.verify_client(&chain[0], &chain[1..], UnixTime::now()).is_err() => {
                unusable("has a key usage that is not for clients, so other nodes would refuse it")
            }
            true if asks_clients && user != self.loaded.load().user => {
                unusable("names another user than the old one, whose rights this node would lose")
            }
            _ => Ok(()),
        }
    }

    /// Loads the stores again if they have changed, and says whether they had. Open connections go on as they are.
    pub(crate) fn renew(&self, view: &View<'_>) -> Result<bool, Flaw> {
        let Some(properties) = self.stores.if_changed(view) else { return Ok(false) };
        self.loaded.store(Arc::new(self.rules.load(&properties)?));
        Ok(true)
    }

    /// Gives the user too, if a certificate names one.
    pub(crate) async fn accept(&self, socket: TcpStream) -> Result<(Stream, Option<String>), EntryError> {
        let acceptor = TlsAcceptor::from(Arc::clone(&self.loaded.load().config));
        let mut stream = acceptor.accept(socket).await.map_err(EntryError::Handshake)?;
        let session = stream.get_mut().1;
        session.set_buffer_limit(Some(SEND_BUFFER_BYTES));
        let chain = session.peer_certificates().unwrap_or_default();
        if let Some(own) = chain.first() {
            self.signers.notice(own, &self.loaded.load().cas);
        }
        let user = self.rules.user_of(chain)?;
        Ok((Stream::Tls(Box::new(stream)), user))
    }
}

impl Rules {
    fn load(&self, properties: &Properties) -> Result<Loaded, Flaw> {
        let TlsMaterial { identity, verifier, versions } = TlsMaterial::read(properties)?;
        let identity = identity.ok_or(Flaw::Missing("TLS", "ssl.keystore.location, or ssl.keystore.key"))?;
        let cas = verifier.named_cas();
        let clients = match self.demand {
            Demand::None => WebPkiClientVerifier::no_client_auth(),
            demand => Arc::new(Clients::new(verifier, demand == Demand::Required)?),
        };
        let unusable = |_| Flaw::Unusable(SUITES, "has none for the versions in ssl.enabled.protocols".into());
        let builder = ServerConfig::builder_with_provider(Arc::clone(&self.provider)).with_protocol_versions(&versions);
        let builder = builder.map_err(unusable)?.with_client_cert_verifier(clients);
        let user = self.user_of(&identity.cert).ok().flatten();
        let config = Arc::new(builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity))));
        Ok(Loaded { config, user, cas })
    }

    fn user_of(&self, chain: &[CertificateDer<'_>]) -> Result<Option<String>, EntryError> {
        let Some((mapping, certificate)) = self.mapping.as_ref().zip(chain.first()) else { return Ok(None) };
        let subject = name::subject(certificate).unwrap_or_default();
        mapping.apply(&subject).map(Some).ok_or(EntryError::Unmapped(subject))
    }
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
