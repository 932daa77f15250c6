//! Where the console listens, and the rule that nothing leaves the machine in the clear.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;

use axum::Router;
use axum::http::HeaderName;
use kelpie_secret::Secret;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use url::Url;

use super::access::Access;
use super::{connections, random_name};

/// A fixed port keeps links working from one run to the next.
const USUAL_PORT: u16 = 9080;
const MIN_TOKEN_BYTES: usize = 20;

/// Who can reach the console, and how. The default is this machine alone.
#[derive(Debug, Default)]
pub struct Exposure {
    /// `HOST:PORT`. Without it, the usual port on loopback, or any if that is taken.
    pub address: Option<String>,
    /// The certificate chain and its key.
    pub tls: Option<CertifiedKey>,
    /// Whether a proxy in front does the TLS.
    pub is_behind_proxy: bool,
    /// Where browsers find it, if that is not the address.
    pub url: Option<String>,
    /// The header in which the proxy names the user.
    pub user_header: Option<String>,
    /// Without it, each run has a new one.
    pub token: Option<Secret>,
}

/// Why the console cannot start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error("cannot listen on {0}: {1}")]
    Bind(String, io::Error),
    #[error(
        "{0} is not loopback, so the token and the records would cross the network in the clear; add --tls-cert and \
         --tls-key, or --behind-proxy if a proxy does the TLS"
    )]
    InTheClear(String),
    #[error("--url is an address with no path, such as https://kafka.example.com")]
    Url,
    #[error("--user-header is the name of a header, such as X-Forwarded-User")]
    UserHeader,
    #[error(
        "a token is at least {MIN_TOKEN_BYTES} letters, digits, hyphens and underscores; openssl rand -hex 24 makes one"
    )]
    Token,
    #[error("cannot start the console's threads: {0}")]
    Threads(io::Error),
}

/// A port that is bound, and not yet served.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    tls: Option<Arc<ServerConfig>>,
    access: Arc<Access>,
}

impl Listener {
    /// Checks all of it before it binds.
    pub fn bind(exposure: Exposure) -> Result<Self, Error> {
        let Exposure { address, tls, is_behind_proxy, url, user_header, token } = exposure;
        let tls = tls.map(tls_config);
        let url = url.map(|url| read_url(&url).ok_or(Error::Url)).transpose()?;
        let user_header = user_header.map(|name| HeaderName::try_from(name).or(Err(Error::UserHeader))).transpose()?;
        let token = Some(token.unwrap_or_else(|| random_name().into())).filter(is_token).ok_or(Error::Token)?;
        let failure = |error| Error::Bind(address.as_deref().unwrap_or("loopback").to_owned(), error);
        let candidates: Vec<SocketAddr> = match &address {
            Some(address) => address.to_socket_addrs().map_err(failure)?.collect(),
            None => [USUAL_PORT, 0].map(|port| (Ipv4Addr::LOCALHOST, port).into()).into(),
        };
        let exposed = candidates.iter().find(|it| !it.ip().to_canonical().is_loopback());
        if let Some(exposed) = exposed.filter(|_| tls.is_none() && !is_behind_proxy) {
            return Err(Error::InTheClear(exposed.to_string()));
        }
        let socket = TcpListener::bind(&candidates[..]).map_err(failure)?;
        let bound = socket.local_addr().map_err(failure)?;
        let url = url.or_else(|| own_url(address.as_deref(), bound, tls.is_some())).ok_or(Error::Url)?;
        Ok(Self { socket, tls, access: Arc::new(Access::new(token, url, bound.port(), user_header)) })
    }

    pub(crate) fn access(&self) -> Arc<Access> {
        Arc::clone(&self.access)
    }

    /// Serves on the current runtime, for as long as that runs.
    pub(crate) fn serve(self, router: Router) -> Result<(), Error> {
        let socket = self.socket.set_nonblocking(true).and_then(|()| self.socket.try_into()).map_err(Error::Threads)?;
        tokio::spawn(connections::accept(socket, self.tls.map(Into::into), self.access, router));
        Ok(())
    }
}

fn tls_config(identity: CertifiedKey) -> Arc<ServerConfig> {
    ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the provider has suites for both versions")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        .into()
}

fn read_url(text: &str) -> Option<Url> {
    let is_bare = |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/";
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url))
}

/// It keeps the name that was asked for, since a certificate is for a name.
fn own_url(asked: Option<&str>, bound: SocketAddr, has_tls: bool) -> Option<Url> {
    let host = match asked.and_then(|address| address.rsplit_once(':')) {
        _ if bound.ip().is_unspecified() => "localhost",
        Some((host, _)) => host,
        None => "127.0.0.1",
    };
    read_url(&format!("{}://{host}:{}", if has_tls { "https" } else { "http" }, bound.port()))
}

fn is_token(token: &Secret) -> bool {
    let text = token.expose();
    text.len() >= MIN_TOKEN_BYTES && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_does_not_leave_loopback_in_the_clear() {
        for address in ["0.0.0.0:0", "[::]:0"] {
            let outcome = Listener::bind(Exposure { address: Some(address.into()), ..Exposure::default() });
            assert!(matches!(outcome, Err(Error::InTheClear(_))), "{address}");
        }
    }

    #[test]
    fn two_consoles_start_without_an_address() {
        let listeners = [(); 2].map(|()| Listener::bind(Exposure::default()).unwrap());
        assert!(listeners.iter().all(|it| it.access.link().starts_with("http://127.0.0.1:")));
    }

    #[test]
    fn a_url_is_an_origin_and_no_more() {
        assert!(read_url("https://Kafka.example.com:443/").is_some());
        for url in ["kafka.example.com", "https://example.com/kafka", "https://a:b@example.com", "ftp://example.com"] {
            assert_eq!(read_url(url), None, "{url}");
        }
    }
}
