//! At most one deadline for each transactional id, in the order in which they fall due.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use kelpie_wire::Str;

#[derive(Debug, Default)]
pub(crate) struct Deadlines {
    by_time: BTreeSet<(Instant, Str)>,
    by_id: HashMap<Str, Instant>,
}

impl Deadlines {
    /// Gives the id a deadline, unless it has one.
    pub(crate) fn start(&mut self, id: &Str, deadline: Instant) {
        let deadline = *self.by_id.entry(id.clone()).or_insert(deadline);
        self.by_time.insert((deadline, id.clone()));
    }

    pub(crate) fn cancel(&mut self, id: &str) {
        if let Some((id, deadline)) = self.by_id.remove_entry(id) {
            self.by_time.remove(&(deadline, id));
        }
    }

    pub(crate) fn first(&self) -> Option<Instant> {
        self.by_time.first().map(|&(deadline, _)| deadline)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<Str> {
        let (_, id) = self.by_time.first().filter(|(deadline, _)| *deadline <= now)?.clone();
        self.cancel(&id);
        Some(id)
    }
}
