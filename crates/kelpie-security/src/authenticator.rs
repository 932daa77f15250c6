//! A connection's SASL authentication: both handshakes (KIP-43, KIP-152), and re-authentication (KIP-368).
//! It does no IO of its own.

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::frame::{self, RequestFrame, RequestHeader};
use kelpie_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use kelpie_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{Bytes, ErrorCode, Writer};
use tokio::time::{Instant, sleep};

use crate::authorizer::StandardAuthorizer;
use crate::connection_quotas::ConnectionPermit;
use crate::sasl::{Exchange, Failure, Progress, Proven, Realm, Sasl};
use crate::{Authorizer, EntryError, Identity};

/// How the connections of one listener authenticate.
pub(crate) struct AuthenticationConfig {
    /// `None` if the listener has no SASL.
    pub(crate) sasl: Option<Sasl>,
    pub(crate) authorizer: Arc<StandardAuthorizer>,
    /// `connections.max.authentication.ms`
    pub(crate) timeout: Duration,
    /// `connection.failed.authentication.delay.ms`
    pub(crate) failure_delay: Duration,
}

/// Authenticates the client of one connection, and knows how far that has got.
pub struct Authenticator {
    config: Arc<AuthenticationConfig>,
    authorizer: Authorizer,
    stage: Stage,
    /// The mechanism of the first login, which any later one must use too.
    mechanism: Option<&'static str>,
    _permit: ConnectionPermit,
}

enum Stage {
    /// The client may ask for the versions, and must choose a mechanism.
    Greeting {
        deadline: Instant,
    },
    /// After handshake v0 the tokens are bare: each is a frame, with no header.
    Proving {
        deadline: Instant,
        exchange: Box<Exchange>,
        is_bare: bool,
    },
    Done {
        lapses_at: Option<Instant>,
    },
}

/// The end of a connection.
#[derive(Debug)]
struct Rejection {
    /// What to send first. It may be empty.
    farewell: Vec<u8>,
    /// For the operator.
    cause: EntryError,
}

impl<E: Into<EntryError>> From<E> for Rejection {
    fn from(cause: E) -> Self {
        Self { farewell: Vec::new(), cause: cause.into() }
    }
}

impl Authenticator {
    pub(crate) fn new(
        config: Arc<AuthenticationConfig>,
        permit: ConnectionPermit,
        identity: Identity,
        deadline: Instant,
    ) -> Self {
        let stage = if config.sasl.is_some() { Stage::Greeting { deadline } } else { Stage::Done { lapses_at: None } };
        Self { authorizer: config.authorizer.authorizer_for(identity), config, stage, mechanism: None, _permit: permit }
    }

    /// What the requests are held to that this does not take.
    pub fn authorizer(&self) -> &Authorizer {
        &self.authorizer
    }

    /// While a login is under way: when it must be complete, and the size of the largest frame to read.
    #[inline]
    pub fn limits(&self) -> Option<(Instant, usize)> {
        match self.stage {
            Stage::Greeting { deadline } | Stage::Proving { deadline, .. } => {
                Some((deadline, self.config.sasl.as_ref()?.max_frame_bytes))
            }
            Stage::Done { .. } => None,
        }
    }

    /// Whether a frame must go to [`Self::answer`] and nowhere else.
    #[inline]
    pub fn takes(&self, frame: &[u8]) -> bool {
        let is_for = |api| frame::is_for(api, frame);
        match self.stage {
            Stage::Greeting { .. } => !is_for(ApiKey::ApiVersions),
            Stage::Proving { .. } => true,
            Stage::Done { lapses_at } => {
                is_for(ApiKey::SaslHandshake)
                    || is_for(ApiKey::SaslAuthenticate)
                    || lapses_at.is_some_and(|time| Instant::now() >= time)
            }
        }
    }

    /// Takes a frame without its size, and has `send` send one with it. After an error the connection must be closed.
    pub async fn answer<E: From<EntryError>, Sent: Future<Output = Result<(), E>>>(
        &mut self,
        frame: Bytes,
        realm: Realm<'_>,
        send: impl FnOnce(Vec<u8>) -> Sent,
    ) -> Result<(), E> {
        match self.advance(frame, realm).await {
            Ok(answer) => send(answer).await,
            Err(Rejection { farewell, cause }) => {
                sleep(self.config.failure_delay).await;
                // A client that has not waited for its refusal has failed to log in all the same.
                let _ = send(farewell).await;
                Err(cause.into())
            }
        }
    }

