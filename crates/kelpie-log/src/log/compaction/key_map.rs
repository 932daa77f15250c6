//! Where each key last occurs, in a fixed amount of memory.
//!
//! A key is known by a 128-bit hash alone, so a collision would lose a record. The hash has a secret that is new for
//! each pass, which keeps a producer from arranging one.

use std::hash::{BuildHasher, RandomState};

use kelpie_wire::Offset;
use siphasher::sip128::{Hasher128, SipHasher13};

/// The two halves of a hash, and the offset after the record. A slot of zeros is free, and its pages cost nothing.
type Slot = [u64; 3];

/// A hash table with linear probing.
pub(super) struct KeyMap {
    hasher: SipHasher13,
    slots: Vec<Slot>,
    /// How many more keys it takes. Some slots always stay free, so that a probe ends soon.
    room: usize,
}

impl KeyMap {
    /// One for so many keys, or for as many as fit, and at least for one.
    pub(super) fn new(keys: usize, max_bytes: usize) -> Self {
        let len = keys.saturating_add(keys / 3 + 2).min(max_bytes / size_of::<Slot>()).max(2);
        let secret = RandomState::new();
        let hasher = SipHasher13::new_with_keys(secret.hash_one(0), secret.hash_one(1));
        Self { hasher, slots: vec![Slot::default(); len], room: len - len.div_ceil(8) }
    }

    /// What a key must be written to, before it is inserted or looked up.
    pub(super) fn hasher(&self) -> &SipHasher13 {
        &self.hasher
    }

    /// Says whether there was room.
    pub(super) fn insert(&mut self, key: &SipHasher13, offset: Offset) -> bool {
        let hash = key.finish128().as_u64();
        let number = self.slot_for(hash);
        if self.slots[number] == Slot::default() {
            let Some(room) = self.room.checked_sub(1) else { return false };
            self.room = room;
        }
        self.slots[number] = [hash.0, hash.1, (offset + 1).0 as u64];
        true
    }

    /// Whether the key occurs again after `offset`.
    pub(super) fn has_later(&self, key: &SipHasher13, offset: Offset) -> bool {
        let [.., after_last] = self.slots[self.slot_for(key.finish128().as_u64())];
        Offset(after_last as i64) > offset + 1
    }

    /// The slot that has the hash, or else the free one where it belongs.
    fn slot_for(&self, hash: (u64, u64)) -> usize {
        let home = (hash.0 % self.slots.len() as u64) as usize;
        let fits = |&number: &usize| {
            let [first, second, after_last] = self.slots[number];
            after_last == 0 || (first, second) == hash
        };
        (home..self.slots.len()).chain(0..home).find(fits).expect("some slots are always free")
    }
}
