//! The records of an internal topic, and which partition they go to.
//!
//! A key is an int16 type and a message that is not flexible. A value is an int16 version and a message, or null,
//! which deletes the key.

use kelpie_wire::{Bytes, DecodeError, Message, Reader, Writer};

/// The most that a record takes in a batch besides its key and value.
const RECORD_OVERHEAD_BYTES: usize = 24;
/// Room for the key and the value of most commits, which share one buffer.
const USUAL_BYTES: usize = 192;

/// One record of an internal topic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its type, and what it is about.
    pub key: Bytes,
    /// `None` is a tombstone.
    pub value: Option<Bytes>,
}

impl Entry {
    /// Sets a key, of the given type, to a value in the given version.
    pub fn put(key_type: i16, key: &impl Message, version: i16, value: &impl Message) -> Self {
        let mut writer = begin_with(key_type, key);
        let key_bytes = writer.written_bytes();
        writer.put(&version);
        writer.message(value, version);
        let mut both = Bytes::from(writer.finish().bytes);
        Self { key: both.split_to(key_bytes), value: Some(both) }
    }

    /// Deletes a key.
    pub fn tombstone(key_type: i16, key: &impl Message) -> Self {
        Self { key: begin_with(key_type, key).finish().bytes.into(), value: None }
    }

    /// The type of its key.
    pub fn key_type(&self) -> Result<i16, DecodeError> {
        Reader::new(&self.key).get()
    }

    /// Its key, which must be of `Key`'s type.
    pub fn key<Key: Message>(&self) -> Result<Key, DecodeError> {
        let mut reader = Reader::new(&self.key);
        reader.get::<i16>().and_then(|_| reader.message(0))
    }

    /// Its value, unless it is a tombstone.
    pub fn value<Value: Message>(&self) -> Result<Option<Value>, DecodeError> {
        let decode = |mut reader: Reader<'_>| reader.get().and_then(|version| reader.message(version));
        self.value.as_ref().map(Reader::new).map(decode).transpose()
    }

    /// The most that it takes in a batch.
    pub fn size(&self) -> usize {
        RECORD_OVERHEAD_BYTES + self.key.len() + self.value.as_ref().map_or(0, Bytes::len)
    }
}

fn begin_with(key_type: i16, key: &impl Message) -> Writer {
    let mut writer = Writer::with_capacity(USUAL_BYTES);
    writer.put(&key_type);
    writer.message(key, 0);
    writer
}

/// The partition, out of `count`, that holds a group or a transactional id.
pub fn partition_of(id: &str, count: usize) -> usize {
    java_hash(id).checked_abs().unwrap_or(0) as usize % count
}

/// Java's `String.hashCode`.
pub fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_goes_to_the_partition_that_kafka_gives_it() {
        assert_eq!(partition_of("tx-commit", 50), 4, "a negative hash");
        assert_eq!(partition_of("polygenelubricants", 50), 0, "the hash that has no absolute value");
        assert_eq!(partition_of("\u{1f600}", 1000), 899, "two UTF-16 units");
    }
}
