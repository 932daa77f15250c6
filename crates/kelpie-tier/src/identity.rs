//! Telling the cluster's store from an empty mount point, a new bucket or another cluster's store.
//!
//! The first broker to use a store writes a random id, as text, to the object `kelpie-store` in the cluster's folder.
//! The cluster then records that id, and a location that lacks it is not the store.

use kelpie_wire::Uuid;
use parking_lot::Mutex;

/// What a broker knows of its store without asking it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Expected {
    /// It has this id.
    Id(Uuid),
    /// No id is recorded, but it has been used, or may have been: it is not empty.
    Used,
    /// This may be its first use.
    #[default]
    Anything,
}

#[derive(Debug, Default)]
pub(crate) struct Identity(Mutex<Expected>);

impl Identity {
    pub(crate) fn expected(&self) -> Expected {
        *self.0.lock()
    }

    pub(crate) fn expect(&self, expected: Expected) {
        let known = &mut *self.0.lock();
        if matches!(expected, Expected::Id(_)) || !matches!(known, Expected::Id(_)) {
            *known = expected;
        }
    }

    pub(crate) fn id(&self) -> Option<Uuid> {
        if let Expected::Id(id) = *self.0.lock() { Some(id) } else { None }
    }

    /// Takes `found` for the store's id, unless that is known already, and gives the one that holds.
    pub(crate) fn settle(&self, found: Uuid) -> Uuid {
        match &mut *self.0.lock() {
            Expected::Id(id) => *id,
            unknown => {
                *unknown = Expected::Id(found);
                found
            }
        }
    }
}

pub(crate) fn parse(contents: &[u8]) -> Option<Uuid> {
    str::from_utf8(contents).ok()?.trim().parse().ok()
}
