//! Where the bytes of records come from: a slice, or a stream that decompresses.

use super::BatchError;

pub(super) const CUT_SHORT: BatchError = BatchError::Malformed("the batch ends before its last record does");

/// One parser serves all sources, whether they keep contents or skip them.
pub(super) trait Source {
    /// What is kept of a key or a value.
    type Contents;

    fn byte(&mut self) -> Result<u8, BatchError>;
    fn contents(&mut self, len: usize) -> Result<Self::Contents, BatchError>;
    /// The same, but also lends them to `look`, unless they are too large to gather.
    fn shown_contents(&mut self, len: usize, look: impl FnOnce(Option<&[u8]>)) -> Result<Self::Contents, BatchError>;
    fn is_exhausted(&mut self) -> Result<bool, BatchError>;
}

impl<'a> Source for &'a [u8] {
    type Contents = &'a [u8];

    #[inline]
    fn byte(&mut self) -> Result<u8, BatchError> {
        if let Some(byte) = self.split_off_first() { Ok(*byte) } else { Err(CUT_SHORT) }
    }

    #[inline]
    fn contents(&mut self, len: usize) -> Result<&'a [u8], BatchError> {
        if let Some(contents) = self.split_off(..len) { Ok(contents) } else { Err(CUT_SHORT) }
    }

    #[inline(always)]
    fn shown_contents(&mut self, len: usize, look: impl FnOnce(Option<&[u8]>)) -> Result<&'a [u8], BatchError> {
        let contents = self.contents(len)?;
        look(Some(contents));
        Ok(contents)
    }

    fn is_exhausted(&mut self) -> Result<bool, BatchError> {
        Ok(self.is_empty())
    }
}
