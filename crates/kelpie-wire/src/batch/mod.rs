//! Record batches in format 2 (KIP-98), the same on the wire and on disk: a [`Header`], then the records, which are
//! compressed together.

mod builder;
mod compress;
mod decompress;
mod filter;
mod header;
mod lz4;
mod marker;
mod observer;
mod record;
mod source;
mod validate;

use std::iter;
use std::ops::ControlFlow;

pub use builder::BatchBuilder;
use bytes::{Buf, Bytes};
pub use compress::{Codec, Compression};
pub use filter::Keyed;
pub use header::{Attributes, HEADER_BYTES, Header, Producer, ProducerStamp, TimestampType};
pub use marker::{Marker, TxnResult};
pub use observer::Observer;
pub use record::{Outline, Record, Unpacked};
pub use validate::{BadRecord, Refusal, Rules, validate, validate_observed};

use crate::{Offset, Timestamp};

/// The most that a batch's records may take once decompressed. It bounds the work that one small batch can cause.
pub const MAX_DECOMPRESSED_BYTES: usize = 256 << 20;

/// Why bytes are not a batch.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum BatchError {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch claims an impossible length, {0}")]
    Length(i32),
    #[error("the batch is in message format {0}, and only format 2 is supported")]
    Format(i8),
    #[error("the batch's checksum does not match its contents")]
    Checksum,
    #[error("the batch names an unknown compression codec, {0}")]
    UnknownCodec(i16),
    #[error("the batch cannot be decompressed: {0}")]
    Decompression(String),
    #[error("the batch's records take more than {limit_bytes} bytes once decompressed")]
    Expansion { limit_bytes: usize },
    #[error("{0}")]
    Malformed(&'static str),
}

/// One batch. Its body shares the bytes that it was read from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    /// The fixed part.
    pub header: Header,
    /// The records, compressed if the header says so.
    pub body: Bytes,
}

impl Batch {
    /// Takes the first batch off `bytes`, without verifying it. On an error, `bytes` is left as it was.
    pub fn split_from(bytes: &mut Bytes) -> Result<Self, BatchError> {
        let header = Header::parse(bytes)?;
        if bytes.len() < header.size {
            return Err(BatchError::Truncated);
        }
        bytes.advance(HEADER_BYTES);
        Ok(Self { header, body: bytes.split_to(header.size - HEADER_BYTES) })
    }

    /// Checks the checksum.
    pub fn verify(&self) -> Result<(), BatchError> {
        self.header.verify(&self.body)
    }

    /// The batch as it is sent and stored.
    pub fn to_vec(&self) -> Vec<u8> {
        [&self.header.to_array()[..], &self.body].concat()
    }

    /// Decodes every record, which takes as much memory as the records do once decompressed.
    pub fn records(&self) -> Result<Vec<Record>, BatchError> {
        let mut unpacked = self.unpack()?;
        iter::from_fn(|| unpacked.next_where(|_| true).transpose()).collect()
    }

    /// Decompresses the records, to be decoded as they are needed.
    pub fn unpack(&self) -> Result<Unpacked, BatchError> {
        Unpacked::new(self)
    }

    /// Sets the size and the checksum, after a change to the body or to a field that the checksum covers.
    pub fn seal(&mut self) {
        self.header.size = HEADER_BYTES + self.body.len();
        self.header.checksum = self.header.checksum_with(&self.body);
    }
}

/// Shows `visit` each record's outline in turn, in constant memory, and decompresses little more than it looks at.
///
/// Gives what `visit` broke off with, if it did. Fails with [`BatchError::Expansion`] past `limit_bytes`.
pub fn skim<T>(
    header: &Header,
    body: &[u8],
    limit_bytes: usize,
    visit: impl FnMut(Outline) -> ControlFlow<T>,
) -> Result<Option<T>, BatchError> {
    skim_observed(header, body, limit_bytes, &mut (), visit)
}

/// Shows `observer` every record, in constant memory. Fails with [`BatchError::Expansion`] past `limit_bytes`.
pub fn observe(
    header: &Header,
    body: &[u8],
    limit_bytes: usize,
    observer: &mut impl Observer,
) -> Result<(), BatchError> {
    skim_observed(header, body, limit_bytes, observer, |_| ControlFlow::<()>::Continue(())).map(drop)
}

fn skim_observed<T>(
    header: &Header,
    body: &[u8],
    limit_bytes: usize,
    observer: &mut impl Observer,
    visit: impl FnMut(Outline) -> ControlFlow<T>,
) -> Result<Option<T>, BatchError> {
    match header.attributes.codec()? {
        Codec::None => record::skim_all(header, &mut { body }, observer, visit),
        codec => {
            decompress::streaming(codec, body, limit_bytes, |stream| record::skim_all(header, stream, observer, visit))
        }
    }
}

/// The offset and the time of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// Where the record is.
    pub offset: Offset,
    /// What its timestamp is.
    pub timestamp: Timestamp,
}
