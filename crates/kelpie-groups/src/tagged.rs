//! A struct that may be null inside a tagged field.

use kelpie_wire::schema::Type;
use kelpie_wire::{DecodeError, Nullable, Reader, Struct, Wire, Writer};

/// In a tagged field, Kafka marks a null struct with a varint 0. Everywhere else it uses the byte -1.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tagged<T>(pub(crate) T);

impl<T: Struct> Wire for Tagged<T> {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.get().map(Self)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.put(&self.0);
    }

    fn schema() -> Type {
        T::schema()
    }
}

impl<T: Struct> Nullable for Tagged<T> {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        (reader.unsigned_varint()? > 0).then(|| reader.get()).transpose()
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        writer.unsigned_varint(value.is_some().into());
        if let Some(value) = value {
            writer.put(value);
        }
    }
}
