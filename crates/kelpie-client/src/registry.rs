//! Asking a schema registry, over HTTP or HTTPS. Errors quote neither URL nor response, since both can hold secrets.

#![cfg_attr(not(test), expect(clippy::disallowed_methods, reason = "only the commands ask a registry"))]

use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use backon::{BlockingRetryable, ExponentialBuilder};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelpie_secret::Secret;
use parking_lot::Mutex;
use ureq::{Agent, Error};

use crate::sasl::token_endpoint::TokenEndpoint;
use crate::sasl::web;
use crate::tls::{TlsMaterial, https};

/// Confluent's own limit for a schema is 1 MB.
const MAX_RESPONSE_BYTES: u64 = 16 << 20;
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(3);

/// A registry that speaks Confluent's API. Its calls block.
pub struct SchemaRegistry {
    /// Without logins, and without a slash at the end. Any of them will do.
    urls: Vec<String>,
    login: Login,
    headers: Vec<(&'static str, String)>,
    agent: Agent,
}

pub(crate) enum Login {
    None,
    /// `USER:PASSWORD`.
    Basic(Secret),
    Token(Secret),
    /// With the last token, and when it is to be renewed.
    OAuth(TokenEndpoint, Mutex<Option<(Secret, Instant)>>),
}

impl SchemaRegistry {
    pub(crate) fn new(urls: Vec<String>, login: Login, headers: Vec<(&'static str, String)>, tls: TlsMaterial) -> Self {
        // The login is for these addresses alone, so a redirect is not followed.
        let config = Agent::config_builder().timeout_global(Some(web::TIMEOUT)).max_redirects(0).build();
        Self { urls, login, headers, agent: https::agent_with(config, tls) }
    }

    /// Whether both are reached at one address, and so are one registry.
    pub fn is_same(&self, other: &Self) -> bool {
        self.urls.iter().any(|url| other.urls.contains(url))
    }

    /// The document at a path, or `None` if there is none. An error continues a sentence about the registry.
    pub fn get(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        let authorization = self.login.authorization()?;
        let ask_any = || {
            let mut outcomes = self.urls.iter().map(|url| self.ask(&format!("{url}{path}"), authorization.as_deref()));
            let first = outcomes.next().unwrap_or(Err(Error::HostNotFound));
            first.or_else(|error| outcomes.find(Result::is_ok).unwrap_or(Err(error)))
        };
        match ask_any.retry(RETRIES).sleep(thread::sleep).when(may_pass).call() {
            Ok(body) => Ok(Some(body)),
            Err(Error::StatusCode(404)) => Ok(None),
            Err(Error::StatusCode(401)) if authorization.is_none() => {
                Err("answered HTTP 401; set basic.auth.user.info=USER:PASSWORD, or bearer.auth.token".into())
            }
            Err(Error::StatusCode(status @ (401 | 403))) => {
                Err(format!("answered HTTP {status}, so it refuses this login"))
            }
            Err(error) => Err(web::explain(&error)),
        }
    }

    fn ask(&self, url: &str, authorization: Option<&str>) -> Result<Vec<u8>, Error> {
        let accept = ("Accept", "application/vnd.schemaregistry.v1+json, application/json");
        let own = self.headers.iter().map(|(name, value)| (*name, value.as_str()));
        let headers = own.chain([accept]).chain(authorization.map(|value| ("Authorization", value)));
        let mut response =
            headers.fold(self.agent.get(url), |request, (name, value)| request.header(name, value)).call()?;
        if !response.status().is_success() {
            return Err(Error::StatusCode(response.status().as_u16()));
        }
        response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()
    }
}

impl Login {
    fn authorization(&self) -> Result<Option<String>, String> {
        Ok(Some(match self {
            Self::None => return Ok(None),
            Self::Basic(user_info) => format!("Basic {}", BASE64_STANDARD.encode(user_info.expose())),
            Self::Token(token) => format!("Bearer {}", token.expose()),
            Self::OAuth(endpoint, last) => {
                let last = &mut *last.lock();
                let (token, _) = match last {
                    Some(fresh) if Instant::now() < fresh.1 => fresh,
                    stale => {
                        let failure = |why| format!("needs a token, and the token endpoint {why}");
                        let (token, lifetime) = endpoint.token_now().map_err(failure)?;
                        stale.insert((token, Instant::now().checked_add(lifetime / 2).unwrap_or_else(Instant::now)))
                    }
                };
                format!("Bearer {}", token.expose())
            }
        }))
    }
}

/// A request that has timed out is not repeated, since it has had its time.
fn may_pass(error: &Error) -> bool {
    match error {
        Error::StatusCode(status) => matches!(status, 408 | 429 | 500..),
        // This is how a certificate that is not trusted arrives.
        Error::Io(error) => error.kind() != io::ErrorKind::InvalidData,
        _ => false,
    }
}

impl fmt::Debug for SchemaRegistry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SchemaRegistry").field("urls", &self.urls).finish_non_exhaustive()
    }
}
