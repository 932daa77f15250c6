//! Logging in.

pub(crate) mod iam;
pub(crate) mod oauth;
pub(crate) mod scram;
pub(crate) mod token_endpoint;
pub(crate) mod web;

use std::time::Duration;

use kelpie_secret::Secret;
use kelpie_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use kelpie_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
use kelpie_wire::{Bytes, ErrorCode};

use self::iam::{Iam, Signed};
use self::oauth::OAuth;
use self::scram::Scram;
use self::token_endpoint::Backoff;
use crate::Fault;
use crate::call::{AnyCall, Call};
use crate::connection::Connection;

/// A mechanism, and what it needs.
#[derive(Debug)]
pub(crate) enum Sasl {
    Plain(Credentials),
    Scram(Scram),
    OAuthBearer(OAuth),
    Iam(Box<Iam>),
}

#[derive(Debug)]
pub(crate) struct Credentials {
    pub(crate) username: String,
    pub(crate) password: Secret,
}

/// All that one login needs.
pub(crate) enum Login<'a> {
    Plain(&'a Credentials),
    Scram(&'a Scram),
    /// The message that holds the token.
    OAuthBearer(String),
    Iam(Signed),
}

impl Sasl {
    /// Gets a token if one is needed, which may take longer than a broker would wait for a login.
    pub(crate) async fn prepare(&self, host: &str, backoff: Backoff) -> Result<Login<'_>, Fault> {
        Ok(match self {
            Self::Plain(credentials) => Login::Plain(credentials),
            Self::Scram(scram) => Login::Scram(scram),
            Self::OAuthBearer(oauth) => Login::OAuthBearer(oauth.message(backoff).await.map_err(Fault::NoToken)?),
            Self::Iam(iam) => Login::Iam(Box::pin(iam.sign(host)).await.map_err(Fault::NoSignature)?),
        })
    }
}

impl Login<'_> {
    fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain(_) => "PLAIN",
            Self::Scram(scram) => scram.hash.mechanism(),
            Self::OAuthBearer(_) => "OAUTHBEARER",
            Self::Iam(signed) => signed.form.mechanism(),
        }
    }

    /// Logs in, and gives the time after which the broker will take no more requests (KIP-368).
    pub(crate) async fn log_in(self, connection: &mut Connection) -> Result<Option<Duration>, Fault> {
        let handshake = handshake(connection, self.mechanism()).await?;
        match handshake.error_code {
            ErrorCode::NONE => {}
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => {
                return Err(Fault::MechanismDisabled { wanted: self.mechanism(), enabled: enabled(&handshake) });
            }
            _ => return Err(Fault::SaslUnexpected),
        }
        let last = match self {
            Self::Plain(Credentials { username, password }) => {
                step(connection, format!("\0{username}\0{}", password.expose()), Fault::WrongPassword).await?
            }
            Self::Scram(scram) => {
                let nonce = scram::nonce();
                let challenge = step(connection, scram.first_message(&nonce), Fault::WrongPassword).await?;
                let (proof, expected) = scram.answer(&nonce, &challenge.token).ok_or(Fault::Impostor)?;
                let last = step(connection, proof, Fault::WrongPassword).await?;
                expected.is_met_by(&last.token).then_some(last).ok_or(Fault::Impostor)?
            }
            Self::OAuthBearer(message) => {
                let last = step(connection, message, Fault::TokenRefused).await?;
                // Anything but silence describes an error (RFC 7628).
                last.token.is_empty().then_some(last).ok_or(Fault::TokenRefused)?
            }
            Self::Iam(Signed { form, message, refusal }) => {
                let last = step(connection, message, refusal.clone()).await?;
                form.is_accepted_by(&last.token).then_some(last).ok_or(refusal)?
            }
        };
        Ok(last.lifetime)
    }
}

/// The mechanisms that a listener offers, if it wants a login. The question spends the connection.
pub(crate) async fn offered(mut connection: Connection) -> Option<Vec<String>> {
    let handshake = handshake(&mut connection, "").await.ok()?;
    (handshake.error_code == ErrorCode::UNSUPPORTED_SASL_MECHANISM).then(|| enabled(&handshake))
}

async fn handshake(connection: &mut Connection, mechanism: &str) -> Result<SaslHandshakeResponse, Fault> {
    let request = SaslHandshakeRequest { mechanism: mechanism.into() };
    let mut call = Call::new(&request, 1..);
    let version = connection.version(call.api()).map_err(|_| Fault::SaslUnexpected)?;
    connection.exchange(&mut call, version).await?;
    Ok(call.into_response())
}

fn enabled(handshake: &SaslHandshakeResponse) -> Vec<String> {
    let mut mechanisms: Vec<_> = handshake.mechanisms.iter().map(ToString::to_string).collect();
    mechanisms.sort();
    mechanisms
}

struct Reply {
    token: Bytes,
    lifetime: Option<Duration>,
}

/// The broker's own words for a refusal are dropped, since a plug-in of its own might repeat the secret in them.
async fn step(connection: &mut Connection, token: String, refusal: Fault) -> Result<Reply, Fault> {
    let request = SaslAuthenticateRequest { auth_bytes: token.into() };
    let mut call = Call::new(&request, ..);
    let version = connection.version(call.api())?;
    connection.exchange(&mut call, version).await?;
    let response = call.into_response();
    response.error_code.into_result().map_err(|_| refusal)?;
    let lifetime = u64::try_from(response.session_lifetime_ms).ok().filter(|&ms| ms > 0).map(Duration::from_millis);
    Ok(Reply { token: response.auth_bytes, lifetime })
}
