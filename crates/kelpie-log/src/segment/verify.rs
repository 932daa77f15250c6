//! Reading a segment that may be damaged, batch by batch, with every checksum checked.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crc_fast::{CrcAlgorithm, Digest};
use kelpie_host::fs::File;
use kelpie_wire::batch::{BatchError, HEADER_BYTES, Header};
use kelpie_wire::{Offset, crc32c};

use super::patched::{PatchedFile, Piece};

const BUFFER_BYTES: u64 = 256 << 10;
/// A batch begins with an int64 offset and an int32 length of the rest.
const PREFIX_BYTES: u64 = 12;
pub(super) const MISPLACED: BatchError =
    BatchError::Malformed("the batch's offsets do not follow from those around it");

/// Where a segment stops making sense.
#[derive(Debug)]
pub(crate) struct Damage {
    pub(crate) position: u64,
    pub(crate) cause: BatchError,
}

pub(crate) struct Verifier {
    reader: BufReader<PatchedFile>,
    base: Offset,
    position: u64,
    len: u64,
    /// Where the segment's offsets end, if that is known.
    end: Option<Offset>,
}

impl Verifier {
    /// Starts at a boundary between batches.
    pub(crate) fn open(path: &Path, base: Offset, position: u64) -> io::Result<Self> {
        Self::open_patched(path, &[], base, position)
    }

    /// Reads the segment as it would be with the pieces.
    pub(crate) fn open_patched(path: &Path, pieces: &[Piece], base: Offset, position: u64) -> io::Result<Self> {
        let mut file = PatchedFile::open(path, pieces)?;
        let len = file.len();
        file.seek(SeekFrom::Start(position))?;
        let reader = BufReader::with_capacity(len.saturating_sub(position).min(BUFFER_BYTES) as usize, file);
        Ok(Self { reader, base, position, len, end: None })
    }

    /// Takes the segment to have so many bytes, and no offset from `end` on.
    pub(crate) fn up_to(self, len: u64, end: Option<Offset>) -> Self {
        Self { len, end, ..self }
    }

    pub(crate) fn file(&self) -> &File {
        self.reader.get_ref().file()
    }

    /// Where the next batch begins.
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Goes on from where a bad batch's length leads, and gives that position.
    pub(crate) fn skip(&mut self, damage: &Damage) -> io::Result<u64> {
        let mut length = [0; 4];
        self.reader.seek(SeekFrom::Start(damage.position + PREFIX_BYTES - 4))?;
        self.reader.read_exact(&mut length)?;
        self.resume_at(damage.position + PREFIX_BYTES + u64::from(u32::from_be_bytes(length)))
    }

    /// The position and the header of the first good batch that the lengths of bad ones lead to.
    ///
    /// It passes only batches whose headers make sense. Any other bytes may be the value of a record.
    pub(crate) fn good_batch_after(&mut self, damage: &Damage, lowest: Offset) -> Option<(u64, Header)> {
        let mut position = self.skip(damage).ok()?;
        loop {
            match self.next_batch(lowest).ok()? {
                Ok(header) => return Some((position, header?)),
                Err(next) if [BatchError::Checksum, MISPLACED].contains(&next.cause) => {
                    position = self.skip(&next).ok()?;
                }
                Err(_) => return None,
            }
        }
    }

    /// Goes on from a position, and gives it.
    pub(crate) fn resume_at(&mut self, position: u64) -> io::Result<u64> {
        self.position = position;
        self.reader.seek(SeekFrom::Start(position))
    }

    /// The next batch, which must not begin before `lowest`. `None` at the end of the file.
    pub(crate) fn next_batch(&mut self, lowest: Offset) -> io::Result<Result<Option<Header>, Damage>> {
        let position = self.position;
        if position >= self.len {
            return Ok(Ok(None));
        }
        Ok(self.read_batch(lowest)?.map(Some).map_err(|cause| Damage { position, cause }))
    }

