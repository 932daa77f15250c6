//! Decompression as a stream, so that a batch that expands enormously still takes little memory.

use std::cell::RefCell;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::compress::XERIAL_HEADER;
use super::source::{CUT_SHORT, Source};
use super::{BatchError, Codec, lz4};

const BUFFER_BYTES: usize = 32 << 10;
/// The largest key that is put together for an observer.
const MAX_GATHERED_BYTES: usize = 1 << 20;

/// Snappy's longest copy is 64 bytes and takes 3 to describe, so a block that claims more than this is lying.
const SNAPPY_MAX_EXPANSION: usize = 22;

/// A zstd frame chooses how much of its output the decoder must remember. Levels up to 19 ask for 8 MiB at most.
const ZSTD_USUAL_WINDOW_LOG: u32 = 23;
/// Level 22 asks for 128 MiB. Memory is touched only as it fills, so such a frame is allowed less output instead.
const ZSTD_LARGEST_WINDOW_LOG: u32 = 27;
const ZSTD_LARGE_WINDOW_OUTPUT_BYTES: usize = 32 << 20;

thread_local! {
    /// Setting these up costs more than decompressing a small batch does.
    static SCRATCH: RefCell<(DCtx<'static>, Box<[u8]>)> = RefCell::new((DCtx::create(), vec![0; BUFFER_BYTES].into()));
    /// It takes memory only as far as a block has filled it.
    static LZ4_BLOCK: RefCell<Box<[u8]>> = RefCell::new(vec![0; lz4::MAX_BLOCK_BYTES].into());
}

/// Lends `consume` the decompressed `body`. The stream fails once it has given more than `limit_bytes`.
pub(super) fn streaming<T>(
    codec: Codec,
    body: &[u8],
    limit_bytes: usize,
    consume: impl FnOnce(&mut Stream<'_>) -> Result<T, BatchError>,
) -> Result<T, BatchError> {
    SCRATCH.with_borrow_mut(|(zstd_context, buffer)| {
        let run = |decoder: &mut dyn Read, limit_bytes| {
            consume(&mut Stream { decoder, buffer, next: 0, filled: 0, total_bytes: 0, limit_bytes })
        };
        match codec {
            Codec::None => run(&mut { body }, limit_bytes),
            Codec::Gzip => run(&mut MultiGzDecoder::new(body), limit_bytes),
            Codec::Snappy => run(&mut SnappyDecoder::new(body), limit_bytes),
            Codec::Lz4 => {
                LZ4_BLOCK.with_borrow_mut(|room| run(&mut lz4::Decoder::new(body, room).map_err(failure)?, limit_bytes))
            }
            Codec::Zstd if asks_for_large_window(body) => {
                let mut decoder = zstd::Decoder::with_buffer(body).map_err(failure)?;
                decoder.window_log_max(ZSTD_LARGEST_WINDOW_LOG).map_err(failure)?;
                run(&mut decoder, limit_bytes.min(ZSTD_LARGE_WINDOW_OUTPUT_BYTES))
            }
            Codec::Zstd => {
                // The last user may have stopped in the middle of a frame.
                zstd_context.reset(ResetDirective::SessionOnly).expect("a session can always be reset");
                let mut decoder = zstd::Decoder::with_context(body, zstd_context);
                decoder.window_log_max(ZSTD_USUAL_WINDOW_LOG).map_err(failure)?;
                run(&mut decoder, limit_bytes)
            }
        }
    })
}

pub(super) fn whole(codec: Codec, body: &[u8], limit_bytes: usize) -> Result<Vec<u8>, BatchError> {
    if codec == Codec::Lz4 {
        return LZ4_BLOCK.with_borrow_mut(|room| whole_lz4(body, room, limit_bytes));
    }
    streaming(codec, body, limit_bytes, |stream| {
        let mut plain = Vec::new();
        while stream.refill()? {
            plain.extend_from_slice(&stream.buffer[..stream.filled]);
        }
        Ok(plain)
    })
}

/// Spares a copy, and most batches a second allocation.
fn whole_lz4(body: &[u8], room: &mut [u8], limit_bytes: usize) -> Result<Vec<u8>, BatchError> {
    let mut decoder = lz4::Decoder::new(body, room).map_err(failure)?.for_consumer();
    let mut plain = Vec::new();
    while let Some(block) = decoder.next_block().map_err(failure)? {
        if plain.len() + block.len() > limit_bytes {
            return Err(BatchError::Expansion { limit_bytes });
        }
        plain.extend_from_slice(block);
    }
    Ok(plain)
}

pub(super) fn failure(error: io::Error) -> BatchError {
    BatchError::Decompression(error.to_string())
}

/// Decompressed bytes, a buffer at a time.
pub(super) struct Stream<'a> {
    decoder: &'a mut dyn Read,
    buffer: &'a mut [u8],
    next: usize,
    filled: usize,
    total_bytes: usize,
    limit_bytes: usize,
}

impl Stream<'_> {
    /// The decoder itself, without the limit, for a body that has been through the limit once.
    pub(super) fn decoder(&mut self) -> &mut dyn Read {
        self.decoder
    }

    /// The next bytes: no more than `max_len`, and as many as are at hand.
    pub(super) fn piece(&mut self, max_len: usize) -> Result<&[u8], BatchError> {
        if self.is_exhausted()? {
            return Err(CUT_SHORT);
        }
        let start = self.next;
        self.next += max_len.min(self.filled - start);
        Ok(&self.buffer[start..self.next])
    }

    /// Takes bytes that go on beyond the buffer, and gives them unless they are too many.
    #[cold]
    fn gather(&mut self, len: usize) -> Result<Option<Vec<u8>>, BatchError> {
        if len > MAX_GATHERED_BYTES {
            return self.contents(len).map(|()| None);
        }
        let mut gathered = Vec::new();
        while gathered.len() < len {
            gathered.extend_from_slice(self.piece(len - gathered.len())?);
        }
        Ok(Some(gathered))
    }

    /// Replaces the buffer's contents, and says whether there was more.
    #[cold]
    fn refill(&mut self) -> Result<bool, BatchError> {
        (self.next, self.filled) = (0, self.decoder.read(self.buffer).map_err(failure)?);
        self.total_bytes += self.filled;
        if self.total_bytes > self.limit_bytes {
            return Err(BatchError::Expansion { limit_bytes: self.limit_bytes });
        }
        Ok(self.filled > 0)
    }
}