    async fn advance(&mut self, frame: Bytes, realm: Realm<'_>) -> Result<Vec<u8>, Rejection> {
        if let Stage::Proving { is_bare: true, .. } = self.stage {
            let token = self.prove(&frame, realm).await.map_err(|(_, cause)| cause)?.auth_bytes;
            return Ok([&(token.len() as u32).to_be_bytes(), &token[..]].concat());
        }
        let mut request = RequestFrame::parse(&frame)?;
        let (header, api) = (&request.header.clone(), request.header.api_key);
        let (is_handshake, is_token) = (api == ApiKey::SaslHandshake as i16, api == ApiKey::SaslAuthenticate as i16);
        match self.stage {
            Stage::Greeting { deadline } if is_handshake => self.choose(&request.decode()?, header, deadline),
            Stage::Done { lapses_at: Some(_) } if is_handshake && header.version > 0 => {
                self.choose(&request.decode()?, header, Instant::now() + self.config.timeout)
            }
            Stage::Proving { .. } if is_token => {
                match self.prove(&request.decode::<SaslAuthenticateRequest>()?.auth_bytes, realm).await {
                    Ok(response) => Ok(encode::<SaslAuthenticateRequest>(&response, header)),
                    Err((told, cause)) => Err(Rejection {
                        farewell: refusal(ErrorCode::SASL_AUTHENTICATION_FAILED, &told, header),
                        cause,
                    }),
                }
            }
            Stage::Done { .. } if is_handshake => {
                request.decode::<SaslHandshakeRequest>()?;
                let response = SaslHandshakeResponse { error_code: ErrorCode::ILLEGAL_SASL_STATE, mechanisms: vec![] };
                Ok(encode::<SaslHandshakeRequest>(&response, header))
            }
            Stage::Done { .. } if is_token => {
                request.decode::<SaslAuthenticateRequest>()?;
                Ok(refusal(ErrorCode::ILLEGAL_SASL_STATE, "No login is under way on this connection.", header))
            }
            Stage::Done { .. } => Err(EntryError::Lapsed.into()),
            Stage::Greeting { .. } | Stage::Proving { .. } => Err(EntryError::Premature(api).into()),
        }
    }

    fn choose(
        &mut self,
        SaslHandshakeRequest { mechanism }: &SaslHandshakeRequest,
        header: &RequestHeader,
        deadline: Instant,
    ) -> Result<Vec<u8>, Rejection> {
        let offered = self.config.sasl.iter().flat_map(|sasl| &sasl.mechanisms);
        let mechanisms = offered.clone().map(|offered| offered.name.into()).collect();
        let answer =
            |error_code| encode::<SaslHandshakeRequest>(&SaslHandshakeResponse { error_code, mechanisms }, header);
        let Some(chosen) = offered.clone().find(|offered| offered.name == &**mechanism) else {
            let cause = EntryError::UnknownMechanism(mechanism.chars().take(32).collect());
            return Err(Rejection { farewell: answer(ErrorCode::UNSUPPORTED_SASL_MECHANISM), cause });
        };
        self.stage = Stage::Proving { deadline, exchange: Box::new(chosen.begin()), is_bare: header.version == 0 };
        Ok(answer(ErrorCode::NONE))
    }

    /// An error has what the client is told, and what the operator is.
    async fn prove(
        &mut self,
        token: &[u8],
        realm: Realm<'_>,
    ) -> Result<SaslAuthenticateResponse, (String, EntryError)> {
        let Stage::Proving { exchange, .. } = &mut self.stage else { unreachable!("both callers have looked") };
        let mechanism = exchange.mechanism();
        let fail = |Failure { told, cause }| (told, EntryError::Failed { mechanism, cause });
        let mut response = SaslAuthenticateResponse::default();
        match exchange.step(token, realm).await.map_err(fail)? {
            Progress::Challenge(challenge) => response.auth_bytes = challenge.into(),
            Progress::Proven(Proven { user, reply, lifetime }) => {
                let identity = Identity::user(&user, self.authorizer.identity().address);
                let earlier = self.mechanism.replace(mechanism);
                if earlier.is_some_and(|earlier| earlier != mechanism || identity != *self.authorizer.identity()) {
                    return Err(fail(Failure::open(
                        "A second login must keep the user and the mechanism of the first",
                    )));
                }
                response.auth_bytes = reply.into();
                response.session_lifetime_ms =
                    lifetime.map_or(0, |lifetime| lifetime.as_millis().clamp(1, i64::MAX as u128) as i64);
                self.stage = Stage::Done { lapses_at: lifetime.and_then(|it| Instant::now().checked_add(it)) };
                self.authorizer = self.config.authorizer.authorizer_for(identity);
            }
        }
        Ok(response)
    }
}

fn refusal(error_code: ErrorCode, message: &str, header: &RequestHeader) -> Vec<u8> {
    let response = SaslAuthenticateResponse { error_code, error_message: Some(message.into()), ..Default::default() };
    encode::<SaslAuthenticateRequest>(&response, header)
}

fn encode<R: Request>(response: &R::Response, header: &RequestHeader) -> Vec<u8> {
    frame::encode_response::<R>(Writer::default(), response, header.version, header.correlation_id).bytes
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use kelpie_host::net::{TcpListener, TcpStream};
    use kelpie_metadata::Image;
    use kelpie_settings::Settings;

    use super::*;
    use crate::Security;

    #[tokio::test]
    async fn a_failed_login_is_reported_even_if_its_refusal_cannot_be_sent() {
        let pairs = [
            ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
            ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
            ("connection.failed.authentication.delay.ms", "0"),
        ];
        let (settings, _) = Settings::new(pairs.map(|(name, value)| (name.into(), value.into()))).unwrap();
        let acceptor = Security::new(&Arc::new(settings)).unwrap().acceptor("SASL_PLAINTEXT");
        let socket = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let _client = TcpStream::connect(socket.local_addr().unwrap()).await.unwrap();
        let (_stream, mut authenticator) = acceptor.accept(&socket).await.open().await.unwrap();

        let request = frame::encode_request(&SaslHandshakeRequest { mechanism: "GSSAPI".into() }, 1, 0, "");
        let (request, image) = (Bytes::from(request).slice(frame::SIZE_BYTES..), Image::default());
        let gone = |_| async { Err(EntryError::Socket(ErrorKind::BrokenPipe.into())) };
        let outcome = authenticator.answer(request, Realm { image: &image, cluster_id: "test" }, gone).await;
        assert!(matches!(outcome, Err(EntryError::UnknownMechanism(_))), "{outcome:?}");
    }
}
