//! Sorting more records than fit in memory.
//!
//! Each time that the memory is full, it is sorted and written to a temporary file as one run. The runs are merged by
//! their keys alone, so that only one record at a time is read back, however large the records are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::vec;

use bytes::{Buf, BufMut};
use kelpie_wire::{Bytes, Offset, Timestamp};

/// A key and the length of what follows it, in a run.
const HEAD_BYTES: usize = 28;
/// The runs share the budget for their buffers, within these limits.
const BUFFER_BYTES: Range<usize> = 256..256 << 10;

/// A record's place in the order of time. Records of the same time go by partition, and then by offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey {
    /// Its time.
    pub timestamp: Timestamp,
    /// The number of its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: Offset,
}

type Index = Vec<(SortKey, Range<usize>)>;

#[derive(Debug)]
pub(crate) struct Sorter {
    budget_bytes: usize,
    contents: Vec<u8>,
    index: Index,
    /// It has no name, so it goes with the process.
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub(crate) fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, contents: Vec::new(), index: Vec::new(), file: None, runs: Vec::new() }
    }

    /// Adds the bytes that `write` appends.
    pub(crate) fn push(&mut self, key: SortKey, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.contents.len();
        write(&mut self.contents);
        self.index.push((key, start..self.contents.len()));
        if self.contents.len() + size_of_val(&self.index[..]) >= self.budget_bytes { self.spill() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> io::Result<Sorted> {
        if self.file.is_some() {
            self.spill()?;
        }
        let Some(file) = self.file.map(Arc::new) else {
            self.index.sort_unstable_by_key(|&(key, _)| key);
            return Ok(Sorted::InMemory { contents: self.contents.into(), index: self.index.into_iter() });
        };
        drop((self.contents, self.index));
        let capacity = (self.budget_bytes / self.runs.len()).clamp(BUFFER_BYTES.start, BUFFER_BYTES.end);
        let open = |unread| BufReader::with_capacity(capacity, Run { file: Arc::clone(&file), unread });
        let mut runs: Vec<_> = self.runs.into_iter().map(open).collect();
        let heads = runs.iter_mut().enumerate().filter_map(|(number, run)| read_head(run, number).transpose());
        Ok(Sorted::OnDisk { heads: heads.collect::<io::Result<_>>()?, runs })
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.stream_position()?;
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES.end, file);
        self.index.sort_unstable_by_key(|&(key, _)| key);
        for (key, place) in self.index.drain(..) {
            let mut head = [0; HEAD_BYTES];
            let mut fields = &mut head[..];
            fields.put_i64(key.timestamp.0);
            fields.put_i32(key.partition);
            fields.put_i64(key.offset.0);
            fields.put_u64(place.len() as u64);
            writer.write_all(&head)?;
            writer.write_all(&self.contents[place])?;
        }
        self.contents.clear();
        // Asking for the position flushes the writer.
        self.runs.push(start..writer.stream_position()?);
        Ok(())
    }
}

/// What was pushed, in the order of its keys.
#[derive(Debug)]
pub(crate) enum Sorted {
    InMemory { contents: Bytes, index: vec::IntoIter<(SortKey, Range<usize>)> },
    OnDisk { runs: Vec<BufReader<Run>>, heads: BinaryHeap<Head> },
}

/// The key and the length of a run's next record, and the number of that run.
type Head = Reverse<(SortKey, usize, usize)>;

impl Sorted {
    pub(crate) fn next(&mut self) -> io::Result<Option<(SortKey, Bytes)>> {
        match self {
            Self::InMemory { contents, index } => Ok(index.next().map(|(key, place)| (key, contents.slice(place)))),
            Self::OnDisk { runs, heads } => {
                let Some(Reverse((key, length, number))) = heads.pop() else { return Ok(None) };
                let mut contents = vec![0; length];
                runs[number].read_exact(&mut contents)?;
                heads.extend(read_head(&mut runs[number], number)?);
                Ok(Some((key, contents.into())))
            }
        }
    }
}

fn read_head(run: &mut BufReader<Run>, number: usize) -> io::Result<Option<Head>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut head = [0; HEAD_BYTES];
    run.read_exact(&mut head)?;
    let mut fields = &head[..];
    let timestamp = Timestamp(fields.get_i64());
    let partition = fields.get_i32();
    let offset = Offset(fields.get_i64());
    Ok(Some(Reverse((SortKey { timestamp, partition, offset }, fields.get_u64() as usize, number))))
}

/// A part of the file.
#[derive(Debug)]
pub(crate) struct Run {
    file: Arc<File>,
    unread: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(usize::try_from(self.unread.end - self.unread.start).unwrap_or(usize::MAX));
        self.file.read_exact_at(&mut buffer[..length], self.unread.start)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use fastrand::Rng;

    use super::*;

    #[test]
    fn everything_comes_back_in_order_whatever_the_budget() {
        for (seed, budget_bytes) in (0..).zip([1, 300, 5_000, 1 << 20]) {
            let (mut random, mut sorter) = (Rng::with_seed(seed), Sorter::new(budget_bytes));
            let mut entry = |offset| {
                let (timestamp, partition) = (Timestamp(random.i64(-1..50)), random.i32(0..3));
                let contents: Bytes = (0..random.usize(..600)).map(|_| random.u8(..)).collect();
                (SortKey { timestamp, partition, offset: Offset(offset) }, contents)
            };
            let mut entries: Vec<_> = (0..400).map(&mut entry).collect();
            for (key, contents) in &entries {
                sorter.push(*key, |bytes| bytes.extend_from_slice(contents)).unwrap();
                assert!(sorter.contents.len() < budget_bytes);
            }
            let mut sorted = sorter.finish().unwrap();
            entries.sort();
            assert_eq!(
                iter::from_fn(|| sorted.next().unwrap()).collect::<Vec<_>>(),
                entries,
                "in {budget_bytes} bytes"
            );
        }
    }
}
