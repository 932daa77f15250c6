//! Which bytes of a segment have stayed in the page cache since this process wrote or checked them.
//!
//! Only those may be sent unread. That a page is cached does not show it, since it may have left and come back. So trust
//! ends before a page can come back, in either of the two ways that there are:
//!
//! - This process reads or appends. It first looks which trusted pages are missing, as far as the kernel may read ahead.
//! - Somebody else opens the file. That ends all trust in it.

use std::io;
use std::ops::Range;

use kelpie_host::fs::{File, Watch};
use parking_lot::Mutex;

use super::{COPY_LIMIT_BYTES, Segment};

/// One for the writer, and one for each reader that is going through what nobody has checked.
const MAX_RANGES: usize = 32;
/// How far past a read the kernel may read ahead: two windows of 16 MiB, where the usual size is 128 KiB.
const READ_AHEAD_BYTES: u64 = 32 << 20;
/// A missing page costs its block the trust. No page is larger, so a read brings in nothing before its block.
const BLOCK_BYTES: u64 = 256 << 10;

/// It lasts while the file is open, so the budget for open files bounds it.
#[derive(Debug, Default)]
pub(super) struct Trust(Mutex<State>);

#[derive(Debug, Default)]
enum State {
    #[default]
    Unwatched,
    Watched(Box<Watched>),
    Unwatchable,
}

#[derive(Debug)]
struct Watched {
    watch: Watch,
    /// What the watch said when the ranges began.
    visits: Option<u64>,
    ranges: Ranges,
}

/// Taken before a check, and void if somebody else opens the file during it.
pub(super) struct Ticket(u64);

impl State {
    fn watched(&mut self) -> Option<&mut Watched> {
        if let Self::Watched(watched) = self { Some(watched) } else { None }
    }

    fn watching(&mut self, file: &File) -> Option<&mut Watched> {
        if let Self::Unwatched = self {
            let watched = |watch| Box::new(Watched { watch, visits: Some(0), ranges: Ranges::default() });
            *self = Watch::new(file).map(watched).map_or(Self::Unwatchable, Self::Watched);
        }
        self.watched()
    }
}

impl Watched {
    fn catch_up(&mut self) -> Option<Ticket> {
        let visits = self.watch.visits();
        if std::mem::replace(&mut self.visits, visits) != visits || visits.is_none() {
            self.ranges.0.clear();
        }
        visits.map(Ticket)
    }
}

impl Trust {
    pub(super) fn end(&self) {
        *self.0.lock() = State::Unwatched;
    }

    pub(super) fn ticket(&self, file: &File) -> Option<Ticket> {
        self.0.lock().watching(file)?.catch_up()
    }

    pub(super) fn note_checked(&self, Ticket(visits): Ticket, range: Range<u64>) {
        if let Some(watched) = self.0.lock().watched().filter(|watched| watched.visits == Some(visits)) {
            watched.ranges.insert(range);
        }
    }

    /// Whether `range` may be sent unread. If so, it is also in memory.
    pub(super) fn covers(&self, file: &File, range: Range<u64>) -> bool {
        // In this order, because whoever brings a page back has ended the trust in it first.
        let is_listed = |watched: &mut Watched| watched.catch_up().is_some() && watched.ranges.contains(&range);
        file.is_present(range.clone()) && self.0.lock().watched().is_some_and(is_listed)
    }

    /// Must come before anything that may bring `range` in from the disk.
    pub(super) fn before_read(&self, file: &File, range: Range<u64>) {
        // Nothing is read ahead of pages that have been read before and are all there.
        if !(self.lists(&range) && file.is_present(range.clone())) {
            self.forget_missing(file, range.start - range.start % BLOCK_BYTES..range.end + READ_AHEAD_BYTES);
        }
    }

    fn lists(&self, range: &Range<u64>) -> bool {
        self.0.lock().watched().is_some_and(|watched| watched.ranges.contains(range))
    }

    fn forget_missing(&self, file: &File, reach: Range<u64>) {
        let Some(listed) = self.0.lock().watched().map(|watched| watched.ranges.within(&reach)) else { return };
        let is_missing = |range: &Range<u64>| !file.is_present(range.clone());
        for block in listed.into_iter().filter(is_missing).flat_map(blocks).filter(is_missing) {
            self.0.lock().watched().into_iter().for_each(|watched| watched.ranges.remove(&block));
        }
    }
}

