//! Choosing the directory of a new partition.

use std::sync::Arc;

use kelpie_log::DataDir;

use crate::catalog::Replica;

/// Spreads new partitions over the directories that are online, by how many each has.
#[derive(Debug)]
pub(super) struct Placement(Vec<(Arc<DataDir>, usize)>);

impl Placement {
    pub(super) fn new(directories: &[Arc<DataDir>]) -> Self {
        Self(directories.iter().map(|directory| (Arc::clone(directory), 0)).collect())
    }

    /// The emptiest directory. It counts as having one more until [`Self::settle`] is told of it.
    pub(super) fn reserve(&mut self) -> Arc<DataDir> {
        let emptiest = self.0.iter_mut().min_by_key(|(directory, count)| (directory.is_offline(), *count));
        let (directory, count) = emptiest.expect("there is a directory");
        *count += 1;
        Arc::clone(directory)
    }

    /// Counts a replica where it has ended up, and no longer where it was or where room was reserved for it.
    pub(super) fn settle(&mut self, reserved: Option<&Arc<DataDir>>, before: &Replica, after: &Replica) {
        for (directory, count) in &mut self.0 {
            let is_here =
                |other: Option<&Arc<DataDir>>| usize::from(other.is_some_and(|it| Arc::ptr_eq(it, directory)));
            let has = |replica: &Replica| is_here(replica.partition().map(|partition| partition.log().directory()));
            *count = *count + has(after) - has(before) - is_here(reserved);
        }
    }
}
