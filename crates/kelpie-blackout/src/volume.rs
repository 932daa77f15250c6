//! A mounted tree: what the kernel keeps in memory beside it, and POSIX's rules for names.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fastrand::Rng;
use kelpie_host::fs::simulated::Visits;
use rustix::io::{Errno, Result};

use crate::cache::Cache;
use crate::names::Id;
use crate::tree::{Body, Tree};

/// The fewest inodes that are worth a sweep.
const MIN_SWEEP: usize = 64;

#[derive(Debug)]
pub(crate) struct Volume {
    tree: Tree,
    /// The inodes that have a name or are open.
    in_use: BTreeMap<Id, Usage>,
    /// The total length of those.
    used_bytes: usize,
    /// How many inodes the tree may have before it is swept. That doubles, so sweeps cost little for each inode.
    sweep_at: usize,
}

#[derive(Debug, Default)]
struct Usage {
    links: usize,
    handles: usize,
    cache: Cache,
    visits: Option<Arc<Visits>>,
}

impl Volume {
    /// Nothing is open or cached.
    pub(crate) fn mount(tree: Tree) -> Self {
        let mut in_use = BTreeMap::<Id, Usage>::new();
        tree.walk().into_iter().for_each(|(_, id)| in_use.entry(id).or_default().links += 1);
        let used_bytes = in_use.keys().map(|&id| tree.len_of(id)).sum();
        Self { tree, in_use, used_bytes, sweep_at: MIN_SWEEP }
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    pub(crate) fn cut_power(&mut self, random: &mut Rng) {
        self.drop_caches();
        let mut tree = self.tree.clone();
        tree.cut_power(random);
        *self = Self::mount(tree);
    }

    pub(crate) fn sync(&mut self, id: Id) {
        self.tree.sync(id);
    }

    pub(crate) fn sync_all(&mut self) {
        self.tree.sync_all();
    }

    pub(crate) fn create(&mut self, path: &Path, body: Body) -> Result<Id> {
        let (folder, name) = self.tree.find_parent(path)?;
        if self.tree.child(folder, name).is_ok() {
            return Err(Errno::EXIST);
        }
        if self.tree.inode_count() >= self.sweep_at {
            self.tree.sweep(self.in_use.keys().copied());
            self.sweep_at = MIN_SWEEP.max(2 * self.tree.inode_count());
        }
        let id = self.tree.add(body);
        self.tree.change_names(folder, &[(name, Some(id))]);
        self.in_use.insert(id, Usage { links: 1, ..Usage::default() });
        Ok(id)
    }

    pub(crate) fn link(&mut self, original: &Path, link: &Path) -> Result<()> {
        let (id, (folder, name)) = (self.tree.find(original)?, self.tree.find_parent(link)?);
        if self.tree.is_folder(id) {
            return Err(Errno::PERM);
        } else if self.tree.child(folder, name).is_ok() {
            return Err(Errno::EXIST);
        }
        self.tree.change_names(folder, &[(name, Some(id))]);
        self.usage(id).links += 1;
        Ok(())
    }

    /// Removes a file, or a folder that is empty.
    pub(crate) fn remove(&mut self, path: &Path, is_folder: bool) -> Result<()> {
        let (folder, name) = self.tree.find_parent(path)?;
        let id = self.tree.child(folder, name)?;
        self.check_removable(id, is_folder)?;
        self.tree.change_names(folder, &[(name, None)]);
        self.release(id, |usage| usage.links -= 1);
        Ok(())
    }

    /// A move to another folder is a change to each, and a power cut may keep either alone. That could give a folder two
    /// parents, so only files can move.
    pub(crate) fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        let (old_folder, old_name) = self.tree.find_parent(from)?;
        let (new_folder, new_name) = self.tree.find_parent(to)?;
        let id = self.tree.child(old_folder, old_name)?;
        let replaced = self.tree.child(new_folder, new_name).ok();
        if replaced == Some(id) {
            return Ok(());
        }
        replaced.into_iter().try_for_each(|replaced| self.check_removable(replaced, self.tree.is_folder(id)))?;
        if old_folder == new_folder {
            self.tree.change_names(old_folder, &[(old_name, None), (new_name, Some(id))]);
        } else if self.tree.is_folder(id) {
            return Err(Errno::XDEV);
        } else {
            self.tree.change_names(old_folder, &[(old_name, None)]);
            self.tree.change_names(new_folder, &[(new_name, Some(id))]);
        }
        replaced.into_iter().for_each(|replaced| self.release(replaced, |usage| usage.links -= 1));
        Ok(())
    }

