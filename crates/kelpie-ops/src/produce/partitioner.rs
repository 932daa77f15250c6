//! Choosing a record's partition as other clients do, so that a key goes where they send it.

use kelpie_wire::batch::Record;

use super::KeyHash;

/// How much goes to one partition before records without keys move on to the next (KIP-794).
const STICKY_BYTES: usize = 16 << 10;

/// Which partition a record goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// This one, modulo the number that the topic has.
    In(i32),
    /// Its key's. Records without one stay together if they come from the same partition of another topic.
    ByKey(KeyHash, Option<i32>),
}

#[derive(Debug)]
pub(super) struct Partitioner {
    count: usize,
    sticky: usize,
    sticky_bytes: usize,
}

impl Partitioner {
    /// Chooses among `count` partitions, at least one. The seed says where records without keys go first.
    pub(super) fn new(count: usize, seed: usize) -> Self {
        Self { count, sticky: seed % count, sticky_bytes: 0 }
    }

    pub(super) fn choose(&mut self, record: &Record, placement: Placement) -> usize {
        let (hash, origin) = match placement {
            Placement::In(partition) => return partition as usize % self.count,
            Placement::ByKey(hash, origin) => (hash, origin),
        };
        // librdkafka takes an empty key for none.
        let key = record.key.as_deref().filter(|key| !key.is_empty() || hash != KeyHash::Crc32);
        match (key, origin) {
            (Some(key), _) => hash.of(key) as usize % self.count,
            (None, Some(origin)) => origin as usize % self.count,
            (None, None) => {
                if self.sticky_bytes >= STICKY_BYTES {
                    self.sticky = (self.sticky + 1) % self.count;
                    self.sticky_bytes = 0;
                }
                self.sticky_bytes += 1 + record.value.as_deref().map_or(0, <[u8]>::len);
                self.sticky
            }
        }
    }
}
