//! Getting tokens from an identity provider, with OAuth's client credentials grant (KIP-768).

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::Credentials;
use super::web::{self, Web};
use crate::secret::Secret;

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
    web: Web,
}

struct Token {
    text: Secret,
    asked_at: Instant,
    lifetime: Duration,
}

impl TokenEndpoint {
    pub(crate) fn new(url: &str, client: Credentials, scope: Option<&str>, web: Web) -> Self {
        let grant = Grant { url: url.to_owned(), client, scope: scope.map(String::from), web };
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
        let response = (self.web.agent().post(&self.url))
            .header("Authorization", format!("Basic {basic}"))
            .header("Accept", "application/json")
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope));
        if let Err(ureq::Error::StatusCode(status @ (400 | 401 | 403))) = response {
            return Err(format!("answered HTTP {status}; check the client id, the client secret and the scope"));
        }
        let body: Value = serde_json::from_slice(&web::body(response)?).unwrap_or_default();
        let text = body["access_token"].as_str().ok_or("answered without an access_token")?.into();
        Ok(Token {
            text,
            asked_at,
            lifetime: body["expires_in"].as_u64().map_or(ASSUMED_LIFETIME, Duration::from_secs),
        })
    }
}

impl fmt::Debug for TokenEndpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TokenEndpoint").finish_non_exhaustive()
    }
}
