//! The files and folders of a disk, synced and not.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use kelpie_host::clock;
use kelpie_host::fs::simulated::Attributes;
use rustix::io::{Errno, Result};

use crate::contents::Contents;
use crate::names::{Id, Names};

#[derive(Debug, Clone)]
pub(crate) enum Body {
    File(Contents),
    Folder(Names),
}

#[derive(Debug, Clone)]
struct Inode {
    body: Body,
    created: SystemTime,
    modified: SystemTime,
    changed: SystemTime,
}

/// A clone shares each inode until one of the two changes it.
#[derive(Debug, Clone)]
pub(crate) struct Tree {
    device: u64,
    root: Id,
    next_id: Id,
    /// One that has lost its name stays for as long as a power cut may bring it back.
    inodes: BTreeMap<Id, Arc<Inode>>,
    unsynced: BTreeSet<Id>,
}

impl Tree {
    /// An empty root, on a device and with inodes whose numbers are unlike any other tree's.
    pub(crate) fn new(random: &mut Rng) -> Self {
        let (device, root) = (random.u32(..).into(), Id::from(random.u32(..)) << 20);
        let mut tree = Self { device, root, next_id: root, inodes: BTreeMap::new(), unsynced: BTreeSet::new() };
        tree.add(Body::Folder(Names::default()));
        tree
    }

    pub(crate) fn inode_count(&self) -> usize {
        self.inodes.len()
    }

    /// Makes an inode, which has no name yet.
    pub(crate) fn add(&mut self, body: Body) -> Id {
        let (id, now) = (self.next_id, clock::wall());
        self.next_id += 1;
        // A simulated clock stands still during a job, and a copy must not be born at the same time as its original.
        let created = now + Duration::from_nanos(id % 999_983);
        self.inodes.insert(id, Arc::new(Inode { body, created, modified: now, changed: now }));
        id
    }

    pub(crate) fn body(&self, id: Id) -> &Body {
        &self.inodes[&id].body
    }

    pub(crate) fn contents(&self, id: Id) -> Result<&Contents> {
        if let Body::File(contents) = self.body(id) { Ok(contents) } else { Err(Errno::ISDIR) }
    }

    pub(crate) fn names(&self, id: Id) -> Result<&Names> {
        if let Body::Folder(names) = self.body(id) { Ok(names) } else { Err(Errno::NOTDIR) }
    }

    pub(crate) fn is_folder(&self, id: Id) -> bool {
        self.names(id).is_ok()
    }

    /// A folder takes no room.
    pub(crate) fn len_of(&self, id: Id) -> usize {
        self.contents(id).map_or(0, |contents| contents.current().len())
    }

    pub(crate) fn attributes(&self, id: Id) -> Attributes {
        let Inode { created, modified, changed, .. } = *self.inodes[&id];
        let (is_dir, len) = (self.is_folder(id), self.len_of(id) as u64);
        Attributes { is_dir, len, device: self.device, inode: id, created, modified, changed }
    }

    pub(crate) fn child(&self, folder: Id, name: &OsStr) -> Result<Id> {
        self.names(folder)?.current().get(name).copied().ok_or(Errno::NOENT)
    }

    pub(crate) fn find(&self, path: &Path) -> Result<Id> {
        path.iter().filter(|name| *name != ".").try_fold(self.root, |folder, name| self.child(folder, name))
    }

