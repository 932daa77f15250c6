//! OAUTHBEARER (RFC 7628), and where its tokens come from.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kelpie_host::clock;
use kelpie_secret::Secret;
use serde_json::{Map, Value};

use super::token_endpoint::{Backoff, TokenEndpoint};
use crate::read_small_file;

const SEPARATOR: char = '\x01';

#[derive(Debug)]
pub(crate) struct OAuth {
    pub(crate) source: TokenSource,
    /// Sent beside the token (KIP-342). Some hosted services find the cluster by them.
    pub(crate) extensions: Vec<(String, Secret)>,
}

#[derive(Debug)]
pub(crate) enum TokenSource {
    Given(Secret),
    /// Read for every login, so that whatever keeps it fresh can.
    File(PathBuf),
    /// A JWT without a signature, which Kafka's default validator accepts.
    Unsecured {
        claims: Map<String, Value>,
        lifetime: Duration,
    },
    Endpoint(TokenEndpoint),
}

impl OAuth {
    /// The client's one message, or why there is no token for it.
    pub(super) async fn message(&self, backoff: Backoff) -> Result<String, String> {
        Ok(message(self.source.token(backoff).await?.expose(), &self.extensions))
    }
}

pub(super) fn message(token: &str, extensions: &[(String, Secret)]) -> String {
    let mut message = format!("n,,{SEPARATOR}auth=Bearer {token}{SEPARATOR}");
    for (name, value) in extensions {
        message += &format!("{name}={}{SEPARATOR}", value.expose());
    }
    message.push(SEPARATOR);
    message
}

impl TokenSource {
    async fn token(&self, backoff: Backoff) -> Result<Secret, String> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::File(path) => match read_small_file(path) {
                Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().into()),
                Err(error) => Err(format!("{} cannot be read ({})", path.display(), error.kind())),
            },
            Self::Unsecured { claims, lifetime } => {
                let now = clock::wall().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                Ok(unsecured_jwt(claims.clone(), now, *lifetime).as_str().into())
            }
            Self::Endpoint(endpoint) => endpoint.token(backoff).await,
        }
    }
}

fn unsecured_jwt(mut claims: Map<String, Value>, now: Duration, lifetime: Duration) -> String {
    claims.insert("iat".into(), now.as_secs_f64().into());
    claims.insert("exp".into(), now.saturating_add(lifetime).as_secs_f64().into());
    let encode = |json: &str| BASE64_URL_SAFE_NO_PAD.encode(json);
    format!("{}.{}.", encode(r#"{"alg":"none"}"#), encode(&Value::Object(claims).to_string()))
}
