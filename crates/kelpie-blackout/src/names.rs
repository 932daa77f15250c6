//! What a folder holds, and what a power cut may leave of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};

/// The number of an inode. It is never used again.
pub(crate) type Id = u64;
pub(crate) type Entries = BTreeMap<OsString, Id>;

/// What a name led to before it was changed.
#[derive(Debug, Clone)]
struct Edit {
    name: OsString,
    before: Option<Id>,
}

/// What a folder has now, and what has been done to it since its last sync.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names {
    current: Entries,
    /// Each change happens wholly or not at all. A rename has two edits.
    unsynced: Vec<Vec<Edit>>,
}

impl Names {
    pub(crate) fn synced(current: Entries) -> Self {
        Self { current, unsynced: Vec::new() }
    }

    pub(crate) fn current(&self) -> &Entries {
        &self.current
    }

    /// All that has a name here, or that a power cut may give one.
    pub(crate) fn mentioned(&self) -> impl Iterator<Item = Id> {
        self.current.values().copied().chain(self.unsynced.iter().flatten().filter_map(|edit| edit.before))
    }

    /// Makes each name lead to that inode or to none, all at once.
    pub(crate) fn change(&mut self, edits: &[(&OsStr, Option<Id>)]) {
        let edit =
            |&(name, after): &(&OsStr, _)| Edit { name: name.to_owned(), before: set(&mut self.current, name, after) };
        self.unsynced.push(edits.iter().map(edit).collect());
    }

    pub(crate) fn sync(&mut self) {
        self.unsynced.clear();
    }

    /// With the changes that `survives` picks. Only those to one name are sure to reach the disk in order.
    pub(crate) fn after_cut(&self, mut survives: impl FnMut() -> bool) -> Entries {
        let (mut entries, mut settled) = (self.current.clone(), BTreeSet::new());
        for change in self.unsynced.iter().rev() {
            if survives() || change.iter().any(|edit| settled.contains(&edit.name)) {
                settled.extend(change.iter().map(|edit| &edit.name));
            } else {
                for edit in change {
                    set(&mut entries, &edit.name, edit.before);
                }
            }
        }
        entries
    }
}

/// Gives what had the name.
fn set(entries: &mut Entries, name: &OsStr, id: Option<Id>) -> Option<Id> {
    match id {
        Some(id) => entries.insert(name.to_owned(), id),
        None => entries.remove(name),
    }
}
