//! Where a connection's last fetch of each partition ended, so that the next needs no index.

use kelpie_host::collections::HashMap;
use kelpie_log::Cursor;

use crate::replicas::Partition;

/// Past this many, they are all forgotten, which also clears out those of deleted partitions. A miss costs a lookup.
const MAX_CURSORS: usize = 64 << 10;

#[derive(Debug, Default)]
pub(crate) struct Cursors(HashMap<u64, Cursor>);

impl Cursors {
    #[inline]
    pub(super) fn of(&mut self, partition: &Partition) -> &mut Cursor {
        if self.0.len() > MAX_CURSORS {
            self.0.clear();
        }
        self.0.entry(partition.serial).or_default()
    }
}
