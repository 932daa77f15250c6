//! A disk at one moment: what is synced, and what is not.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use fastrand::Rng;

use crate::contents::Contents;
use crate::names::{Id, Names};

pub(crate) const ROOT: Id = 0;

#[derive(Debug, Clone)]
pub(crate) enum Node {
    File(Contents),
    Folder(Names),
}

/// A disk at one moment. It displays as a list of its files.
#[derive(Debug, Clone)]
pub struct Moment {
    /// By their ids. A removed one stays, since a cut may bring it back.
    pub(crate) nodes: Vec<Arc<Node>>,
    pub(crate) when: String,
}

impl Moment {
    pub(crate) fn empty() -> Self {
        Self { nodes: vec![Arc::new(Node::Folder(Names::default()))], when: "at first".into() }
    }

    /// One of the things that a power cut may leave, each file and each change of a name with a fate of its own.
    ///
    /// Unsynced data is kept, dropped, cut short or left with holes. An unsynced creation, rename or removal may be
    /// undone, even if later ones are not.
    pub fn cut_power(&self, random: &mut Rng) -> Self {
        // All is lost, or some, or so little that what is left looks whole.
        let percent_kept = random.choice([0, 50, 50, 80, 80, 95]).unwrap();
        let mut moment = self.clone();
        let mut unvisited = vec![ROOT];
        while let Some(id) = unvisited.pop() {
            moment.nodes[id] = Arc::new(match &*moment.nodes[id] {
                Node::File(contents) if percent_kept == 0 => Node::File(Contents::synced(contents.oldest())),
                Node::File(contents) => Node::File(Contents::synced(contents.after_cut(random))),
                Node::Folder(names) => {
                    let entries = names.after_cut(|| random.u8(..100) < percent_kept);
                    unvisited.extend(entries.values());
                    Node::Folder(Names::synced(entries))
                }
            });
        }
        Self { when: format!("after a power cut {}", self.when), ..moment }
    }

    pub(crate) fn write_to(&self, root: &Path) {
        for (path, id) in self.walk() {
            match &*self.nodes[id] {
                Node::File(contents) => fs::write(root.join(path), contents.current()).unwrap(),
                Node::Folder(_) => fs::create_dir_all(root.join(path)).unwrap(),
            }
        }
    }

    /// All that has a name, each folder before what is in it.
    pub(crate) fn walk(&self) -> Vec<(PathBuf, Id)> {
        let (mut found, mut unvisited) = (Vec::new(), vec![(PathBuf::new(), ROOT)]);
        while let Some((path, id)) = unvisited.pop() {
            if let Node::Folder(names) = &*self.nodes[id] {
                unvisited.extend(names.current().iter().rev().map(|(name, &id)| (path.join(name), id)));
            }
            found.push((path, id));
        }
        found
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "the disk {}:", self.when)?;
        self.walk().iter().try_for_each(|(path, id)| match &*self.nodes[*id] {
            Node::File(contents) => writeln!(formatter, "{:8} {}", contents.current().len(), path.display()),
            Node::Folder(_) => Ok(()),
        })
    }
}
