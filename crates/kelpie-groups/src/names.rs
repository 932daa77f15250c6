//! The names of the topics that a member subscribes to.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use kelpie_wire::schema::Type;
use kelpie_wire::{DecodeError, Reader, Str, Wire, Writer};

use crate::owned::Text;

/// In order, and each once. Most of a group's members have the same, and two that share a list compare at no cost.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Names(Arc<Vec<Text>>);

impl Names {
    pub(crate) fn copy(names: &[Str]) -> Self {
        Self::new(names.iter().map(|name| Text::copy(name)).collect())
    }

    fn new(mut names: Vec<Text>) -> Self {
        names.sort_unstable();
        names.dedup();
        Self(Arc::new(names))
    }
}

impl Deref for Names {
    type Target = [Text];

    fn deref(&self) -> &[Text] {
        &self.0
    }
}

impl Ord for Names {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Names {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Wire for Names {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.get().map(Self::new)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.put(&*self.0);
    }

    fn schema() -> Type {
        Vec::<Text>::schema()
    }
}