    /// Whether a good batch begins anywhere after `damage`, which tells a flaw in the middle from a torn end.
    pub(crate) fn has_batch_after(&mut self, damage: &Damage, lowest: Offset) -> io::Result<bool> {
        let mut window = Vec::new();
        for start in (damage.position + 1..self.len).step_by(BUFFER_BYTES as usize) {
            let end = self.len.min(start + BUFFER_BYTES + HEADER_BYTES as u64);
            self.reader.get_ref().read_range(start..end, &mut window)?;
            for at in (0..window.len()).filter(|&at| Header::parse(&window[at..]).is_ok()) {
                self.position = self.reader.seek(SeekFrom::Start(start + at as u64))?;
                if self.read_batch(lowest)?.is_ok() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The format of the message at `damage`, if it is a real one in format 0 or 1, and not garbage that looks so.
    pub(crate) fn old_format_at(&mut self, damage: &Damage) -> io::Result<Option<i8>> {
        let BatchError::Format(format @ (0 | 1)) = damage.cause else { return Ok(None) };
        // Such a message is an int64 offset, an int32 length, and a CRC-32 of the rest.
        let (mut length, mut checksum, mut hasher) = ([0; 4], [0; 4], Digest::new(CrcAlgorithm::Crc32IsoHdlc));
        self.reader.seek(SeekFrom::Start(damage.position + 8))?;
        self.reader.read_exact(&mut length)?;
        self.reader.read_exact(&mut checksum)?;
        self.feed(u64::from(u32::from_be_bytes(length)) - 4, |bytes| hasher.update(bytes))?;
        Ok((hasher.finalize() == u32::from_be_bytes(checksum).into()).then_some(format))
    }

    fn read_batch(&mut self, lowest: Offset) -> io::Result<Result<Header, BatchError>> {
        let (mut bytes, left) = ([0; HEADER_BYTES], self.len - self.position);
        let bytes = &mut bytes[..left.min(HEADER_BYTES as u64) as usize];
        self.reader.read_exact(bytes)?;
        let header = match Header::parse(bytes) {
            Ok(header) if header.size as u64 > left => return Ok(Err(BatchError::Truncated)),
            Ok(header) if !self.fits(&header, lowest) => return Ok(Err(MISPLACED)),
            Ok(header) => header,
            Err(cause) => return Ok(Err(cause)),
        };
        let mut checksum = header.checksum_with(&[]);
        self.feed((header.size - HEADER_BYTES) as u64, |bytes| checksum = crc32c::extend(checksum, bytes))?;
        self.position += header.size as u64;
        if checksum != header.checksum {
            return Ok(Err(BatchError::Checksum));
        }
        Ok(if header.base_offset > lowest && self.overshoots(&header, lowest)? { Err(MISPLACED) } else { Ok(header) })
    }

    /// Whether the batch that was just read runs into the next, and would fit in the gap before it. No checksum covers
    /// a base offset, and one that has become larger would otherwise pass, with the blame on the batches after it.
    fn overshoots(&self, header: &Header, lowest: Offset) -> io::Result<bool> {
        let (mut next, mut bytes) = (self.reader.buffer(), Vec::new());
        if self.position + HEADER_BYTES as u64 > self.len {
            return Ok(false);
        } else if next.len() < HEADER_BYTES {
            self.reader.get_ref().read_range(self.position..self.position + HEADER_BYTES as u64, &mut bytes)?;
            next = &bytes;
        }
        let overlapped = lowest + i64::from(header.last_offset_delta) + 1..header.next_offset();
        Ok(Header::parse(next).is_ok_and(|next| overlapped.contains(&next.base_offset)))
    }

    /// Offsets may skip, as they do after compaction. They and the positions must fit the index's int32s.
    fn fits(&self, header: &Header, lowest: Offset) -> bool {
        let limit = i32::MAX.into();
        let in_order = header.base_offset >= lowest && header.last_offset_delta >= 0;
        let is_within = || self.end.is_none_or(|end| header.last_offset() < end);
        in_order
            && is_within()
            && header.last_offset() - self.base <= limit
            && (self.position + header.size as u64) as i64 <= limit
    }

    /// Shows `consume` the next `len` bytes, or as many as there are, a buffer at a time.
    fn feed(&mut self, len: u64, mut consume: impl FnMut(&[u8])) -> io::Result<()> {
        let mut part = (&mut self.reader).take(len);
        while let bytes @ [_, ..] = part.fill_buf()? {
            consume(bytes);
            let len = bytes.len();
            part.consume(len);
        }
        Ok(())
    }
}
