//! What a power cut may leave in a folder.

use std::collections::{BTreeMap, BTreeSet};

/// Tells files and folders apart, whatever their names. Unlike an inode's number, it is never used again.
pub(crate) type Id = usize;
pub(crate) type Entries = BTreeMap<String, Id>;

/// It happens wholly or not at all. A rename has both parts.
#[derive(Debug, Clone)]
struct Change {
    removes: Option<String>,
    adds: Option<(String, Id)>,
}

/// What a folder had at its last sync, and what has been done to it since.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names {
    synced: Entries,
    changes: Vec<Change>,
    current: Entries,
}

impl Names {
    pub(crate) fn synced(entries: Entries) -> Self {
        Self { synced: entries.clone(), changes: Vec::new(), current: entries }
    }

    pub(crate) fn current(&self) -> &Entries {
        &self.current
    }

    /// Works out the renames, removals and creations that lead to `entries`.
    pub(crate) fn change(&mut self, entries: &Entries) {
        let lacking = |these: &Entries, those: &Entries| -> Vec<_> {
            these.clone().into_iter().filter(|(name, id)| those.get(name) != Some(id)).collect()
        };
        for (from, id) in lacking(&self.current, entries) {
            if let Some(to) = lacking(entries, &self.current).into_iter().find(|&(_, other)| other == id) {
                self.push(Change { removes: Some(from), adds: Some(to) });
            }
        }
        for (name, _) in lacking(&self.current, entries) {
            self.push(Change { removes: Some(name), adds: None });
        }
        for entry in lacking(entries, &self.current) {
            self.push(Change { removes: None, adds: Some(entry) });
        }
    }

    pub(crate) fn sync(&mut self) {
        *self = Self::synced(std::mem::take(&mut self.current));
    }

    /// With the changes that `survives` picks. Only those to one name are sure to reach the disk in order.
    pub(crate) fn after_cut(&self, mut survives: impl FnMut() -> bool) -> Entries {
        let (mut kept, mut names) = (Vec::new(), BTreeSet::new());
        for change in self.changes.iter().rev() {
            if survives() || change.names().any(|name| names.contains(name)) {
                names.extend(change.names());
                kept.push(change);
            }
        }
        let mut entries = self.synced.clone();
        kept.iter().rev().for_each(|change| change.apply(&mut entries));
        entries
    }

    fn push(&mut self, change: Change) {
        change.apply(&mut self.current);
        self.changes.push(change);
    }
}

impl Change {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.removes.iter().chain(self.adds.iter().map(|(name, _)| name))
    }

    fn apply(&self, entries: &mut Entries) {
        if let Some(name) = &self.removes {
            entries.remove(name);
        }
        entries.extend(self.adds.clone());
    }
}