impl Segment {
    /// Appends at `position`, and trusts what it wrote. A segment that is too small for `sendfile` is spared the cost.
    pub(crate) fn write(&self, file: &File, parts: [&[u8]; 2], position: u64) -> io::Result<()> {
        let end = position + parts.iter().map(|part| part.len() as u64).sum::<u64>();
        if end <= COPY_LIMIT_BYTES as u64 {
            return file.write_parts_at(parts, position);
        }
        // To add to a page that has left the cache, the kernel reads it.
        if position > 0 && !file.is_present(position - 1..position) {
            self.trust.forget_missing(file, position.saturating_sub(BLOCK_BYTES)..position);
        }
        file.write_parts_at(parts, position)?;
        self.trust.0.lock().watching(file).into_iter().for_each(|watched| watched.ranges.insert(position..end));
        Ok(())
    }

    /// Brings `range` into the page cache, unchecked, and waits for it.
    pub(crate) fn page_in(&self, file: &File, range: Range<u64>) -> io::Result<()> {
        self.trust.before_read(file, range.clone());
        file.page_in(range)
    }

    /// Whether the kernel could be reading ahead at `position`: within its reach, a page before `end` is missing.
    pub(crate) fn is_cold_after(file: &File, position: u64, end: u64) -> bool {
        position < end && !file.is_present(position..end.min(position + READ_AHEAD_BYTES))
    }

    /// Whether `range` has stayed cached since this process wrote or checked it. Never blocks.
    pub(crate) fn is_trusted(&self, range: Range<u64>) -> bool {
        self.cached_file().is_some_and(|file| self.trust.covers(&file, range))
    }

    /// Whether a range that begins there could be, which takes no system call to say.
    pub(crate) fn may_be_trusted(&self, position: u64) -> bool {
        self.trust.lists(&(position..position + 1))
    }

    pub(crate) fn distrust(&self) {
        self.trust.end();
    }
}

fn blocks(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let numbers = range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES);
    numbers.map(move |number| range.start.max(number * BLOCK_BYTES)..range.end.min((number + 1) * BLOCK_BYTES))
}

/// In order, and with a gap between any two. When there are too many, the shortest is forgotten.
#[derive(Debug, Default)]
struct Ranges(Vec<Range<u64>>);

impl Ranges {
    fn contains(&self, range: &Range<u64>) -> bool {
        self.0.iter().any(|own| own.start <= range.start && range.end <= own.end)
    }

    fn within(&self, reach: &Range<u64>) -> Vec<Range<u64>> {
        let clipped = self.0.iter().map(|own| own.start.max(reach.start)..own.end.min(reach.end));
        clipped.filter(|range| !range.is_empty()).collect()
    }

    fn insert(&mut self, range: Range<u64>) {
        let first = self.0.partition_point(|own| own.end < range.start);
        let touched = first..self.0.partition_point(|own| own.start <= range.end);
        let joined =
            self.0[touched.clone()].iter().fold(range, |all, own| all.start.min(own.start)..all.end.max(own.end));
        self.0.splice(touched, [joined]);
        self.trim();
    }

    fn remove(&mut self, range: &Range<u64>) {
        self.0 = [self.within(&(0..range.start)), self.within(&(range.end..u64::MAX))].concat();
        self.trim();
    }

    fn trim(&mut self) {
        if self.0.len() > MAX_RANGES
            && let Some(shortest) = (0..self.0.len()).min_by_key(|&index| self.0[index].end - self.0[index].start)
        {
            self.0.remove(shortest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_split_and_stay_few() {
        let mut ranges = Ranges::default();
        [10..20, 30..40, 20..30, 50..60].into_iter().for_each(|range| ranges.insert(range));
        ranges.remove(&(15..18));
        assert_eq!(ranges.0, [10..15, 18..40, 50..60]);
        assert!(ranges.contains(&(18..40)) && !ranges.contains(&(39..51)));

        (100..1000).for_each(|number| ranges.insert(2 * number..2 * number + 1));
        assert_eq!(ranges.0.len(), MAX_RANGES);
        assert!(ranges.contains(&(18..40)));
    }
}
