//! What a call gives when it asks about many things, each of which can fail by itself.

use std::collections::BTreeMap;

use kelpie_wire::Str;

use crate::{Error, TopicPartition};

/// An answer or an error for every partition that was asked about.
pub type Answers<T> = Outcomes<TopicPartition, T>;

/// An answer or an error for every topic, group or transactional id that was asked about.
pub type ByName<T> = Outcomes<Str, T>;

pub(crate) type Outcomes<Key, T> = BTreeMap<Key, Result<T, Error>>;

/// A list of which every broker holds a part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listing<T> {
    /// What the brokers that answered hold, by name.
    pub found: BTreeMap<Str, T>,
    /// Why the others did not. Unless this is empty, the list may be incomplete.
    pub failures: Vec<Error>,
}
