//! Getting tokens from an identity provider, with OAuth's client credentials grant (KIP-768).

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::crypto::aws_lc_rs;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::Instant;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::Credentials;
use crate::secret::Secret;
use crate::tls::Roots;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

/// For a provider that does not say how long its tokens last.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(60);

pub(crate) struct TokenEndpoint {
    grant: Arc<Grant>,
    /// Locked while a token is fetched, so that connections which open together share one.
    latest: Mutex<Option<Token>>,
}

struct Grant {
    url: String,
    client: Credentials,
    scope: Option<String>,
    roots: Roots,
}

struct Token {
    text: Secret,
    asked_at: Instant,
    lifetime: Duration,
}

impl TokenEndpoint {
    pub(crate) fn new(url: &str, client: Credentials, scope: Option<&str>, roots: Roots) -> Self {
        let grant = Grant { url: url.to_owned(), client, scope: scope.map(String::from), roots };
        Self { grant: Arc::new(grant), latest: Mutex::default() }
    }

    /// A token with at least a fifth of its life left.
    pub(super) async fn token(&self) -> Result<Secret, String> {
        let mut latest = self.latest.lock().await;
        if let Some(token) = latest.as_ref().filter(|token| token.asked_at.elapsed() < token.lifetime / 5 * 4) {
            return Ok(token.text.clone());
        }
        let grant = Arc::clone(&self.grant);
        let outcome = spawn_blocking(move || grant.request()).await.unwrap_or_else(|_| Err("was not asked".into()));
        Ok(latest.insert(outcome.map_err(|why| format!("the token endpoint {why}"))?).text.clone())
    }
}

impl Grant {
    fn request(&self) -> Result<Token, String> {
        let asked_at = Instant::now();
        let Credentials { username, password } = &self.client;
        let basic = BASE64_STANDARD.encode(format!("{username}:{}", password.expose()));
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let mut response = (self.agent().post(&self.url))
            .header("Authorization", format!("Basic {basic}"))
            .header("Accept", "application/json")
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))
            .map_err(unanswered)?;
        let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec().map_err(unanswered)?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = body["access_token"].as_str().ok_or("answered without an access_token")?.into();
        Ok(Token {
            text,
            asked_at,
            lifetime: body["expires_in"].as_u64().map_or(ASSUMED_LIFETIME, Duration::from_secs),
        })
    }

    fn agent(&self) -> Agent {
        let roots: Vec<_> = self.roots.load().iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(aws_lc_rs::default_provider().into())
            .build();
        // The secret is for this address alone, so a redirect is not followed.
        Agent::config_builder().tls_config(tls).timeout_global(Some(TIMEOUT)).max_redirects(0).build().into()
    }
}

/// Quotes neither the URL nor the response, since both can hold secrets.
fn unanswered(error: ureq::Error) -> String {
    match error {
        ureq::Error::StatusCode(status @ (400 | 401 | 403)) => {
            format!("answered HTTP {status}; check the client id, the client secret and the scope")
        }
        ureq::Error::StatusCode(status) => format!("answered HTTP {status}"),
        ureq::Error::Timeout(_) => format!("did not answer within {TIMEOUT:?}"),
        ureq::Error::HostNotFound => "has a host name that does not resolve".into(),
        ureq::Error::Io(error) => format!("cannot be reached ({error})"),
        ureq::Error::Rustls(error) => format!("cannot be reached ({error})"),
        _ => "gave no usable answer; check its URL".into(),
    }
}

impl fmt::Debug for TokenEndpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TokenEndpoint").finish_non_exhaustive()
    }
}
