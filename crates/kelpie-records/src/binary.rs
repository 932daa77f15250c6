//! The integers that Avro and Protobuf share, and the ways in which their bytes can be wrong.

/// Why bytes do not fit their schema. It continues a sentence that begins with the key or the value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("ends too soon")]
    CutShort,
    #[error("goes on after its last field")]
    Leftover,
    #[error("is nested more than {} deep", crate::json::MAX_DEPTH)]
    TooDeep,
    #[error("would take more than {} MiB as JSON", crate::json::MAX_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Other(&'static str),
}

#[inline]
pub(crate) fn read(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(Malformed::CutShort)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Malformed::Other("has an integer of more than 64 bits"))
}

#[inline]
pub(crate) fn read_signed(bytes: &mut &[u8]) -> Result<i64, Malformed> {
    read(bytes).map(unzigzag)
}

#[inline]
pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

#[inline]
pub(crate) fn take<'a>(bytes: &mut &'a [u8], length: impl TryInto<usize>) -> Result<&'a [u8], Malformed> {
    length.try_into().ok().and_then(|length| bytes.split_off(..length)).ok_or(Malformed::CutShort)
}

#[inline]
pub(crate) fn take_array<const LENGTH: usize>(bytes: &mut &[u8]) -> Result<[u8; LENGTH], Malformed> {
    let (array, rest) = bytes.split_first_chunk().ok_or(Malformed::CutShort)?;
    *bytes = rest;
    Ok(*array)
}
