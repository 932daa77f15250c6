//! What a file holds, and what a power cut may leave of it.

use std::ops::Range;

use fastrand::Rng;

/// Far less than on any disk, so that small records are torn as large ones would be.
const SECTOR_BYTES: usize = 32;

/// What a file held at one time.
#[derive(Debug, Clone, Default)]
pub(crate) struct Version {
    /// Zeros follow, which take no memory.
    stored: Vec<u8>,
    len: usize,
}

impl Version {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Fills as much of `buffer` as there is, and says how much that was.
    pub(crate) fn read(&self, buffer: &mut [u8], position: usize) -> usize {
        let len = buffer.len().min(self.len.saturating_sub(position));
        let stored = self.stored_in(position..position + len);
        buffer[..stored.len()].copy_from_slice(stored);
        buffer[stored.len()..len].fill(0);
        len
    }

    pub(crate) fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        bytes[..self.stored.len()].copy_from_slice(&self.stored);
        bytes
    }

    fn stored_in(&self, range: Range<usize>) -> &[u8] {
        self.stored.get(range.start..range.end.min(self.stored.len())).unwrap_or_default()
    }

    fn write(&mut self, bytes: &[u8], position: usize) {
        if bytes.is_empty() {
            return;
        }
        self.stored.resize(self.stored.len().max(position), 0);
        let (inside, beyond) = bytes.split_at(bytes.len().min(self.stored.len() - position));
        self.stored[position..][..inside.len()].copy_from_slice(inside);
        self.stored.extend_from_slice(beyond);
        self.len = self.len.max(self.stored.len());
    }

    fn set_len(&mut self, len: usize) {
        self.stored.truncate(len);
        self.len = len;
    }
}

/// How to take back one write or truncation. An append replaces nothing, so it keeps no bytes.
#[derive(Debug, Clone)]
struct Undo {
    position: usize,
    replaced: Vec<u8>,
    stored_len: usize,
    len: usize,
}

/// What a file has now, and the way back to what it had at its last sync.
#[derive(Debug, Clone, Default)]
pub(crate) struct Contents {
    current: Version,
    unsynced: Vec<Undo>,
}

impl Contents {
    pub(crate) fn synced(current: Version) -> Self {
        Self { current, unsynced: Vec::new() }
    }

    pub(crate) fn current(&self) -> &Version {
        &self.current
    }

    /// How many bytes at its start have not changed since the last sync.
    pub(crate) fn synced_len(&self) -> usize {
        self.unsynced.iter().map(|undo| undo.position.min(undo.len)).fold(self.current.len, usize::min)
    }

    pub(crate) fn write(&mut self, bytes: &[u8], position: usize) {
        self.remember(position..position + bytes.len());
        self.current.write(bytes, position);
    }

    pub(crate) fn set_len(&mut self, len: usize) {
        self.remember(len..usize::MAX);
        self.current.set_len(len);
    }

    /// This is no write, so no power cut takes it back.
    pub(crate) fn flip(&mut self, bit: usize) {
        let mut byte = [0];
        self.current.read(&mut byte, bit / 8);
        self.current.write(&[byte[0] ^ (1 << (bit % 8))], bit / 8);
    }

    pub(crate) fn sync(&mut self) {
        self.unsynced.clear();
    }

    pub(crate) fn oldest(&self) -> Version {
        self.after_changes(0)
    }

    /// Any one version, or a length between those of two with each sector from any, and zeros where that had none.
    pub(crate) fn after_cut(&self, random: &mut Rng) -> Version {
        let any = |random: &mut Rng| self.after_changes(random.usize(..=self.unsynced.len()));
        let mut left = if random.bool() { self.current.clone() } else { any(random) };
        if self.unsynced.is_empty() || random.bool() {
            return left;
        }
        let others = [&self.oldest(), &self.current, &any(random), &any(random)];
        let other = |random: &mut Rng| others[random.usize(..others.len())];
        if random.bool() {
            let len = other(random).len;
            left.set_len(random.usize(len.min(left.len)..=len.max(left.len)));
        }
        let stored_len = others.iter().map(|version| version.stored.len()).fold(left.stored.len(), usize::max);
        let sectors = self.synced_len() / SECTOR_BYTES..stored_len.min(left.len).div_ceil(SECTOR_BYTES);
        let odds = [1, 2, 8][random.usize(..3)];
        for start in sectors.map(|number| number * SECTOR_BYTES) {
            if random.u8(..odds) == 0 {
                let mut sector = [0; SECTOR_BYTES];
                other(random).read(&mut sector, start);
                left.write(&sector[..SECTOR_BYTES.min(left.len - start)], start);
            }
        }
        left
    }

    fn remember(&mut self, range: Range<usize>) {
        let (position, replaced) = (range.start, self.current.stored_in(range).to_vec());
        self.unsynced.push(Undo { position, replaced, stored_len: self.current.stored.len(), len: self.current.len });
    }

    /// What it held after the first `count` changes since the last sync.
    fn after_changes(&self, count: usize) -> Version {
        let mut version = self.current.clone();
        for undo in self.unsynced[count..].iter().rev() {
            version.stored.resize(undo.stored_len, 0);
            version.len = undo.len;
            version.write(&undo.replaced, undo.position);
        }
        version
    }
}
