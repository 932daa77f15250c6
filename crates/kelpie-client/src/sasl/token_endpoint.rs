//! Getting tokens from an identity provider, with OAuth's client credentials grant (KIP-768).

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelpie_host::threads::spawn_blocking;
use kelpie_secret::Secret;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Credentials;
use super::web::{self, Web};

/// For a provider that does not say how long its tokens last.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(60);
/// A token with less life left might run out on its way to the broker.
const LAST_MOMENTS: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// How a provider that fails for the moment is asked again. The defaults are Java's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Backoff {
    /// `sasl.login.retry.backoff.ms`. Each pause is twice the one before.
    pub(crate) first_pause: Duration,
    /// `sasl.login.retry.backoff.max.ms`, which bounds all the tries together.
    pub(crate) total: Duration,
}

impl Backoff {
    pub(crate) const NONE: Self = Self { first_pause: Duration::ZERO, total: Duration::ZERO };
}

impl Default for Backoff {
    fn default() -> Self {
        Self { first_pause: Duration::from_millis(100), total: Duration::from_secs(10) }
    }
}

pub(crate) struct TokenEndpoint {
    grant: Arc<Grant>,
    /// Locked while a token is fetched, so that connections which open together share the outcome.
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    token: Option<Token>,
    /// When the provider was last given up on, and why.
    failure: Option<(Instant, String)>,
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

impl Token {
    fn life_left(&self) -> Duration {
        self.lifetime.saturating_sub(self.asked_at.elapsed())
    }
}

/// Why there is no token, in words that continue a sentence about the provider.
enum Failure {
    Passing(String),
    Lasting(String),
}

impl TokenEndpoint {
    pub(crate) fn new(url: &str, client: Credentials, scope: Option<&str>, web: Web) -> Self {
        let grant = Grant { url: url.to_owned(), client, scope: scope.map(String::from), web };
        Self { grant: Arc::new(grant), latest: Mutex::default() }
    }

    /// A token with at least a fifth of its life left, or while the provider fails, the last one for as long as it lasts.
    pub(super) async fn token(&self, backoff: Backoff) -> Result<Secret, String> {
        let wanted_at = Instant::now();
        let latest = &mut *self.latest.lock().await;
        if let Some(token) = latest.token.as_ref().filter(|token| token.life_left() > token.lifetime / 5) {
            return Ok(token.text.clone());
        }
        let spare = |latest: &Latest| {
            latest.token.as_ref().filter(|token| token.life_left() > LAST_MOMENTS).map(|token| token.text.clone())
        };
        let why = match &latest.failure {
            Some((failed_at, why)) if *failed_at > wanted_at => why.clone(),
            _ => match self.fetch(if spare(latest).is_some() { Backoff::NONE } else { backoff }).await {
                Ok(token) => return Ok(latest.token.insert(token).text.clone()),
                Err(why) => latest.failure.insert((Instant::now(), why)).1.clone(),
            },
        };
        spare(latest).ok_or_else(|| format!("the token endpoint {why}"))
    }

    /// A new token, for a caller that has no runtime and asks seldom. It blocks.
    pub(crate) fn token_now(&self) -> Result<(Secret, Duration), String> {
        match self.grant.request() {
            Ok(token) => Ok((token.text, token.lifetime)),
            Err(Failure::Passing(why) | Failure::Lasting(why)) => Err(why),
        }
    }

    async fn fetch(&self, backoff: Backoff) -> Result<Token, String> {
        let start = Instant::now();
        let time_left = || backoff.total.saturating_sub(start.elapsed());
        let request = || {
            let grant = Arc::clone(&self.grant);
            let not_asked = |_| Failure::Lasting("was not asked".into());
            async move { spawn_blocking(move || grant.request()).await.map_err(not_asked)? }
        };
        let delays = ExponentialBuilder::new()
            .with_min_delay(backoff.first_pause.max(SHORTEST_PAUSE))
            .without_max_delay()
            .without_max_times();
        request
            .retry(delays)
            .when(|failure| matches!(failure, Failure::Passing(_)) && !time_left().is_zero())
            .adjust(|_, delay| delay.map(|delay| delay.min(time_left())))
            .await
            .map_err(|(Failure::Passing(why) | Failure::Lasting(why))| why)
    }
}

impl Grant {
    fn request(&self) -> Result<Token, Failure> {
        let asked_at = Instant::now();
        let Credentials { username, password } = &self.client;
        let basic = BASE64_STANDARD.encode(format!("{username}:{}", password.expose()));
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let response = (self.web.agent().post(&self.url))
            .header("Authorization", format!("Basic {basic}"))
            .header("Accept", "application/json")
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope));
        let is_success = response.as_ref().is_ok_and(|response| response.status().is_success());
        let body = web::body(response)?;
        if is_success && body.is_empty() {
            return Err(Failure::Passing("answered with nothing".into()));
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = body["access_token"].as_str().ok_or(Failure::Lasting("answered without an access_token".into()))?;
        let lifetime = body["expires_in"].as_u64().map_or(ASSUMED_LIFETIME, Duration::from_secs);
        Ok(Token { text: text.into(), asked_at, lifetime })
    }
}

impl From<ureq::Error> for Failure {
    /// The statuses that last are those that Java's client does not retry.
    fn from(error: ureq::Error) -> Self {
        let why = web::explain(&error);
        match error {
            ureq::Error::StatusCode(400 | 401 | 403) => {
                Self::Lasting(format!("{why}; check the client id, the client secret and the scope"))
            }
            ureq::Error::StatusCode(402 | 404..=407 | 409..=415 | 501 | 505) => Self::Lasting(why),
            // This is how a certificate that is not trusted arrives.
            ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => Self::Lasting(why),
            ureq::Error::StatusCode(_)
            | ureq::Error::Io(_)
            | ureq::Error::Timeout(_)
            | ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed => Self::Passing(why),
            _ => Self::Lasting(why),
        }
    }
}

impl fmt::Debug for TokenEndpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TokenEndpoint").finish_non_exhaustive()
    }
}
