//! One connection: requests are taken in order, and answered in order.
//!
//! A pipelined request is begun without waiting for the reply to the one before it, so that a producer's requests share
//! their syncs. Any other request waits for all before it, and so sees what they did.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use kelpie_security::{Authenticator, EntryError, PendingConnection, Realm};
use kelpie_wire::{Bytes, Encoded};
use tokio::time::{Instant, timeout_at};

use crate::inbound::{Frame, Inbound};
use crate::latency::Stopwatch;
use crate::{Answer, Handler, Hangup, Peer, Reply, Request, Response, Transport, outbound};

/// Past this many unanswered requests, the connection is not read.
const MAX_UNANSWERED: usize = 64;

pub(crate) async fn serve(
    transport: Arc<Transport>,
    listener: Arc<str>,
    pending: PendingConnection,
    mut handler: impl Handler,
) {
    let peer = pending.peer;
    let outcome = match pending.open().await {
        Ok((stream, authenticator)) => {
            let mut connection = Connection {
                inbound: Inbound::new(stream, Arc::clone(&transport)),
                transport: &transport,
                handler: &mut handler,
                authenticator,
                unanswered: VecDeque::new(),
                muted_until: None,
            };
            connection.run().await
        }
        Err(error) => Err(error.into()),
    };
    match outcome {
        Ok(()) => {}
        Err(cause @ (Hangup::Idle | Hangup::Socket(_))) => tracing::debug!(%peer, %cause, "lost a connection"),
        Err(Hangup::Entry(cause)) => transport.security.report(peer, &cause),
        Err(cause) => tracing::warn!(%peer, %listener, %cause, "closed a connection"),
    }
    handler.closed().await;
}

struct Connection<'a, H> {
    inbound: Inbound,
    transport: &'a Transport,
    handler: &'a mut H,
    authenticator: Authenticator,
    /// The replies that are not ready yet, or are behind one that is not.
    unanswered: VecDeque<(BoxFuture<'static, Response>, Option<Stopwatch<'a>>)>,
    /// A throttled client is answered at once, and then not listened to for a time.
    muted_until: Option<Instant>,
}

impl<H: Handler> Connection<'_, H> {
    async fn run(&mut self) -> Result<(), Hangup> {
        while let Some(frame) = self.next_frame().await? {
            self.handle(frame).await?;
        }
        self.answer_all().await
    }

    /// Waits for a request, and meanwhile sends the replies that become ready.
    async fn next_frame(&mut self) -> Result<Option<Frame>, Hangup> {
        if let Some((deadline, limit)) = self.authenticator.limits() {
            let frame = Box::pin(timeout_at(deadline, self.inbound.next_frame(Some(limit)))).await;
            return frame.map_err(|_| EntryError::TooSlow)?;
        }
        loop {
            let Self { inbound, unanswered, muted_until, .. } = self;
            let has_room = unanswered.len() < MAX_UNANSWERED;
            let frame = async {
                if let Some(time) = *muted_until {
                    // A client that leaves gives its connection up at once.
                    let _ = timeout_at(time, inbound.closed()).await;
                    *muted_until = None;
                }
                inbound.next_frame(None).await
            };
            let Some((oldest, _)) = unanswered.front_mut() else { return frame.await };
            let response = tokio::select! {
                biased;
                response = oldest => response,
                frame = frame, if has_room => return frame,
            };
            self.unanswered.pop_front();
            self.send(response).await?;
        }
    }

    async fn handle(&mut self, Frame { bytes, mut permit }: Frame) -> Result<(), Hangup> {
        let stopwatch = self.transport.latencies.as_ref().and_then(|latencies| latencies.start(&bytes));
        if self.authenticator.takes(&bytes) {
            return Box::pin(self.authenticate(bytes)).await;
        }
        if !self.handler.is_pipelined(&bytes) {
            // It may wait for other clients, whose own requests must be able to arrive meanwhile.
            drop(std::mem::take(&mut permit));
            self.answer_all().await?;
        }
        let request =
            Request { frame: bytes, authorizer: self.authenticator.authorizer(), peer: Peer(&mut self.inbound) };
        let Answer { reply, throttle_time } = self.handler.answer(request).await?;
        self.muted_until = (!throttle_time.is_zero()).then(|| Instant::now() + throttle_time);
        match reply {
            Reply::Now(response) => self.send(response).await?,
            Reply::Later(response) => self.unanswered.push_back((response, stopwatch)),
            Reply::Nothing => {}
        }
        Ok(())
    }

    async fn authenticate(&mut self, frame: Bytes) -> Result<(), Hangup> {
        self.answer_all().await?;
        let (cluster_id, image) = self.handler.cluster();
        let (stream, transport) = (&mut self.inbound.stream, self.transport);
        let response = |bytes| Encoded { bytes, gaps: Vec::new() }.into();
        let realm = Realm { image: &image, cluster_id };
        self.authenticator.answer(frame, realm, |bytes| outbound::send(stream, transport, response(bytes))).await
    }

    async fn answer_all(&mut self) -> Result<(), Hangup> {
        while let Some((oldest, _stopwatch)) = self.unanswered.pop_front() {
            self.send(oldest.await).await?;
        }
        Ok(())
    }

    fn send(&mut self, response: Response) -> impl Future<Output = Result<(), Hangup>> {
        outbound::send(&mut self.inbound.stream, self.transport, response)
    }
}
