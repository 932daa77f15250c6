//! A segment's file as it would be with some parts replaced, for a tool that reads the journal and changes nothing.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use kelpie_host::fs::File;
use kelpie_wire::Bytes;

/// Bytes that belong at a position.
#[derive(Debug, Clone)]
pub(crate) struct Piece {
    pub(crate) position: u64,
    pub(crate) bytes: Bytes,
}

#[derive(Debug)]
pub(crate) struct PatchedFile {
    file: File,
    file_len: u64,
    /// In the order of their starts and of their ends. Where they overlap, they agree.
    pieces: Vec<Piece>,
    position: u64,
}

impl Piece {
    pub(crate) fn end(&self) -> u64 {
        self.position + self.bytes.len() as u64
    }
}

impl PatchedFile {
    pub(crate) fn open(path: &Path, pieces: &[Piece]) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { file_len: file.metadata()?.len(), file, pieces: pieces.to_vec(), position: 0 })
    }

    /// Without the pieces.
    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    pub(crate) fn len(&self) -> u64 {
        self.pieces.last().map_or(0, Piece::end).max(self.file_len)
    }

    /// Reads exactly `range` into `buffer`, in place of its contents.
    pub(crate) fn read_range(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<()> {
        if self.pieces.is_empty() {
            return self.file.read_blocking(range, buffer);
        }
        buffer.resize((range.end - range.start) as usize, 0);
        self.fill(buffer, range.start)
    }

    /// What neither the file nor a piece has is zeros, as in a hole.
    fn fill(&self, buffer: &mut [u8], start: u64) -> io::Result<()> {
        let end = start + buffer.len() as u64;
        let (stored, beyond) = buffer.split_at_mut((self.file_len.clamp(start, end) - start) as usize);
        self.file.read_exact_at(stored, start)?;
        beyond.fill(0);
        let first = self.pieces.partition_point(|piece| piece.end() <= start);
        for piece in self.pieces[first..].iter().take_while(|piece| piece.position < end) {
            let shared = piece.position.max(start)..piece.end().clamp(start, end);
            let within = |origin: u64| (shared.start - origin) as usize..(shared.end - origin) as usize;
            if !shared.is_empty() {
                buffer[within(start)].copy_from_slice(&piece.bytes[within(piece.position)]);
            }
        }
        Ok(())
    }
}

impl Read for PatchedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pieces.is_empty() {
            return self.file.read(buffer);
        }
        let len = buffer.len().min(self.len().saturating_sub(self.position) as usize);
        self.fill(&mut buffer[..len], self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for PatchedFile {
    /// Only from the start.
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        self.file.seek(to)
    }
}
