//! Accepts the connections of one listener: the connection limits first, then the TLS handshake, then authentication.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::net::{Accepted, TcpListener};
use kelpie_settings::{Listener, SecuritySettings, View};
use tokio::time::{Instant, sleep, timeout_at};

use crate::authenticator::AuthenticationConfig;
use crate::authorizer::StandardAuthorizer;
use crate::connection_quotas::{ConnectionPermit, ConnectionQuotas};
use crate::error::Flaw;
use crate::sasl::Sasl;
use crate::tally::Tally;
use crate::tls::Tls;
use crate::{Authenticator, EntryError, Identity, Stream};

/// Accepting fails when the process is out of file descriptors, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// What all the acceptors of a node share.
pub(crate) struct Common {
    pub(crate) settings: SecuritySettings,
    pub(crate) authorizer: Arc<StandardAuthorizer>,
    pub(crate) turned_away: Tally,
}

/// Accepts the connections of one listener.
pub struct Acceptor {
    pub(crate) listener: String,
    pub(crate) common: Arc<Common>,
    pub(crate) tls: Option<Tls>,
    authentication: Arc<AuthenticationConfig>,
    /// With this listener's number among them.
    connection_quotas: (Arc<ConnectionQuotas>, usize),
}

/// A connection that is within the limits, and has yet to say anything. It may be moved to another runtime.
pub struct PendingConnection {
    /// Where it comes from.
    pub peer: SocketAddr,
    socket: Accepted,
    permit: ConnectionPermit,
    /// What its address's rate asks for. It is spent in the connection's own task, where it holds up no other.
    delay: Duration,
    acceptor: Arc<Acceptor>,
}

impl Acceptor {
    pub(crate) fn new(
        Listener { name, protocol, .. }: &Listener,
        view: &View<'_>,
        is_for_controllers: bool,
        common: &Arc<Common>,
        connection_quotas: (Arc<ConnectionQuotas>, usize),
    ) -> Result<Self, Flaw> {
        Ok(Self {
            listener: name.clone(),
            common: Arc::clone(common),
            tls: protocol.encrypts().then(|| Tls::new(view, *protocol)).transpose()?,
            authentication: Arc::new(AuthenticationConfig {
                sasl: protocol.logs_in().then(|| Sasl::new(view, is_for_controllers)).transpose()?,
                authorizer: Arc::clone(&common.authorizer),
                timeout: common.settings.authentication_time,
                failure_delay: common.settings.failed_authentication_delay,
            }),
            connection_quotas,
        })
    }

    /// The next connection that the limits allow. Cancelling this may drop one that is waiting at a limit.
    pub async fn accept(self: &Arc<Self>, socket: &TcpListener) -> PendingConnection {
        let (connection_quotas, number) = &self.connection_quotas;
        loop {
            match socket.accept().await {
                Ok((socket, peer)) => {
                    let address = peer.ip().to_canonical();
                    let limit = match connection_quotas.delay(*number, address) {
                        Some(delay) => match connection_quotas.take(*number, address).await {
                            Some(permit) => {
                                return PendingConnection { peer, socket, permit, delay, acceptor: Arc::clone(self) };
                            }
                            None => "max.connections.per.ip",
                        },
                        None => "its connection_creation_rate",
                    };
                    if self.common.turned_away.add() {
                        tracing::warn!(%peer, "closed a connection, because its address is at {limit}");
                    }
                }
                Err(error) => {
                    tracing::warn!(listener = %self.listener, %error, "cannot accept a connection");
                    sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    /// Whether a client can connect without authenticating.
    pub fn allows_anonymous(&self) -> bool {
        self.authentication.sasl.is_none() && !self.tls.as_ref().is_some_and(Tls::requires_certificate)
    }
}

impl PendingConnection {
    /// Runs the TLS handshake, if the listener has one.
    pub async fn open(self) -> Result<(Stream, Authenticator), EntryError> {
        let Self { peer, socket, permit, delay, acceptor } = self;
        if !delay.is_zero() {
            sleep(delay).await;
        }
        let (socket, address) = (socket.register()?, peer.ip().to_canonical());
        let deadline = Instant::now() + acceptor.authentication.timeout;
        let (stream, user) = match &acceptor.tls {
            None => (Stream::Plain(socket), None),
            Some(tls) => {
                (Box::pin(timeout_at(deadline, tls.accept(socket))).await).unwrap_or(Err(EntryError::TooSlow))?
            }
        };
        let identity = user.map_or(Identity::anonymous(address), |user| Identity::user(&user, address));
        Ok((stream, Authenticator::new(Arc::clone(&acceptor.authentication), permit, identity, deadline)))
    }
}
