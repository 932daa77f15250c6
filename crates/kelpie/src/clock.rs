//! Telling the user how a time was read.

use kelpie_ops::When;
pub(crate) use kelpie_words::{Clock, now};

use crate::terminal;

/// What a [`Clock`] does on a terminal.
pub(crate) trait Announce {
    /// Says how a time was read.
    fn announce(&self, text: &str, when: When);
}

impl Announce for Clock {
    fn announce(&self, text: &str, when: When) {
        if let When::Time(time) = when {
            terminal::note(&format!("Read '{text}' as {} ({time} ms).", self.show(time)));
        }
    }
}
