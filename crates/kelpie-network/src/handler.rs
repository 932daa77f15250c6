//! What the connection loop asks of whoever answers its requests.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_metadata::Image;
use kelpie_security::Authorizer;
use kelpie_wire::Bytes;

use crate::inbound::Inbound;
use crate::{Hangup, Response};

/// Answers the requests of one connection, one at a time.
pub trait Handler: Send + 'static {
    /// The cluster's id and its metadata, against which a client authenticates.
    fn cluster(&self) -> (&str, Arc<Image>);

    /// Whether this request may be begun while earlier ones still wait for their [later replies](Reply::Later).
    fn is_pipelined(&self, _frame: &[u8]) -> bool {
        false
    }

    /// Answers a request from a client that has authenticated.
    fn answer(&mut self, request: Request<'_>) -> impl Future<Output = Result<Answer, Hangup>> + Send;

    /// Called once the connection has ended, for whatever reason.
    fn closed(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// One request.
pub struct Request<'a> {
    /// Without its size.
    pub frame: Bytes,
    /// Who has sent it, and what they may do.
    pub authorizer: &'a Authorizer,
    /// The connection that it came on.
    pub peer: Peer<'a>,
}

/// The client's end of a connection.
pub struct Peer<'a>(pub(crate) &'a mut Inbound);

impl Peer<'_> {
    /// Whether the response goes through TLS, and so through memory.
    pub fn is_encrypted(&self) -> bool {
        self.0.is_encrypted()
    }

    /// Completes when the client has gone, so that a request which waits can give up.
    pub async fn gone(self) {
        self.0.closed().await;
    }
}

/// What comes of a request.
pub struct Answer {
    /// What to send.
    pub reply: Reply,
    /// How long the connection is then not read (KIP-219).
    pub throttle_time: Duration,
}

/// What is sent for a request, and when.
pub enum Reply {
    /// At once.
    Now(Response),
    /// Once it is ready, in its turn. Only for a request that is [pipelined](Handler::is_pipelined).
    Later(BoxFuture<'static, Response>),
    /// The client wants none.
    Nothing,
}

impl From<Response> for Answer {
    fn from(response: Response) -> Self {
        Self { reply: Reply::Now(response), throttle_time: Duration::ZERO }
    }
}
