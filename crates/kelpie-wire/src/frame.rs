//! Requests and responses as they travel: an int32 size, a header, and a message.
//!
//! The functions that decode take a frame without its size. Those that encode write the size too.

use bytes::Bytes;

use crate::messages::{ApiKey, Request};
use crate::{DecodeError, Encoded, Message, Reader, Str, Writer};

/// The length of the size that comes before every frame.
pub const SIZE_BYTES: usize = 4;

/// What comes before every request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestHeader {
    /// Which API. It may be one that has no [`ApiKey`].
    pub api_key: i16,
    /// The version of the request, and so of its response.
    pub version: i16,
    /// Echoed in the response.
    pub correlation_id: i32,
    /// What the client calls itself.
    pub client_id: Option<Str>,
}

/// A request whose header has been read, so that its type is known.
#[derive(Debug)]
pub struct RequestFrame<'a> {
    /// The header.
    pub header: RequestHeader,
    body: Reader<'a>,
}

impl<'a> RequestFrame<'a> {
    /// Reads the header.
    pub fn parse(frame: &'a Bytes) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(frame);
        let header = RequestHeader {
            api_key: reader.get()?,
            version: reader.get()?,
            correlation_id: reader.get()?,
            client_id: reader.get()?,
        };
        Ok(Self { header, body: reader })
    }

    /// Reads the request. Call it once.
    pub fn decode<R: Request>(&mut self) -> Result<R, DecodeError> {
        if R::is_flexible(self.header.version) {
            self.body.skip_header_tags()?;
        }
        self.body.message(self.header.version)
    }
}

/// A request's frame begins with its API's key.
#[inline]
pub fn is_for(api: ApiKey, frame: &[u8]) -> bool {
    frame.starts_with(&(api as i16).to_be_bytes())
}

/// Frames a request.
pub fn encode_request<R: Request>(request: &R, version: i16, correlation_id: i32, client_id: &str) -> Vec<u8> {
    let write_header = |writer: &mut Writer| {
        writer.put(&(R::KEY as i16));
        writer.put(&version);
        writer.put(&correlation_id);
        writer.put(&Str::from(client_id));
        if R::is_flexible(version) {
            writer.unsigned_varint(0);
        }
    };
    frame(Writer::default(), write_header, request, version).bytes
}

/// Frames the response to an `R`, with the writer's buffer.
pub fn encode_response<R: Request>(
    writer: Writer,
    response: &R::Response,
    version: i16,
    correlation_id: i32,
) -> Encoded {
    let write_header = |writer: &mut Writer| {
        writer.put(&correlation_id);
        if response_header_is_flexible::<R>(version) {
            writer.unsigned_varint(0);
        }
    };
    frame(writer, write_header, response, version)
}

/// Reads the correlation id and the body of the response to an `R`.
pub fn decode_response<R: Request>(frame: &Bytes, version: i16) -> Result<(i32, R::Response), DecodeError> {
    let mut reader = Reader::new(frame);
    let correlation_id = reader.get()?;
    if response_header_is_flexible::<R>(version) {
        reader.skip_header_tags()?;
    }
    Ok((correlation_id, reader.message(version)?))
}

/// A client must be able to read the answer to ApiVersions before it knows what the broker speaks (KIP-511).
fn response_header_is_flexible<R: Request>(version: i16) -> bool {
    R::is_flexible(version) && R::KEY != ApiKey::ApiVersions
}

fn frame(mut writer: Writer, write_header: impl FnOnce(&mut Writer), message: &impl Message, version: i16) -> Encoded {
    writer.raw(&[0; SIZE_BYTES]);
    write_header(&mut writer);
    writer.message(message, version);
    let mut frame = writer.finish();
    let size = frame.bytes.len() - SIZE_BYTES + frame.gaps.iter().map(|gap| gap.len).sum::<usize>();
    frame.bytes[..SIZE_BYTES].copy_from_slice(&(size as u32).to_be_bytes());
    frame
}
