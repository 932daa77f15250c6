//! A disk at one moment: what is synced, and what is not.

use std::fmt;

use fastrand::Rng;

use crate::tree::Tree;

/// A disk at one moment. It displays as a list of its files.
#[derive(Debug, Clone)]
pub struct Moment {
    pub(crate) tree: Tree,
    pub(crate) when: String,
}

impl Moment {
    /// One of the things that a power cut may leave, each file and each change of a name with a fate of its own.
    ///
    /// Unsynced data is kept, dropped, cut short or left with holes. An unsynced creation, rename or removal may be
    /// undone, even if later ones are not.
    pub fn cut_power(&self, random: &mut Rng) -> Self {
        let mut tree = self.tree.clone();
        tree.cut_power(random);
        Self { tree, when: format!("after a power cut {}", self.when) }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "the disk {}:", self.when)?;
        let mut files = self.tree.walk().into_iter().filter(|&(_, id)| !self.tree.is_folder(id));
        files.try_for_each(|(path, id)| writeln!(formatter, "{:8} {}", self.tree.len_of(id), path.display()))
    }
}
