//! Where a connection's last fetch of each partition ended, so that the next needs no index.

use kelpie_host::collections::HashMap;
use kelpie_log::Cursor;

/// Past this many, they are all forgotten, which also clears out those of deleted partitions. A miss costs a lookup.
const MAX_CURSORS: usize = 64 << 10;

/// One connection's, by the logs' serial numbers.
#[derive(Debug, Default)]
pub struct Cursors(HashMap<u64, Cursor>);

impl Cursors {
    #[inline]
    pub(crate) fn of(&mut self, serial: u64) -> &mut Cursor {
        if self.0.len() > MAX_CURSORS {
            self.0.clear();
        }
        self.0.entry(serial).or_default()
    }
}
