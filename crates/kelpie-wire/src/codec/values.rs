//! The encodings of numbers, strings, bytes, arrays and options.

use bytes::Bytes;

use super::{DecodeError, Nullable, Reader, Struct, Type, Wire, Writer};
use crate::Str;

const MAX_STRING_BYTES: usize = i16::MAX as usize;

/// A `records` field: whole or partial record batches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Records {
    /// The bytes themselves. Decoding always gives this.
    Bytes(Bytes),
    /// So many bytes that the sender will supply, from a file for example. Encoding leaves a [`Gap`](super::Gap).
    Deferred(usize),
}

impl Records {
    /// The bytes, if they are here.
    pub fn into_bytes(self) -> Option<Bytes> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Deferred(_) => None,
        }
    }
}

impl Default for Records {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

macro_rules! integers {
    ($($integer:ty => $name:literal),*) => {$(
        impl Wire for $integer {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.array().map(Self::from_be_bytes)
            }

            #[inline]
            fn encode(&self, writer: &mut Writer) {
                writer.raw(&self.to_be_bytes());
            }

            fn schema() -> Type {
                Type::Primitive($name)
            }
        }
    )*};
}

integers!(i8 => "int8", i16 => "int16", u16 => "uint16", i32 => "int32", u32 => "uint32", i64 => "int64");

/// A `float64` field. Two are equal if their bits are, so that the messages which hold one can be `Eq`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Float(pub f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl Wire for Float {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.array().map(f64::from_be_bytes).map(Self)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.raw(&self.0.to_be_bytes());
    }

    fn schema() -> Type {
        Type::Primitive("float64")
    }
}

impl Wire for bool {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(reader.get::<i8>()? != 0)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.put(&i8::from(*self));
    }

    fn schema() -> Type {
        Type::Primitive("bool")
    }
}

/// A value with a length is its nullable form, without the null.
macro_rules! never_null {
    ($schema:expr) => {
        #[inline]
        fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
            Self::decode_nullable(reader)?.ok_or(DecodeError::UnexpectedNull)
        }

        #[inline]
        fn encode(&self, writer: &mut Writer) {
            Self::encode_nullable(Some(self), writer);
        }

        fn schema() -> Type {
            $schema
        }
    };
}

impl Wire for Str {
    never_null!(Type::Primitive("string"));
}

impl Nullable for Str {
    #[inline]
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        match reader.length::<i16>()? {
            None => Ok(None),
            Some(length) if length > MAX_STRING_BYTES => Err(DecodeError::LongString),
            Some(length) => reader.share(length)?.try_into().map(Some).map_err(|_| DecodeError::NotUtf8),
        }
    }

    #[inline]
    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        // Only an error message that quotes a client's longest string can be too long. It loses its end.
        let text = value.map(|text| &text[..text.floor_char_boundary(MAX_STRING_BYTES)]);
        writer.length::<2>(text.map(str::len));
        writer.raw(text.unwrap_or_default().as_bytes());
    }
}

impl Wire for Bytes {
    never_null!(Type::Primitive("bytes"));
}

impl Nullable for Bytes {
    #[inline]
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        reader.length::<i32>()?.map(|length| reader.share(length)).transpose()
    }

    #[inline]
    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        writer.length::<4>(value.map(Bytes::len));
        writer.raw(value.map_or(&[], |bytes| bytes));
    }
}

impl Wire for Records {
    never_null!(Type::Primitive("records"));
}

impl Nullable for Records {
    #[inline]
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        Ok(Bytes::decode_nullable(reader)?.map(Self::Bytes))
    }

    #[inline]
    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        match value {
            None => writer.length::<4>(None),
            Some(Self::Bytes(bytes)) => writer.put(bytes),
            Some(&Self::Deferred(len)) => {
                writer.length::<4>(Some(len));
                writer.gap(len);
            }
        }
    }
}

impl<T: Wire> Wire for Vec<T> {
    never_null!(Type::Array(Box::new(T::schema())));
}

impl<T: Wire> Nullable for Vec<T> {
    #[inline]
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        let Some(count) = reader.length::<i32>()? else { return Ok(None) };
        let mut elements = reader.allocate(count)?;
        for _ in 0..count {
            elements.push(reader.get()?);
        }
        Ok(Some(elements))
    }

    #[inline]
    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        writer.length::<4>(value.map(Vec::len));
        value.into_iter().flatten().for_each(|element| writer.put(element));
    }
}

impl<T: Struct> Nullable for T {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        (reader.get::<i8>()? >= 0).then(|| reader.get()).transpose()
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        writer.put(&if value.is_some() { 1_i8 } else { -1 });
        if let Some(value) = value {
            writer.put(value);
        }
    }
}

impl<T: Nullable> Wire for Option<T> {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        T::decode_nullable(reader)
    }

    #[inline]
    fn encode(&self, writer: &mut Writer) {
        T::encode_nullable(self.as_ref(), writer);
    }

    fn schema() -> Type {
        T::nullable_schema()
    }
}
