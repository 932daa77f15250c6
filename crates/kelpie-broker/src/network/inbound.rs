//! Cutting a connection's bytes into request frames.

use std::io;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use kelpie_security::Stream;
use kelpie_wire::frame::SIZE_BYTES;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::memory::ALLOWANCE_BYTES;
use super::pace::Pace;
use super::{Hangup, Share};
use crate::broker::Broker;

/// All that an idle connection holds. Most requests arrive whole in one read of this size.
const BUFFER_BYTES: usize = 4 << 10;

/// A request without its size, and the share of the memory budget that it holds.
#[derive(Debug)]
pub(super) struct Frame {
    pub(super) bytes: Bytes,
    pub(super) share: Share,
}

pub(crate) struct Inbound<'a> {
    /// Responses are written to it between reads.
    pub(super) stream: Stream,
    broker: &'a Broker,
    /// Bytes that have been read, of which the first `consumed` belong to earlier frames.
    buffer: Vec<u8>,
    consumed: usize,
    /// The frame that is arriving.
    partial: Option<Partial>,
}

struct Partial {
    bytes: Vec<u8>,
    size: usize,
    share: Share,
    pace: Pace,
}

impl<'a> Inbound<'a> {
    pub(super) fn new(stream: Stream, broker: &'a Broker) -> Self {
        Self { stream, broker, buffer: Vec::with_capacity(BUFFER_BYTES), consumed: 0, partial: None }
    }

    /// The next frame, or `None` if the client has closed the connection. Nothing is lost if this is cancelled.
    ///
    /// A client that has yet to log in has a limit of its own on the size.
    pub(super) async fn next_frame(&mut self, strangers_limit: Option<usize>) -> Result<Option<Frame>, Hangup> {
        let Broker { settings, memory, .. } = self.broker;
        let limit = strangers_limit.unwrap_or(settings.socket_request_max_bytes);
        loop {
            let Some(Partial { bytes, size, share, pace }) = &mut self.partial else {
                let idle = settings.connections_max_idle.unwrap_or(Duration::MAX);
                if !self.begin_frame(limit)? && timeout(idle, self.fill()).await.map_err(|_| Hangup::Idle)?? == 0 {
                    return Ok(None);
                }
                continue;
            };
            let arrived = bytes.len();
            if arrived == *size {
                return Ok(self
                    .partial
                    .take()
                    .map(|Partial { bytes, share, .. }| Frame { bytes: bytes.into(), share }));
            }
            let covered = memory.cover_request(share, arrived, *size, strangers_limit.is_some()).await;
            if covered > bytes.capacity() {
                bytes.reserve_exact(covered.max(2 * arrived).min(*size) - arrived);
            }
            match pace.wait(share, self.stream.read_buf(&mut bytes.limit(covered - arrived))).await? {
                0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                read => pace.note(read),
            }
        }
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        matches!(self.stream, Stream::Tls(_))
    }

    /// Completes when the client has stopped sending for good, as far as the buffer lets that be seen.
    pub(crate) async fn closed(&mut self) {
        while self.buffer.len() - self.consumed < BUFFER_BYTES {
            if matches!(self.fill().await, Ok(0) | Err(_)) {
                return;
            }
        }
        std::future::pending::<()>().await;
    }

    /// Moves what the buffer has of the next frame into one of its own. Says whether there was as much as its size.
    fn begin_frame(&mut self, limit: usize) -> Result<bool, Hangup> {
        let Some((size, rest)) = self.buffer[self.consumed..].split_first_chunk() else { return Ok(false) };
        let size = i32::from_be_bytes(*size);
        let size = usize::try_from(size).ok().filter(|&size| size <= limit).ok_or(Hangup::FrameSize { size, limit })?;
        let mut bytes = Vec::with_capacity(size.min(ALLOWANCE_BYTES));
        bytes.extend_from_slice(&rest[..size.min(rest.len())]);
        self.consumed += SIZE_BYTES + bytes.len();
        let pace = Pace::new(self.broker.settings.connections_max_stall, false);
        self.partial = Some(Partial { bytes, size, share: Share::default(), pace });
        Ok(true)
    }

    async fn fill(&mut self) -> io::Result<usize> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.stream.read_buf(&mut self.buffer).await
    }
}