    /// Removes a file or a whole folder, for good.
    pub(crate) fn lose(&mut self, path: &Path) -> Result<()> {
        let (folder, name) = self.tree.find_parent(path)?;
        self.tree.child(folder, name)?;
        let mut doomed = self.tree.walk().into_iter().rev().filter(|(other, _)| other.starts_with(path));
        doomed.try_for_each(|(path, id)| self.remove(&path, self.tree.is_folder(id)))?;
        self.tree.sync(folder);
        Ok(())
    }

    pub(crate) fn open(&mut self, id: Id) {
        let usage = self.usage(id);
        usage.handles += 1;
        usage.visits.iter().for_each(|visits| visits.note(true));
    }

    pub(crate) fn close(&mut self, id: Id) {
        self.usage(id).visits.iter().for_each(|visits| visits.note(false));
        self.release(id, |usage| usage.handles -= 1);
    }

    pub(crate) fn close_all(&mut self) {
        for id in Vec::from_iter(self.in_use.keys().copied()) {
            self.release(id, |usage| (usage.handles, usage.visits) = (0, None));
        }
    }

    pub(crate) fn watch(&mut self, id: Id, visits: Arc<Visits>) {
        // A watch that has been replaced hears no more, and so must never again say that all is quiet.
        self.usage(id).visits.replace(visits).inspect(|replaced| replaced.note(true));
    }

    pub(crate) fn write(&mut self, file: Id, bytes: &[u8], position: usize) {
        if !bytes.is_empty() {
            self.used_bytes += (position + bytes.len()).saturating_sub(self.tree.len_of(file));
            self.tree.change_contents(file, |contents| contents.write(bytes, position));
            self.cache(file).note_write(position..position + bytes.len());
        }
    }

    pub(crate) fn set_len(&mut self, file: Id, len: usize) {
        self.used_bytes = self.used_bytes + len - self.tree.len_of(file);
        self.tree.change_contents(file, |contents| contents.set_len(len));
        self.cache(file).note_len(len);
    }

    pub(crate) fn set_modified(&mut self, id: Id, time: SystemTime) {
        self.tree.set_modified(id, time);
    }

    pub(crate) fn cache(&mut self, file: Id) -> &mut Cache {
        &mut self.usage(file).cache
    }

    /// See [`Cache::evict`].
    pub(crate) fn evict(&mut self, file: Id, is_doomed: impl FnMut(usize) -> bool) {
        self.cache(file).evict(is_doomed).into_iter().for_each(|bit| self.tree.flip(file, bit));
    }

    pub(crate) fn drop_caches(&mut self) {
        Vec::from_iter(self.in_use.keys().copied()).into_iter().for_each(|id| self.evict(id, |_| true));
    }

    pub(crate) fn flip(&mut self, file: Id, bit: usize) {
        if !self.cache(file).hide_flip(bit) {
            self.tree.flip(file, bit);
        }
    }

    /// What a file would hold if none of it were cached.
    pub(crate) fn read_medium(&self, file: Id) -> Result<Vec<u8>> {
        let mut bytes = self.tree.contents(file)?.current().to_vec();
        self.in_use[&file].cache.hidden_flips().iter().for_each(|bit| bytes[bit / 8] ^= 1 << (bit % 8));
        Ok(bytes)
    }

    fn check_removable(&self, id: Id, is_folder: bool) -> Result<()> {
        match is_folder {
            true if self.tree.names(id)?.current().is_empty() => Ok(()),
            true => Err(Errno::NOTEMPTY),
            false => self.tree.contents(id).map(drop),
        }
    }

    /// Takes a link or a handle away. The last of those frees the room.
    fn release(&mut self, id: Id, take: impl FnOnce(&mut Usage)) {
        let usage = self.usage(id);
        take(usage);
        if usage.links + usage.handles == 0 {
            // A power cut may bring the file back, with its damage.
            self.evict(id, |_| true);
            self.in_use.remove(&id);
            self.used_bytes -= self.tree.len_of(id);
        }
    }

    fn usage(&mut self, id: Id) -> &mut Usage {
        self.in_use.get_mut(&id).expect("an inode that has a name or is open should be in use")
    }
}
