//! What the index keeps of some records.

use kelpie_wire::Timestamp;
use kelpie_wire::batch::{self, Batch, Observer};
use kelpie_wire::messages::find_candidates::{KEY_SCHEMA_HEADER, MAY_HAVE_SCHEMA, key_traits};

use super::bloom;
use super::spans::Spans;

/// A batch that is read for the index alone, and expands to more than this, is opaque.
const MAX_PLAIN_BYTES: usize = 16 << 20;
/// So are more keys than this. It keeps a frame under a MiB.
const MAX_KEYS: usize = 1 << 19;
/// Room for the keys of a usual batch.
const FIRST_KEYS: usize = 256;

/// The times and the keys of a batch, or of several. It is filled as an [`Observer`].
#[derive(Debug, Default)]
pub struct Digest {
    /// Whether some records could not be looked at.
    pub(super) is_opaque: bool,
    pub(super) spans: Spans,
    pub(super) key_traits: i8,
    pub(super) hashes: Vec<u64>,
}

impl Digest {
    /// Takes in a stored batch.
    pub(super) fn read(&mut self, batch: &Batch) {
        if !self.is_opaque && !batch.header.attributes.is_control() {
            self.is_opaque |= batch::observe(&batch.header, &batch.body, MAX_PLAIN_BYTES, self).is_err();
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.is_opaque |= other.is_opaque || self.hashes.len() + other.hashes.len() > MAX_KEYS;
        if !self.is_opaque {
            self.spans.absorb(other.spans);
            self.key_traits |= other.key_traits;
            self.hashes.extend_from_slice(&other.hashes);
        }
    }

    /// Gives every record this time.
    pub(super) fn stamp(&mut self, time: Timestamp) {
        self.spans = Spans::default();
        self.spans.add(time);
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.spans.heap_bytes() + self.hashes.capacity() * size_of::<u64>()
    }

    /// Says whether another key may be added.
    #[cold]
    fn make_room(&mut self) -> bool {
        self.is_opaque |= self.hashes.len() >= MAX_KEYS;
        if !self.is_opaque {
            self.hashes.reserve_exact(self.hashes.len().max(FIRST_KEYS).min(MAX_KEYS - self.hashes.len()));
        }
        !self.is_opaque
    }
}

impl Observer for Digest {
    #[inline]
    fn time(&mut self, time: Timestamp) {
        self.spans.add(time);
    }

    #[inline(always)]
    fn key(&mut self, key: &[u8]) {
        if self.hashes.len() < self.hashes.capacity() || self.make_room() {
            self.key_traits |= key_traits(key);
            self.hashes.push(bloom::hash(key));
        }
    }

    #[inline]
    fn header(&mut self, name: &[u8]) {
        if name == KEY_SCHEMA_HEADER {
            self.key_traits |= MAY_HAVE_SCHEMA;
        }
    }

    fn overlook(&mut self) {
        self.is_opaque = true;
    }
}
