//! Writing values.

use super::{Message, Wire};

/// Encoded bytes, less the records that the sender supplies itself.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Encoded {
    /// Everything but the gaps.
    pub bytes: Vec<u8>,
    /// One for each [`Records::Deferred`](super::Records::Deferred), in order.
    pub gaps: Vec<Gap>,
}

/// A place where the sender must insert bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gap {
    /// The index in [`Encoded::bytes`] before which they go.
    pub at: usize,
    /// How many.
    pub len: usize,
}

/// Appends values to a buffer. It starts in the encoding that is not flexible.
#[derive(Debug, Default)]
pub struct Writer {
    output: Encoded,
    version: i16,
    flexible: bool,
}

impl Writer {
    /// A writer with room for so many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { output: Encoded { bytes: Vec::with_capacity(bytes), gaps: Vec::new() }, ..Self::default() }
    }

    /// A writer of single values in a flexible version.
    pub(crate) fn flexible() -> Self {
        Self { flexible: true, ..Self::default() }
    }

    /// Writes a whole message.
    pub fn message<M: Message>(&mut self, message: &M, version: i16) {
        assert!(M::VERSIONS.contains(&version), "{} has no version {version}", M::NAME);
        (self.version, self.flexible) = (version, M::is_flexible(version));
        self.put(message);
    }

    /// Writes one value.
    #[inline]
    pub fn put(&mut self, value: &impl Wire) {
        value.encode(self);
    }

    /// Writes an `Option` in a version that has no null for it.
    pub fn put_or_empty<T: Wire + Default>(&mut self, value: &Option<T>) {
        self.put(value.as_ref().unwrap_or(&T::default()));
    }

    /// The version of the message being written.
    #[inline]
    pub fn version(&self) -> i16 {
        self.version
    }

    /// Whether that version has varint lengths and tagged fields.
    #[inline]
    pub fn is_flexible(&self) -> bool {
        self.flexible
    }

    /// Writes a number in groups of seven bits, lowest first.
    #[inline]
    pub fn unsigned_varint(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.output.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.output.bytes.push(value as u8);
    }

    /// Writes a tag, and the size and bytes of whatever `write` writes.
    pub fn tagged_field(&mut self, tag: u32, write: impl FnOnce(&mut Self)) {
        let mut field = Self { version: self.version, ..Self::flexible() };
        write(&mut field);
        self.unsigned_varint(tag);
        self.unsigned_varint(field.output.bytes.len() as u32);
        self.raw(&field.output.bytes);
    }

    /// How much has been written, without the gaps.
    pub fn written_bytes(&self) -> usize {
        self.output.bytes.len()
    }

    /// What was written.
    pub fn finish(self) -> Encoded {
        self.output
    }

    #[inline]
    pub(crate) fn raw(&mut self, bytes: &[u8]) {
        self.output.bytes.extend_from_slice(bytes);
    }

    /// Writes a length, as `FIXED_BYTES` bytes unless the version is flexible. `None` is null.
    #[inline]
    pub(super) fn length<const FIXED_BYTES: usize>(&mut self, length: Option<usize>) {
        if self.flexible {
            self.unsigned_varint(length.map_or(0, |length| length as u32 + 1));
        } else {
            self.raw(&length.map_or(-1, |length| length as i32).to_be_bytes()[4 - FIXED_BYTES..]);
        }
    }

    pub(super) fn gap(&mut self, len: usize) {
        self.output.gaps.push(Gap { at: self.output.bytes.len(), len });
    }
}
