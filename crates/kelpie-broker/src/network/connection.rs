//! One connection: requests are taken in order, and answered in order.
//!
//! A Produce is appended without waiting for the one before it to be synced, so that a producer's pipelined requests
//! share their syncs. Any other request waits for all before it, and so sees what they did.

use std::collections::VecDeque;
use std::time::Duration;

use kelpie_security::{Arrival, EntryError, Login, Realm};
use kelpie_wire::frame::is_for;
use kelpie_wire::messages::ApiKey;
use kelpie_wire::{Bytes, Encoded};
use tokio::time::{Instant, timeout_at};

use super::inbound::Frame;
use super::{Hangup, Inbound, Reply, outbound};
use crate::api::{self, Asker, Caller, LaterReply};
use crate::fetch::Cursors;
use crate::metrics::Stopwatch;

/// Past this many unanswered Produce requests, the connection is not read.
const MAX_UNANSWERED: usize = 64;

pub(super) async fn serve(arrival: Arrival, caller: Caller) {
    let peer = arrival.peer;
    let outcome = match arrival.open().await {
        Ok((stream, login)) => {
            let mut connection = Connection {
                inbound: Inbound::new(stream, &caller.broker),
                caller: &caller,
                login,
                unanswered: VecDeque::new(),
                muted_until: None,
                cursors: Cursors::default(),
            };
            connection.run().await
        }
        Err(error) => Err(error.into()),
    };
    match outcome {
        Ok(()) => {}
        Err(cause @ (Hangup::Idle | Hangup::Socket(_))) => tracing::debug!(%peer, %cause, "lost a connection"),
        Err(Hangup::Entry(cause)) => caller.broker.security.report(peer, &cause),
        Err(cause) => tracing::warn!(%peer, listener = %caller.listener, %cause, "closed a connection"),
    }
}

struct Connection<'a> {
    inbound: Inbound<'a>,
    caller: &'a Caller,
    login: Login,
    /// The answers to Produce requests that are waiting for a sync, or for an earlier one that is.
    unanswered: VecDeque<(LaterReply, Option<Stopwatch<'a>>)>,
    /// A client that is over its quota (KIP-219) or replaying is answered at once, and then not listened to for a time.
    muted_until: Option<Instant>,
    cursors: Cursors,
}

impl Connection<'_> {
    async fn run(&mut self) -> Result<(), Hangup> {
        while let Some(frame) = self.next_frame().await? {
            self.handle(frame).await?;
        }
        self.answer_all().await
    }

    /// Waits for a request, and meanwhile sends the answers that become ready.
    async fn next_frame(&mut self) -> Result<Option<Frame>, Hangup> {
        if let Some((deadline, limit)) = self.login.limits() {
            let frame = Box::pin(timeout_at(deadline, self.inbound.next_frame(Some(limit)))).await;
            return frame.map_err(|_| EntryError::TooSlow)?;
        }
        loop {
            let Self { inbound, unanswered, muted_until, .. } = self;
            let (has_room, frame) = (unanswered.len() < MAX_UNANSWERED, async {
                if let Some(time) = *muted_until {
                    // A client that leaves gives its place up at once.
                    let _ = timeout_at(time, inbound.closed()).await;
                    *muted_until = None;
                }
                inbound.next_frame(None).await
            });
            let Some((oldest, _)) = unanswered.front_mut() else { return frame.await };
            let reply = tokio::select! {
                biased;
                reply = oldest => reply,
                frame = frame, if has_room => return frame,
            };
            self.unanswered.pop_front();
            self.send(reply).await?;
        }
    }

    async fn handle(&mut self, Frame { bytes, share }: Frame) -> Result<(), Hangup> {
        let stopwatch = self.caller.broker.meters.as_ref().and_then(|meters| meters.time_request(&bytes));
        if self.login.takes(&bytes) {
            return Box::pin(self.log_in(bytes)).await;
        } else if is_for(ApiKey::Produce, &bytes) {
            let (reply, throttle) = api::produce(Asker::new(self.caller, self.login.authorizer()), &bytes).await?;
            self.unanswered.extend(reply.map(|reply| (reply, stopwatch)));
            self.mute(throttle);
            return Ok(());
        }
        // Other requests may wait for other clients, whose own requests must be able to arrive meanwhile.
        drop(share);
        self.answer_all().await?;
        let asker = Asker::new(self.caller, self.login.authorizer());
        let (reply, throttle) = api::answer(asker, bytes, &mut self.cursors, &mut self.inbound).await?;
        self.mute(throttle);
        self.send(reply).await
    }

    async fn log_in(&mut self, frame: Bytes) -> Result<(), Hangup> {
        self.answer_all().await?;
        let broker = &self.caller.broker;
        let realm = Realm { image: &broker.replicas.catalog().image, cluster_id: &broker.cluster_id };
        let (stream, reply) = (&mut self.inbound.stream, |bytes| Encoded { bytes, gaps: Vec::new() }.into());
        self.login.answer(frame, realm, |bytes| outbound::send(stream, broker, reply(bytes))).await
    }

    fn mute(&mut self, throttle: Duration) {
        self.muted_until = (!throttle.is_zero()).then(|| Instant::now() + throttle);
    }

    async fn answer_all(&mut self) -> Result<(), Hangup> {
        while let Some((oldest, _stopwatch)) = self.unanswered.pop_front() {
            self.send(oldest.await).await?;
        }
        Ok(())
    }

    fn send(&mut self, reply: Reply) -> impl Future<Output = Result<(), Hangup>> {
        outbound::send(&mut self.inbound.stream, &self.caller.broker, reply)
    }
}
