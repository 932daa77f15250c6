//! Text and bytes that are safe to keep.
//!
//! A decoded [`Str`] or [`Bytes`] keeps its whole frame alive. The state holds only these types, which can be made in
//! no other way than by copying, and messages that have been [`detached`].

use std::borrow::Borrow;
use std::ops::Deref;

use kelpie_wire::schema::Type;
use kelpie_wire::{Bytes, DecodeError, Message, Nullable, Reader, Str, Wire, Writer};

macro_rules! owned {
    ($(#[$doc:meta])* $name:ident($shared:ty), $slice:ty) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name($shared);

        impl $name {
            pub(crate) fn copy(source: &$slice) -> Self {
                Self(source.to_owned().into())
            }

            /// For a response or a key.
            pub(crate) fn share(&self) -> $shared {
                self.0.clone()
            }
        }

        impl Deref for $name {
            type Target = $shared;

            fn deref(&self) -> &$shared {
                &self.0
            }
        }

        impl Wire for $name {
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Ok(Self::copy(&reader.get::<$shared>()?))
            }

            fn encode(&self, writer: &mut Writer) {
                writer.put(&self.0);
            }

            fn schema() -> Type {
                <$shared>::schema()
            }
        }
    };
}

owned! {
    /// A string with an allocation of its own.
    Text(Str), str
}

owned! {
    /// Bytes with an allocation of their own.
    Blob(Bytes), [u8]
}

/// A copy of a message that shares no bytes with the frame or the batch that it came in.
pub(crate) fn detached<M: Message>(message: M) -> M {
    let version = *M::VERSIONS.end();
    M::from_bytes(&message.to_bytes(version).into(), version).unwrap_or(message)
}

impl Text {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Nullable for Text {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        Ok(Str::decode_nullable(reader)?.as_deref().map(Self::copy))
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        Str::encode_nullable(value.map(Deref::deref), writer);
    }
}
