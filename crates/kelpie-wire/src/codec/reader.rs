//! Reading values from untrusted bytes.

use bytes::Bytes;

use super::{Message, Wire};

/// The most that decoding one frame may allocate, which is enough for 100,000 partitions in a Fetch.
const ALLOCATION_BUDGET_BYTES: usize = 8 << 20;

/// Why bytes are not the message that they should be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum DecodeError {
    #[error("the message ends in the middle of a field")]
    Truncated,
    #[error("a varint is longer than 32 bits")]
    LongVarint,
    #[error("a field that may not be null is null")]
    UnexpectedNull,
    #[error("a string is not UTF-8")]
    NotUtf8,
    #[error("a string is longer than 32,767 bytes")]
    LongString,
    #[error("the message's arrays would take more than {} MiB of memory", ALLOCATION_BUDGET_BYTES >> 20)]
    OverBudget,
    #[error("tagged field {tag} does not exist in version {version}")]
    TagTooEarly { tag: u32, version: i16 },
    #[error("{value} is not a known {name}")]
    UnknownValue { name: &'static str, value: i64 },
    #[error("{message} version {version} is not supported")]
    UnsupportedVersion { message: &'static str, version: i16 },
}

/// A position in a frame, and what is left of the frame's allocation budget.
#[derive(Debug)]
pub struct Reader<'a> {
    frame: &'a Bytes,
    rest: &'a [u8],
    budget_bytes: usize,
    version: i16,
    flexible: bool,
}

impl<'a> Reader<'a> {
    /// Starts at the beginning of `frame`, in the encoding that is not flexible.
    pub fn new(frame: &'a Bytes) -> Self {
        Self { frame, rest: frame, budget_bytes: ALLOCATION_BUDGET_BYTES, version: 0, flexible: false }
    }

    /// For what a broker has written itself, and must be able to read at any size. The budget grows with the bytes.
    pub fn of_own(bytes: &'a Bytes) -> Self {
        Self { budget_bytes: ALLOCATION_BUDGET_BYTES + 8 * bytes.len(), ..Self::new(bytes) }
    }

    /// Reads a whole message.
    pub fn message<M: Message>(&mut self, version: i16) -> Result<M, DecodeError> {
        if !M::VERSIONS.contains(&version) {
            return Err(DecodeError::UnsupportedVersion { message: M::NAME, version });
        }
        (self.version, self.flexible) = (version, M::is_flexible(version));
        self.get()
    }

    /// Reads one value.
    #[inline]
    pub fn get<T: Wire>(&mut self) -> Result<T, DecodeError> {
        T::decode(self)
    }

    /// The version of the message being read.
    #[inline]
    pub fn version(&self) -> i16 {
        self.version
    }

    /// Reads a number in groups of seven bits, lowest first.
    #[inline]
    pub fn unsigned_varint(&mut self) -> Result<u32, DecodeError> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| DecodeError::LongVarint);
            }
        }
        Err(DecodeError::LongVarint)
    }

    /// Hands each tagged field to `visit`, with a reader that ends where the field does.
    #[inline]
    pub fn tagged_fields(
        &mut self,
        mut visit: impl FnMut(u32, &mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let count = if self.flexible { self.unsigned_varint()? } else { 0 };
        for _ in 0..count {
            let (tag, size) = (self.unsigned_varint()?, self.unsigned_varint()?);
            let field = self.take(size as usize)?;
            let after = std::mem::replace(&mut self.rest, field);
            visit(tag, self)?;
            self.rest = after;
        }
        Ok(())
    }

    /// Passes the tagged fields at the end of a flexible header. None is defined.
    pub(crate) fn skip_header_tags(&mut self) -> Result<(), DecodeError> {
        self.flexible = true;
        self.tagged_fields(|_, _| Ok(()))
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(*array)
    }

    /// Reads a length, which is a `Fixed` unless the version is flexible. `None` is null.
    #[inline]
    pub(super) fn length<Fixed: Wire + TryInto<usize>>(&mut self) -> Result<Option<usize>, DecodeError> {
        let length = match self.flexible {
            true => (self.unsigned_varint()? as usize).checked_sub(1),
            false => self.get::<Fixed>()?.try_into().ok(),
        };
        // Whatever a length counts takes at least a byte.
        if length.is_some_and(|length| length > self.rest.len()) { Err(DecodeError::Truncated) } else { Ok(length) }
    }

    #[inline]
    pub(super) fn share(&mut self, length: usize) -> Result<Bytes, DecodeError> {
        Ok(self.frame.slice_ref(self.take(length)?))
    }

    #[inline]
    pub(super) fn allocate<T>(&mut self, count: usize) -> Result<Vec<T>, DecodeError> {
        let bytes = count.saturating_mul(size_of::<T>());
        self.budget_bytes = self.budget_bytes.checked_sub(bytes).ok_or(DecodeError::OverBudget)?;
        Ok(Vec::with_capacity(count))
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        self.rest.split_off(..length).ok_or(DecodeError::Truncated)
    }
}
