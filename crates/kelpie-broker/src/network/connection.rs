//! One connection: requests are taken in order, and answered in order.
//!
//! A Produce is appended without waiting for the one before it to be synced, so that a producer's pipelined requests
//! share their syncs. Any other request waits for all before it, and so sees what they did.

use std::collections::VecDeque;
use std::net::SocketAddr;

use kelpie_wire::frame::RequestFrame;
use kelpie_wire::messages::ApiKey;
use tokio::net::TcpStream;

use super::inbound::Frame;
use super::outbound::Outbound;
use super::{Hangup, Inbound};
use crate::api::{self, Caller, LaterReply};
use crate::fetch::Cursors;
use crate::metrics::Stopwatch;

/// Past this many unanswered Produce requests, the connection is not read.
const MAX_UNANSWERED: usize = 64;

pub(super) async fn serve(stream: std::net::TcpStream, peer: SocketAddr, caller: Caller) {
    let outcome = match TcpStream::from_std(stream) {
        Ok(mut stream) => {
            let (reader, writer) = stream.split();
            let mut connection = Connection {
                inbound: Inbound::new(reader, &caller.broker),
                outbound: Outbound { socket: writer.as_ref(), broker: &caller.broker },
                caller: &caller,
                unanswered: VecDeque::new(),
                cursors: Cursors::default(),
            };
            connection.run().await
        }
        Err(error) => Err(error.into()),
    };
    match outcome {
        Ok(()) => {}
        Err(cause @ (Hangup::Idle | Hangup::Socket(_))) => tracing::debug!(%peer, %cause, "lost a connection"),
        Err(cause) => tracing::warn!(%peer, %cause, "closed a connection"),
    }
}

struct Connection<'a> {
    inbound: Inbound<'a>,
    outbound: Outbound<'a>,
    caller: &'a Caller,
    /// The answers to Produce requests that are waiting for a sync, or for an earlier one that is.
    unanswered: VecDeque<(LaterReply, Option<Stopwatch<'a>>)>,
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
        loop {
            let has_room = self.unanswered.len() < MAX_UNANSWERED;
            let Some((oldest, _)) = self.unanswered.front_mut() else { return self.inbound.next_frame().await };
            let reply = tokio::select! {
                biased;
                reply = oldest => reply,
                frame = self.inbound.next_frame(), if has_room => return frame,
            };
            self.unanswered.pop_front();
            self.outbound.send(reply).await?;
        }
    }

    async fn handle(&mut self, Frame { bytes, share }: Frame) -> Result<(), Hangup> {
        let stopwatch = self.caller.broker.meters.as_ref().and_then(|meters| meters.time_request(&bytes));
        if api::is_for(ApiKey::Produce, &bytes) {
            let reply = api::produce(self.caller, RequestFrame::parse(&bytes)?).await?;
            self.unanswered.extend(reply.map(|reply| (reply, stopwatch)));
            return Ok(());
        }
        // Other requests may wait for other clients, whose own requests must be able to arrive meanwhile.
        drop(share);
        self.answer_all().await?;
        let reply = api::answer(self.caller, bytes, &mut self.cursors, &mut self.inbound).await?;
        self.outbound.send(reply).await
    }

    async fn answer_all(&mut self) -> Result<(), Hangup> {
        while let Some((oldest, _stopwatch)) = self.unanswered.pop_front() {
            self.outbound.send(oldest.await).await?;
        }
        Ok(())
    }
}
