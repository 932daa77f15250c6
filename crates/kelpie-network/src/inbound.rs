//! Cutting a connection's bytes into request frames.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use kelpie_security::Stream;
use kelpie_wire::frame::SIZE_BYTES;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::memory::ALLOWANCE_BYTES;
use crate::pace::Pace;
use crate::{Hangup, MemoryPermit, Transport};

/// All that an idle connection holds. Most requests arrive whole in one read of this size.
const BUFFER_BYTES: usize = 4 << 10;

/// A request without its size, and the share of the memory budget that it holds.
#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) bytes: Bytes,
    pub(crate) permit: MemoryPermit,
}

pub(crate) struct Inbound {
    /// Responses are written to it between reads.
    pub(crate) stream: Stream,
    transport: Arc<Transport>,
    /// Bytes that have been read, of which the first `consumed` belong to earlier frames.
    buffer: Vec<u8>,
    consumed: usize,
    /// The frame that is arriving.
    partial: Option<Partial>,
}

struct Partial {
    bytes: Vec<u8>,
    size: usize,
    permit: MemoryPermit,
    pace: Pace,
}

impl Inbound {
    pub(crate) fn new(stream: Stream, transport: Arc<Transport>) -> Self {
        Self { stream, transport, buffer: Vec::with_capacity(BUFFER_BYTES), consumed: 0, partial: None }
    }

    /// The next frame, or `None` if the client has closed the connection. Nothing is lost if this is cancelled.
    ///
    /// A client that has yet to log in has a limit of its own on the size.
    pub(crate) async fn next_frame(&mut self, unauthenticated_limit: Option<usize>) -> Result<Option<Frame>, Hangup> {
        let limit = unauthenticated_limit.unwrap_or(self.transport.settings.socket_request_max_bytes);
        loop {
            let Some(Partial { bytes, size, permit, pace }) = &mut self.partial else {
                let idle = self.transport.settings.connections_max_idle.unwrap_or(Duration::MAX);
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
                    .map(|Partial { bytes, permit, .. }| Frame { bytes: bytes.into(), permit }));
            }
            let covered =
                self.transport.memory.cover_request(permit, arrived, *size, unauthenticated_limit.is_some()).await;
            if covered > bytes.capacity() {
                bytes.reserve_exact(covered.max(2 * arrived).min(*size) - arrived);
            }
            match pace.wait(permit, self.stream.read_buf(&mut bytes.limit(covered - arrived))).await? {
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
        let pace = Pace::new(self.transport.settings.connections_max_stall, false);
        self.partial = Some(Partial { bytes, size, permit: MemoryPermit::default(), pace });
        Ok(true)
    }

    async fn fill(&mut self) -> io::Result<usize> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.stream.read_buf(&mut self.buffer).await
    }
}
