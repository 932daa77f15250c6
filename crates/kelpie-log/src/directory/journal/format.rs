//! `kelpie-journal-N`: the bytes of the journal's files.
//!
//! A file is a row of frames. Each is a [`Header`], in the form of Kelpie's [small files](crate::checksummed), then a
//! [`Body`], then zeros up to a whole sector. A file is written again from its start in every *generation*, and the first
//! frame names the present one. What follows the last frame of that generation means nothing.

use std::io;
use std::path::{Path, PathBuf};

use kelpie_host::fs::File;
use kelpie_wire::{Bytes, Message, Str, crc32c};

use crate::synced::SyncedPoint;
use crate::{checksummed, files};

const PREFIX: &str = "kelpie-journal-";
const VERSION: i16 = 0;
const HEADER_BYTES: usize = 26;
/// Frames are whole sectors, so that no write touches a sector that has been acknowledged.
pub(super) const LEAST_SECTOR_BYTES: usize = 512;
/// The most that a frame has in batches.
pub(super) const MAX_BATCH_BYTES: usize = 8 << 20;

/// Whole batches that have been appended to a segment.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub(crate) struct Entry {
    pub(crate) topic: Str,
    pub(crate) partition: i32,
    /// The entry counts only while the log's `kelpie-synced` has this tag.
    pub(crate) tag: i64,
    /// Where the batches end.
    pub(crate) end: SyncedPoint,
    pub(crate) batches: Bytes,
}

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
struct Header {
    generation: i64,
    body_bytes: u32,
    body_checksum: u32,
    /// With the header and the zeros.
    frame_bytes: u32,
}

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
struct Body {
    entries: Vec<Entry>,
}

/// A frame that is ready to be written.
pub(super) struct Frame {
    header: Header,
    body: Vec<u8>,
}

/// Reads the frames of one file.
pub(super) struct Frames {
    path: PathBuf,
    file: File,
    len: u64,
    position: u64,
    generation: Option<i64>,
}

pub(super) fn path_of(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("{PREFIX}{number}"))
}

/// The numbers of a directory's journal files.
pub(super) fn numbers_in(directory: &Path) -> io::Result<Vec<u64>> {
    let number = |name: &String| name.strip_prefix(PREFIX)?.parse::<u32>().ok().map(u64::from);
    Ok(files::names_in(directory)?.iter().filter_map(number).collect())
}

impl Entry {
    /// Where in the segment the batches begin.
    pub(super) fn position(&self) -> u64 {
        u64::from(self.end.size).saturating_sub(self.batches.len() as u64)
    }
}

impl Frame {
    pub(super) fn new(generation: i64, entries: Vec<Entry>, sector_bytes: usize) -> Self {
        let body = Body { entries }.to_bytes(VERSION);
        let frame_bytes = (HEADER_BYTES + body.len()).next_multiple_of(sector_bytes) as u32;
        let header =
            Header { generation, body_bytes: body.len() as u32, body_checksum: crc32c::of(&body), frame_bytes };
        Self { header, body }
    }

    pub(super) fn len(&self) -> usize {
        self.header.frame_bytes as usize
    }

    /// Appends all of it but the zeros.
    pub(super) fn write_to(&self, buffer: &mut Vec<u8>) {
        buffer.extend(checksummed::encode(&self.header, VERSION));
        buffer.extend(&self.body);
    }
}

impl Frames {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { path: path.to_owned(), len: file.metadata()?.len(), file, position: 0, generation: None })
    }

    /// The entries of the next good frame.
    ///
    /// A bad frame may be damage, and not the torn last one. So it is passed over: the logs that have later entries then
    /// show a hole, and are not taken to end there.
    pub(super) fn next_entries(&mut self) -> io::Result<Option<Vec<Entry>>> {
        let expected_at = self.position;
        while let Some((position, header)) = self.next_header()? {
            self.position = position + u64::from(header.frame_bytes);
            let body = self.read(position + HEADER_BYTES as u64, header.body_bytes as usize)?;
            let body = body.filter(|body| crc32c::of(body) == header.body_checksum);
            if let Some(Body { entries }) = body.and_then(|body| Body::from_bytes(&body, VERSION).ok()) {
                if position > expected_at {
                    tracing::warn!(path = ?self.path, byte = expected_at, "passing over a bad frame of the journal");
                }
                return Ok(Some(entries));
            }
        }
        Ok(None)
    }

    /// The next header of the generation and its position. It is sought as far as one bad frame can reach.
    fn next_header(&mut self) -> io::Result<Option<(u64, Header)>> {
        let Some(first) = self.read(self.position, HEADER_BYTES)? else { return Ok(None) };
        if let Some(header) = self.parse_header(first.clone()) {
            return Ok(Some((self.position, header)));
        } else if self.position == 0 && first.iter().all(|&byte| byte == 0) {
            // The file is retired.
            return Ok(None);
        }
        let (start, reach) = (self.position, (self.len - self.position).min(2 * MAX_BATCH_BYTES as u64) as usize);
        let window = self.read(start, reach)?.unwrap_or_default();
        let mut sectors = (0..=reach - HEADER_BYTES).step_by(LEAST_SECTOR_BYTES);
        Ok(sectors.find_map(|at| Some((start + at as u64, self.parse_header(window.slice(at..at + HEADER_BYTES))?))))
    }

    fn parse_header(&mut self, bytes: Bytes) -> Option<Header> {
        checksummed::decode(bytes, VERSION).filter(|header: &Header| {
            header.frame_bytes as usize > HEADER_BYTES
                && *self.generation.get_or_insert(header.generation) == header.generation
        })
    }

    /// `None` if the file ends sooner.
    fn read(&self, position: u64, len: usize) -> io::Result<Option<Bytes>> {
        let (range, mut bytes) = (position..position + len as u64, Vec::new());
        if range.end > self.len {
            return Ok(None);
        }
        self.file.read_blocking(range, &mut bytes).map(|()| Some(bytes.into()))
    }
}