impl Source for Stream<'_> {
    type Contents = ();

    #[inline]
    fn byte(&mut self) -> Result<u8, BatchError> {
        if self.is_exhausted()? {
            return Err(CUT_SHORT);
        }
        self.next += 1;
        Ok(self.buffer[self.next - 1])
    }

    #[inline]
    fn contents(&mut self, mut len: usize) -> Result<(), BatchError> {
        while len > self.filled - self.next {
            len -= self.filled - self.next;
            if !self.refill()? {
                return Err(CUT_SHORT);
            }
        }
        self.next += len;
        Ok(())
    }

    #[inline(always)]
    fn shown_contents(&mut self, len: usize, look: impl FnOnce(Option<&[u8]>)) -> Result<(), BatchError> {
        let gathered;
        let contents = if len <= self.filled - self.next {
            self.next += len;
            Some(&self.buffer[self.next - len..self.next])
        } else {
            gathered = self.gather(len)?;
            gathered.as_deref()
        };
        look(contents);
        Ok(())
    }

    #[inline]
    fn is_exhausted(&mut self) -> Result<bool, BatchError> {
        Ok(self.next == self.filled && !self.refill()?)
    }
}

/// Reads one raw snappy block, as librdkafka writes, or xerial's length-prefixed blocks, as the Java client does.
struct SnappyDecoder<'a> {
    compressed: &'a [u8],
    framed: bool,
    block: io::Cursor<Vec<u8>>,
}

impl<'a> SnappyDecoder<'a> {
    fn new(body: &'a [u8]) -> Self {
        let blocks = body.get(XERIAL_HEADER.len()..).filter(|_| body.starts_with(&XERIAL_HEADER[..8]));
        Self { compressed: blocks.unwrap_or(body), framed: blocks.is_some(), block: io::Cursor::default() }
    }

    fn next_block(&mut self) -> io::Result<Vec<u8>> {
        let mut len = self.compressed.len();
        if self.framed {
            let mut prefix = [0; 4];
            self.compressed.read_exact(&mut prefix)?;
            len = u32::from_be_bytes(prefix) as usize;
        }
        let block = self.compressed.split_off(..len).ok_or(io::ErrorKind::UnexpectedEof)?;
        if snap::raw::decompress_len(block)? > block.len() * SNAPPY_MAX_EXPANSION {
            return Err(io::Error::other("a snappy block claims an impossible size"));
        }
        Ok(snap::raw::Decoder::new().decompress_vec(block)?)
    }
}

impl Read for SnappyDecoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 && !self.compressed.is_empty() {
            self.block = io::Cursor::new(self.next_block()?);
        }
        self.block.read(buffer)
    }
}

/// Reads the first frame's header, by section 3.1.1.1 of RFC 8878.
fn asks_for_large_window(body: &[u8]) -> bool {
    const SINGLE_SEGMENT: u8 = 1 << 5;

    let window_bytes = match *body {
        [_, _, _, _, flags, window, ..] if flags & SINGLE_SEGMENT == 0 => {
            (8 + u64::from(window & 7)) << (7 + (window >> 3))
        }
        _ => zstd::zstd_safe::get_frame_content_size(body).ok().flatten().unwrap_or(0),
    };
    window_bytes > 1 << ZSTD_USUAL_WINDOW_LOG
}
