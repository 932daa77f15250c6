//! A type for each kind of number. On the wire, an `Option` of one is written as -1 when it is `None`.

use std::fmt;
use std::ops::{Add, Sub};

use crate::schema::Type;
use crate::{DecodeError, Nullable, Reader, Wire, Writer};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($integer:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $integer);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl Wire for $name {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.get().map(Self)
            }

            #[inline]
            fn encode(&self, writer: &mut Writer) {
                writer.put(&self.0);
            }

            fn schema() -> Type {
                <$integer>::schema()
            }
        }

        impl Nullable for $name {
            #[inline]
            fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
                Ok(Some(reader.get()?).filter(|number| *number != Self(-1)))
            }

            #[inline]
            fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
                writer.put(value.unwrap_or(&Self(-1)));
            }

            fn nullable_schema() -> Type {
                Self::schema()
            }
        }
    )*};
}

numbers! {
    /// A record's place in its partition.
    Offset(i64);
    /// Milliseconds since 1970, UTC.
    Timestamp(i64);
    /// Counts a partition's changes of leader.
    LeaderEpoch(i32);
    /// A broker or a controller.
    NodeId(i32);
    /// An idempotent producer.
    ProducerId(i64);
}

impl Timestamp {
    /// What a record without a time carries. It is before every time that a lookup can ask for.
    pub const NONE: Self = Self(-1);
}

// Offsets come from clients and from disks, so their arithmetic saturates rather than overflows.
impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0.saturating_add(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// Whether a reader sees the records of open transactions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum IsolationLevel {
    /// It reads up to the high watermark.
    #[default]
    ReadUncommitted = 0,
    /// It reads up to the last stable offset.
    ReadCommitted = 1,
}

impl Wire for IsolationLevel {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.get::<i8>()? {
            0 => Ok(Self::ReadUncommitted),
            1 => Ok(Self::ReadCommitted),
            value => Err(DecodeError::UnknownValue { name: "isolation level", value: value.into() }),
        }
    }

    fn encode(&self, writer: &mut Writer) {
        writer.put(&(*self as i8));
    }

    fn schema() -> Type {
        i8::schema()
    }
}
