//! Sending responses: their bytes in one write, and their large ranges straight from where they are.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use kelpie_host::net::TcpStream;
use kelpie_log::{FileRange, Io, Loaded, ReadError};
use kelpie_security::Stream;
use kelpie_wire::{Encoded, Gap};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::task::yield_now;
use tokio::time::Instant;

use crate::pace::Pace;
use crate::{Hangup, MemoryPermit, Transport};

/// After so much of a bulk response, the thread's other connections get a turn.
const SLICE_BYTES: usize = 1 << 20;
const PIECE_BYTES: usize = 128 << 10;
/// What a large response takes to send over TLS: a piece as it was read, and the one before as it was encrypted.
pub const ENCRYPTION_BYTES: usize = 2 * PIECE_BYTES;
/// Pages that were cached this long ago are taken to be cached still.
const WARMTH_LASTS: Duration = Duration::from_millis(100);

/// A response that is ready to send.
#[derive(Debug)]
pub struct Response {
    /// Its bytes, with gaps for the large ranges of records.
    pub frame: Encoded,
    /// What goes in the frame's gaps.
    pub fillings: Vec<Loaded>,
    /// Covers the memory that it takes.
    pub permit: MemoryPermit,
}

impl From<Encoded> for Response {
    fn from(frame: Encoded) -> Self {
        Self { frame, fillings: Vec::new(), permit: MemoryPermit::default() }
    }
}

impl Response {
    /// In bytes, with the gaps filled.
    pub fn size(&self) -> usize {
        self.frame.bytes.len() + self.frame.gaps.iter().map(|gap| gap.len).sum::<usize>()
    }
}

pub(crate) async fn send(stream: &mut Stream, transport: &Transport, response: Response) -> Result<(), Hangup> {
    let Response { frame: Encoded { bytes, gaps }, fillings, mut permit } = response;
    assert_eq!(gaps.len(), fillings.len());
    let is_covered = transport.memory.cover_response(&mut permit, bytes.len());
    let (permit, pace) = (&permit, Pace::new(transport.settings.connections_max_stall, !is_covered));
    match stream {
        Stream::Plain(TcpStream::Real(socket)) => {
            Plain { socket, transport, permit, pace }.send(&bytes, &gaps, fillings).await
        }
        Stream::Plain(TcpStream::Simulated(_)) | Stream::Tls(_) => {
            Box::pin(Buffered { stream, transport, permit, pace }.send(&bytes, &gaps, fillings)).await
        }
    }
}

struct Plain<'a> {
    socket: &'a tokio::net::TcpStream,
    transport: &'a Transport,
    permit: &'a MemoryPermit,
    pace: Pace,
}

impl Plain<'_> {
    async fn send(&mut self, bytes: &[u8], gaps: &[Gap], fillings: Vec<Loaded>) -> Result<(), Hangup> {
        let mut sent = 0;
        for (gap, filling) in gaps.iter().zip(fillings) {
            Box::pin(self.fill(&bytes[sent..gap.at], filling)).await?;
            sent = gap.at;
        }
        self.send_bytes(&bytes[sent..]).await
    }

    async fn fill(&mut self, preface: &[u8], filling: Loaded) -> Result<(), Hangup> {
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

    async fn send_bytes(&mut self, mut bytes: &[u8]) -> Result<(), Hangup> {
        while !bytes.is_empty() {
            let slice = &bytes[..bytes.len().min(2 * SLICE_BYTES)];
            match self.socket.try_write(slice) {
                Ok(sent) => {
                    bytes = &bytes[sent..];
                    self.pace.note(sent);
                }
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
    async fn send_file(&mut self, mut preface: &[u8], mut range: FileRange) -> Result<(), Hangup> {
        while !range.is_empty() {
            let slice = range.prefix(SLICE_BYTES);
            let mut warm = match slice.if_warm() {
                Some(warm) => warm,
                None => self.transport.cold_reads.run(move || slice.warm()).await.map_err(ReadError::from)?,
            };
            let proven = Instant::now();
            while !warm.is_empty() {
                match self.socket.try_io(Interest::WRITABLE, || warm.send_after(&mut preface, self.socket.as_fd())) {
                    Ok(sent) => {
                        range.advance(sent);
                        self.pace.note(sent);
                    }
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

    async fn writable(&mut self) -> Result<(), Hangup> {
        self.pace.wait(self.permit, self.socket.writable()).await
    }
}

/// TLS takes its bytes from memory, so files are read a piece at a time, each small enough to stay in the CPU's cache.
struct Buffered<'a> {
    stream: &'a mut Stream,
    transport: &'a Transport,
    permit: &'a MemoryPermit,
    pace: Pace,
}

impl Buffered<'_> {
    async fn send(mut self, bytes: &[u8], gaps: &[Gap], fillings: Vec<Loaded>) -> Result<(), Hangup> {
        let (mut sent, mut piece) = (0, Vec::new());
        for (gap, filling) in gaps.iter().zip(fillings) {
            self.write(&bytes[sent..gap.at]).await?;
            sent = gap.at;
            match filling {
                Loaded::Bytes(bytes) => self.write(&bytes).await?,
                Loaded::File(mut range) => {
                    while !range.is_empty() {
                        piece = self.read(range.prefix(PIECE_BYTES), piece).await?;
                        range.advance(piece.len());
                        self.write(&piece).await?;
                    }
                }
            }
        }
        self.write(&bytes[sent..]).await?;
        self.pace.wait(self.permit, self.stream.flush()).await
    }

    async fn read(&self, range: FileRange, mut buffer: Vec<u8>) -> Result<Vec<u8>, ReadError> {
        match range.read(&mut buffer, Io::CachedOnly) {
            Err(ReadError::Cold) => {
                self.transport.cold_reads.run(move || range.read(&mut buffer, Io::Blocking).map(|()| buffer)).await
            }
            read => read.map(|()| buffer),
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Hangup> {
        for piece in bytes.chunks(PIECE_BYTES) {
            self.pace.wait(self.permit, self.stream.write_all(piece)).await?;
            self.pace.note(piece.len());
            // Encrypting that took as long as sending a whole slice in the clear.
            if piece.len() == PIECE_BYTES {
                yield_now().await;
            }
        }
        Ok(())
    }
}
