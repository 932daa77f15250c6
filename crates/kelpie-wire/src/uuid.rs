//! The ids of topics, clusters and directories.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::NO_PAD;
use base64::engine::{DecodePaddingMode, GeneralPurpose};

use crate::schema::Type;
use crate::{DecodeError, Reader, Wire, Writer};

/// As lenient as Java's decoder, since people make cluster ids up.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &URL_SAFE,
    NO_PAD.with_decode_allow_trailing_bits(true).with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// 128 bits, which Kafka prints in URL-safe base64.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub [u8; 16]);

/// Text that is not a [`Uuid`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("an id is 22 characters of URL-safe base64")]
pub struct InvalidUuid;

impl Uuid {
    /// Stands for no id.
    pub const ZERO: Self = Self([0; 16]);

    /// A new id. It is none of the first hundred, which are reserved, and its text cannot be taken for a flag.
    pub fn random(random: &mut fastrand::Rng) -> Self {
        loop {
            let id = Self(random.u128(100..).to_be_bytes());
            if !id.to_string().starts_with('-') {
                return id;
            }
        }
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&BASE64.encode(self.0))
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromStr for Uuid {
    type Err = InvalidUuid;

    fn from_str(text: &str) -> Result<Self, InvalidUuid> {
        BASE64.decode(text).ok().and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(InvalidUuid)
    }
}

impl Wire for Uuid {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.array().map(Self)
    }

    #[inline]
    fn encode(&self, writer: &mut Writer) {
        writer.raw(&self.0);
    }

    fn schema() -> Type {
        Type::Primitive("uuid")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_and_parses_as_kafka_does() {
        let metadata_topic = Uuid(1_u128.to_be_bytes());
        assert_eq!(metadata_topic.to_string(), "AAAAAAAAAAAAAAAAAAAAAQ");
        assert_eq!("AAAAAAAAAAAAAAAAAAAAAQ".parse(), Ok(metadata_topic));
        assert_eq!("AAAA".parse::<Uuid>(), Err(InvalidUuid));
    }
}
