//! Reading an LZ4 frame. The blocks themselves are `lz4_flex`'s.
//!
//! Its own reader of frames zeroes a whole block for each one. Go's clients declare blocks of 4 MiB, and zeroing those took
//! four times as long as decompressing batches of 45 KiB. It also accepts frames that a Java consumer would choke on.

use std::hash::Hasher;
use std::io::{self, Read};
use std::ops::Range;

use twox_hash::XxHash32;

/// The largest block that a frame can declare.
pub(super) const MAX_BLOCK_BYTES: usize = 4 << 20;

const MAGIC: &[u8] = b"\x04\x22\x4d\x18";
/// Version 1, with independent blocks and without a dictionary.
const FIXED_FLAGS: u8 = 0b0110_0000;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;
const UNCOMPRESSED: u32 = 1 << 31;

/// Reads a body that must be exactly one frame.
pub(super) struct Decoder<'a> {
    /// What is left, until the end mark has been passed.
    rest: Option<&'a [u8]>,
    flags: u8,
    declared_bytes: Option<u64>,
    total_bytes: u64,
    /// The checksum so far, if the frame has one that is to be checked.
    content: Option<XxHash32>,
    block: &'a mut [u8],
    unread: Range<usize>,
}

impl<'a> Decoder<'a> {
    /// `room` has [`MAX_BLOCK_BYTES`].
    pub(super) fn new(body: &'a [u8], room: &'a mut [u8]) -> io::Result<Self> {
        let descriptor = body.strip_prefix(MAGIC).ok_or_else(malformed)?;
        let mut rest = descriptor;
        let [flags, size_code] = take(&mut rest)?;
        let declared_bytes =
            (flags & CONTENT_SIZE != 0).then(|| take(&mut rest).map(u64::from_le_bytes)).transpose()?;
        let checksum = XxHash32::oneshot(0, &descriptor[..descriptor.len() - rest.len()]).to_le_bytes()[1];
        let is_supported = flags & !(BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM) == FIXED_FLAGS
            && matches!(size_code, 0x40 | 0x50 | 0x60 | 0x70);
        if !is_supported || take(&mut rest)? != [checksum] {
            return Err(malformed());
        }
        let block = &mut room[..1 << (8 + 2 * (size_code >> 4))];
        let content = (flags & CONTENT_CHECKSUM != 0).then(|| XxHash32::with_seed(0));
        Ok(Self { rest: Some(rest), flags, declared_bytes, total_bytes: 0, content, block, unread: 0..0 })
    }

    /// Passes over the checksum of the whole content, as Java's consumer does. The batch has a checksum of its own.
    pub(super) fn for_consumer(self) -> Self {
        Self { content: None, ..self }
    }

    /// Gives `None` once the frame has ended, and has passed its checks.
    pub(super) fn next_block(&mut self) -> io::Result<Option<&[u8]>> {
        let Some(rest) = &mut self.rest else { return Ok(None) };
        let size = u32::from_le_bytes(take(rest)?);
        if size == 0 {
            return self.finish().map(|()| None);
        }
        let stored = rest.split_off(..(size & !UNCOMPRESSED) as usize).filter(|it| it.len() <= self.block.len());
        let stored = stored.ok_or_else(malformed)?;
        if self.flags & BLOCK_CHECKSUMS != 0 {
            expect_checksum(rest, XxHash32::oneshot(0, stored))?;
        }
        let len = if size & UNCOMPRESSED == 0 {
            lz4_flex::block::decompress_into(stored, self.block).map_err(io::Error::other)?
        } else {
            self.block[..stored.len()].copy_from_slice(stored);
            stored.len()
        };
        self.total_bytes += len as u64;
        self.content.iter_mut().for_each(|content| content.write(&self.block[..len]));
        // Java's consumer takes an empty block for the end.
        if len == 0 { Err(malformed()) } else { Ok(Some(&self.block[..len])) }
    }

    fn finish(&mut self) -> io::Result<()> {
        let mut rest = self.rest.take().unwrap_or_default();
        if self.flags & CONTENT_CHECKSUM != 0 {
            match &self.content {
                Some(content) => expect_checksum(&mut rest, content.finish_32())?,
                None => _ = take::<4>(&mut rest)?,
            }
        }
        let is_whole = rest.is_empty() && self.declared_bytes.is_none_or(|declared| declared == self.total_bytes);
        if is_whole { Ok(()) } else { Err(malformed()) }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.unread = 0..self.next_block()?.map_or(0, <[u8]>::len);
        }
        let len = (&self.block[self.unread.clone()]).read(buffer)?;
        self.unread.start += len;
        Ok(len)
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> io::Result<[u8; N]> {
    let (bytes, after) = rest.split_first_chunk().ok_or_else(malformed)?;
    *rest = after;
    Ok(*bytes)
}

fn expect_checksum(rest: &mut &[u8], own: u32) -> io::Result<()> {
    if take(rest)? == own.to_le_bytes() { Ok(()) } else { Err(io::Error::other("an LZ4 checksum is wrong")) }
}

fn malformed() -> io::Error {
    io::Error::other("it is not one whole LZ4 frame of independent blocks")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

    use super::*;

    fn encode(info: FrameInfo, plain: &[u8]) -> Vec<u8> {
        let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
        encoder.write_all(plain).unwrap();
        encoder.finish().unwrap()
    }

    fn read_all(mut reader: impl Read) -> Option<Vec<u8>> {
        let mut plain = Vec::new();
        reader.read_to_end(&mut plain).ok().map(|_| plain)
    }

    #[test]
    fn it_reads_what_the_library_writes_and_nothing_that_the_library_refuses() {
        let mut room = vec![0; MAX_BLOCK_BYTES];
        let mut decode = |frame: &[u8]| Decoder::new(frame, &mut room).ok().and_then(read_all);
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (len, largest) = (if seed % 50 == 0 { 150_000 } else { random.usize(1..200) }, random.u8(..));
            let plain: Vec<_> = (0..len).map(|_| random.u8(..=largest >> (seed % 8))).collect();
            let info = FrameInfo::new()
                .block_size(if seed % 9 == 1 { BlockSize::Max256KB } else { BlockSize::Max64KB })
                .block_checksums(random.bool())
                .content_checksum(random.bool())
                .content_size(random.bool().then_some(len as u64));
            let mut frame = encode(info.clone(), &plain);
            assert_eq!(decode(&frame).as_ref(), Some(&plain), "seed {seed}");
            assert_eq!(decode(&frame[..random.usize(..frame.len())]), None, "seed {seed}");
            assert_eq!(decode(&frame.repeat(2)), None, "seed {seed}");
            assert_eq!(decode(&encode(info.block_mode(BlockMode::Linked), &plain)), None, "seed {seed}");
            *random.choice(&mut frame).unwrap() ^= 1 << random.u8(..8);
            let own = decode(&frame);
            assert!(own.is_none() || own == read_all(FrameDecoder::new(&frame[..])), "seed {seed}");
        }
    }
}
