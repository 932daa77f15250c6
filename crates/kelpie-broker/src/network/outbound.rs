//! Sending responses: their bytes in one write, and their large ranges straight from where they are.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use kelpie_log::{FileRange, Loaded};
use kelpie_wire::Encoded;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};

use super::{Hangup, Share};
use crate::broker::Broker;

/// After so much of a bulk response, the thread's other connections get a turn.
const SLICE_BYTES: usize = 1 << 20;
/// Pages that were cached this long ago are taken to be cached still.
const WARMTH_LASTS: Duration = Duration::from_millis(100);

/// A response that is ready to send.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) frame: Encoded,
    /// What goes in the frame's gaps.
    pub(crate) fillings: Vec<Loaded>,
    pub(crate) share: Share,
}

impl From<Encoded> for Reply {
    fn from(frame: Encoded) -> Self {
        Self { frame, fillings: Vec::new(), share: Share::default() }
    }
}

pub(super) struct Outbound<'a> {
    pub(super) socket: &'a TcpStream,
    pub(super) broker: &'a Broker,
}

impl Outbound<'_> {
    pub(super) async fn send(&self, reply: Reply) -> Result<(), Hangup> {
        let Reply { frame: Encoded { bytes, gaps }, fillings, share: _held_until_sent } = reply;
        assert_eq!(gaps.len(), fillings.len());
        let mut sent = 0;
        for (gap, filling) in gaps.iter().zip(fillings) {
            Box::pin(self.fill(&bytes[sent..gap.at], filling)).await?;
            sent = gap.at;
        }
        self.send_bytes(&bytes[sent..]).await
    }

    async fn fill(&self, preface: &[u8], filling: Loaded) -> Result<(), Hangup> {
        match filling {
            Loaded::File(range) => self.send_file(preface, range).await,
            Loaded::Bytes(bytes) => {
                self.send_bytes(preface).await?;
                self.send_bytes(&bytes).await?;
                yield_now().await;
                Ok(())
            }
        }
    }

    async fn send_bytes(&self, mut bytes: &[u8]) -> Result<(), Hangup> {
        while !bytes.is_empty() {
            let slice = &bytes[..bytes.len().min(2 * SLICE_BYTES)];
            match self.socket.try_write(slice) {
                Ok(sent) => bytes = &bytes[sent..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.writable().await?,
                Err(error) => return Err(error.into()),
            }
            if !bytes.is_empty() {
                yield_now().await;
            }
        }
        Ok(())
    }

    /// Sends `preface`, and then `range` a slice at a time, each proven to be in memory first.
    async fn send_file(&self, mut preface: &[u8], mut range: FileRange) -> Result<(), Hangup> {
        while !range.is_empty() {
            let slice = range.prefix(SLICE_BYTES);
            let mut warm = match slice.if_warm() {
                Some(warm) => warm,
                None => self.broker.lanes.cold.run(move || slice.warm()).await?,
            };
            let proven = Instant::now();
            while !warm.is_empty() {
                match self.socket.try_io(Interest::WRITABLE, || warm.send_after(&mut preface, self.socket.as_fd())) {
                    Ok(sent) => range.advance(sent),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        self.writable().await?;
                        if proven.elapsed() > WARMTH_LASTS {
                            break;
                        }
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            yield_now().await;
        }
        Ok(())
    }

    async fn writable(&self) -> Result<(), Hangup> {
        Ok(timeout(self.broker.settings.connections_max_stall, self.socket.writable())
            .await
            .map_err(|_| Hangup::Stalled)??)
    }
}
