//! The way in through one listener: a place, then the TLS handshake, then a login.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_metadata::settings::{Listener, SecuritySettings, View};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout_at};

use crate::error::Flaw;
use crate::places::{Place, Places};
use crate::rights::Authorizer;
use crate::sasl::Sasl;
use crate::tally::Tally;
use crate::tls::Tls;
use crate::{EntryError, Identity, Login, Stream};

/// Accepting fails when the process is out of file descriptors, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// What all the gates of a node share.
pub(crate) struct Common {
    pub(crate) settings: SecuritySettings,
    pub(crate) authorizer: Arc<Authorizer>,
    pub(crate) turned_away: Tally,
}

/// What one listener asks of its clients.
pub struct Gate {
    pub(crate) listener: String,
    pub(crate) common: Arc<Common>,
    pub(crate) tls: Option<Tls>,
    pub(crate) sasl: Option<Sasl>,
    /// With this listener's number among them.
    places: (Arc<Places>, usize),
}

/// A connection that has a place, and has yet to say anything. It may be moved to another runtime.
pub struct Arrival {
    /// Where it comes from.
    pub peer: SocketAddr,
    socket: std::net::TcpStream,
    place: Place,
    gate: Arc<Gate>,
}

impl Gate {
    pub(crate) fn new(
        Listener { name, protocol, .. }: &Listener,
        view: &View<'_>,
        is_for_controllers: bool,
        common: &Arc<Common>,
        places: (Arc<Places>, usize),
    ) -> Result<Self, Flaw> {
        Ok(Self {
            listener: name.clone(),
            common: Arc::clone(common),
            tls: protocol.encrypts().then(|| Tls::new(view, *protocol)).transpose()?,
            sasl: protocol.logs_in().then(|| Sasl::new(view, is_for_controllers)).transpose()?,
            places,
        })
    }

    /// The next connection that the limits allow. Cancelling this may drop one that is waiting for a place.
    pub async fn accept(self: &Arc<Self>, socket: &TcpListener) -> Arrival {
        let (places, number) = &self.places;
        loop {
            match socket.accept().await.and_then(|(socket, peer)| Ok((socket.into_std()?, peer))) {
                Ok((socket, peer)) => match places.take(*number, peer.ip().to_canonical()).await {
                    Some(place) => return Arrival { peer, socket, place, gate: Arc::clone(self) },
                    None if self.common.turned_away.add() => {
                        tracing::warn!(%peer, "closed a connection, because its address is at max.connections.per.ip");
                    }
                    None => {}
                },
                Err(error) => {
                    tracing::warn!(listener = %self.listener, %error, "cannot accept a connection");
                    sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    /// Whether a client can come in without saying who it is.
    pub fn admits_strangers(&self) -> bool {
        self.sasl.is_none() && !self.tls.as_ref().is_some_and(Tls::requires_certificate)
    }
}

impl Arrival {
    /// Runs the TLS handshake, if the listener has one.
    pub async fn open(self) -> Result<(Stream, Login), EntryError> {
        let Self { peer, socket, place, gate } = self;
        let (socket, address) = (TcpStream::from_std(socket)?, peer.ip().to_canonical());
        let deadline = Instant::now() + gate.common.settings.authentication_time;
        let (stream, user) = match &gate.tls {
            None => (Stream::Plain(socket), None),
            Some(tls) => {
                (Box::pin(timeout_at(deadline, tls.accept(socket))).await).unwrap_or(Err(EntryError::TooSlow))?
            }
        };
        let identity = user.map_or(Identity::anonymous(address), |user| Identity::user(&user, address));
        Ok((stream, Login::new(gate, place, identity, deadline)))
    }
}
