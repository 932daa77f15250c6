//! The codecs, and compression in the forms that every client reads.

use std::io::{self, Read, Write};

use flate2::write::GzEncoder;
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

/// What the Java client's snappy library writes before its blocks: a magic string and two version numbers.
pub(super) const XERIAL_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_BLOCK_BYTES: u64 = 32 << 10;

/// How a batch's records are compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// They are not.
    None = 0,
    /// One or more gzip members.
    Gzip = 1,
    /// One raw snappy block, or several in xerial's frame.
    Snappy = 2,
    /// An LZ4 frame of independent blocks.
    Lz4 = 3,
    /// One or more Zstandard frames.
    Zstd = 4,
}

impl Codec {
    /// Every codec, in the order of their ids.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
}

/// A codec, and how hard it should try.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compression {
    /// The codec.
    pub codec: Codec,
    /// The level, for gzip and zstd. `None` is the codec's default.
    pub level: Option<i32>,
}

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        Self { codec, level: None }
    }
}

impl Compression {
    /// Compresses all of `plain`. Fails with [`io::ErrorKind::FileTooLarge`] as soon as the result passes the limit.
    pub(super) fn compress(self, plain: &mut impl Read, limit_bytes: usize) -> io::Result<Vec<u8>> {
        let mut output = Bounded { bytes: Vec::new(), limit_bytes };
        match self.codec {
            Codec::None => drop(io::copy(plain, &mut output)?),
            Codec::Gzip => {
                let level = self.level.and_then(|level| u32::try_from(level).ok());
                let mut encoder = GzEncoder::new(&mut output, level.map(flate2::Compression::new).unwrap_or_default());
                io::copy(plain, &mut encoder)?;
                encoder.finish()?;
            }
            Codec::Snappy => write_xerial(plain, &mut output)?,
            Codec::Lz4 => {
                let mut encoder =
                    FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), &mut output);
                io::copy(plain, &mut encoder)?;
                encoder.finish()?;
            }
            Codec::Zstd => {
                let mut encoder =
                    zstd::Encoder::new(&mut output, self.level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL))?;
                // The highest levels would otherwise take a 128 MiB window, here and in every reader.
                encoder.window_log(21)?;
                io::copy(plain, &mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(output.bytes)
    }
}

fn write_xerial(plain: &mut impl Read, output: &mut impl Write) -> io::Result<()> {
    output.write_all(XERIAL_HEADER)?;
    let (mut encoder, mut block) = (snap::raw::Encoder::new(), Vec::new());
    while plain.take(XERIAL_BLOCK_BYTES).read_to_end(&mut block)? > 0 {
        let compressed = encoder.compress_vec(&block)?;
        output.write_all(&(compressed.len() as u32).to_be_bytes())?;
        output.write_all(&compressed)?;
        block.clear();
    }
    Ok(())
}

struct Bounded {
    bytes: Vec<u8>,
    limit_bytes: usize,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > self.limit_bytes - self.bytes.len() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