    /// The folder that has `path` or would have it, and the name there. The root is in none.
    pub(crate) fn find_parent<'a>(&self, path: &'a Path) -> Result<(Id, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::BUSY)?;
        let folder = self.find(parent)?;
        self.names(folder).map(|_| (folder, name))
    }

    /// All that has a name, in the order of the paths. The root is first.
    pub(crate) fn walk(&self) -> Vec<(PathBuf, Id)> {
        let (mut found, mut unvisited) = (Vec::new(), vec![(PathBuf::new(), self.root)]);
        while let Some((path, id)) = unvisited.pop() {
            if let Ok(names) = self.names(id) {
                unvisited.extend(names.current().iter().rev().map(|(name, &id)| (path.join(name), id)));
            }
            found.push((path, id));
        }
        found
    }

    pub(crate) fn change_contents(&mut self, file: Id, change: impl FnOnce(&mut Contents)) {
        let Body::File(contents) = self.modify(file) else { unreachable!("{file} is a folder") };
        change(contents);
    }

    /// See [`Names::change`].
    pub(crate) fn change_names(&mut self, folder: Id, edits: &[(&OsStr, Option<Id>)]) {
        let Body::Folder(names) = self.modify(folder) else { unreachable!("{folder} is a file") };
        names.change(edits);
    }

    pub(crate) fn set_modified(&mut self, id: Id, time: SystemTime) {
        let inode = self.inode_mut(id);
        (inode.modified, inode.changed) = (time, clock::wall());
    }

    pub(crate) fn flip(&mut self, file: Id, bit: usize) {
        let Body::File(contents) = &mut self.inode_mut(file).body else { unreachable!("{file} is a folder") };
        contents.flip(bit);
    }

    pub(crate) fn sync(&mut self, id: Id) {
        if self.unsynced.remove(&id) {
            match &mut self.inode_mut(id).body {
                Body::File(contents) => contents.sync(),
                Body::Folder(names) => names.sync(),
            }
        }
    }

    pub(crate) fn sync_all(&mut self) {
        while let Some(&id) = self.unsynced.first() {
            self.sync(id);
        }
    }

    /// See [`crate::Moment::cut_power`].
    pub(crate) fn cut_power(&mut self, random: &mut Rng) {
        // All is lost, or some, or so little that what is left looks whole.
        let percent_kept = [0, 50, 50, 80, 80, 95][random.usize(..6)];
        for id in mem::take(&mut self.unsynced) {
            let body = match self.body(id) {
                Body::File(contents) if percent_kept == 0 => Body::File(Contents::synced(contents.oldest())),
                Body::File(contents) => Body::File(Contents::synced(contents.after_cut(random))),
                Body::Folder(names) => Body::Folder(Names::synced(names.after_cut(|| random.u8(..100) < percent_kept))),
            };
            self.inodes.insert(id, Arc::new(Inode { body, ..*self.inodes[&id] }));
        }
    }

    /// As `cp -a` would make on a new disk, all synced.
    pub(crate) fn copy(&self, random: &mut Rng) -> Self {
        let mut copy = Self::new(random);
        for (path, original) in self.walk() {
            let Ok((folder, name)) = copy.find_parent(&path) else { continue };
            let id = copy.add(match self.body(original) {
                Body::File(contents) => Body::File(Contents::synced(contents.current().clone())),
                Body::Folder(_) => Body::Folder(Names::default()),
            });
            copy.set_modified(id, self.inodes[&original].modified);
            copy.change_names(folder, &[(name, Some(id))]);
        }
        copy.sync_all();
        copy
    }

    /// Forgets the inodes that are not `in_use`, and that no power cut could bring back.
    pub(crate) fn sweep(&mut self, in_use: impl Iterator<Item = Id>) {
        let (mut reached, mut unvisited) = (BTreeSet::new(), Vec::from_iter(in_use));
        while let Some(id) = unvisited.pop() {
            if reached.insert(id) {
                unvisited.extend(self.names(id).into_iter().flat_map(Names::mentioned));
            }
        }
        self.inodes.retain(|id, _| reached.contains(id));
        self.unsynced.retain(|id| reached.contains(id));
    }

    fn modify(&mut self, id: Id) -> &mut Body {
        self.unsynced.insert(id);
        let (inode, now) = (self.inode_mut(id), clock::wall());
        (inode.modified, inode.changed) = (now, now);
        &mut inode.body
    }

    fn inode_mut(&mut self, id: Id) -> &mut Inode {
        Arc::make_mut(self.inodes.get_mut(&id).expect("an inode should stay while anything leads to it"))
    }
}
