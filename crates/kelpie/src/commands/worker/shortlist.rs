//! Which matches are worth sending to a page that shows only the newest few.

use std::collections::{BTreeMap, VecDeque};

use kelpie_ops::replay::SortKey;

pub(super) struct Shortlist<T> {
    keep: usize,
    /// The newest of the records that were there at the start. Those that have been taken hold only their places.
    newest: BTreeMap<SortKey, Option<T>>,
    /// The last of the records that were written since. They are news whatever time they claim.
    arrivals: VecDeque<(SortKey, T)>,
}

impl<T> Shortlist<T> {
    pub(super) fn new(keep: usize) -> Self {
        Self { keep, newest: BTreeMap::new(), arrivals: VecDeque::new() }
    }

    /// `make` is called only if the match is among the newest so far.
    pub(super) fn offer(&mut self, key: SortKey, make: impl FnOnce() -> T) {
        if self.newest.len() == self.keep {
            let Some(oldest) = self.newest.first_entry().filter(|oldest| *oldest.key() < key) else { return };
            oldest.remove();
        }
        self.newest.insert(key, Some(make()));
    }

    pub(super) fn arrive(&mut self, key: SortKey, item: T) {
        self.arrivals.push_back((key, item));
        if self.arrivals.len() > self.keep {
            self.arrivals.pop_front();
        }
    }

    /// Those that have not been taken before: by their times, and then the arrivals in their order.
    pub(super) fn take(&mut self) -> Vec<(SortKey, T)> {
        let newest = self.newest.iter_mut().filter_map(|(key, item)| Some((*key, item.take()?)));
        newest.chain(self.arrivals.drain(..)).collect()
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::{Offset, Timestamp};

    use super::*;

    #[test]
    fn an_old_record_must_be_among_the_newest_and_a_new_one_need_not() {
        let key = |time| SortKey { timestamp: Timestamp(time), partition: 0, offset: Offset(0) };
        let mut shortlist = Shortlist::new(2);
        let mut batch = |old: &[i64], new: &[i64]| {
            old.iter().for_each(|&time| shortlist.offer(key(time), || time));
            new.iter().for_each(|&time| shortlist.arrive(key(time), time));
            shortlist.take().into_iter().map(|(_, time)| time).collect::<Vec<_>>()
        };
        assert_eq!(batch(&[50, 10, 70], &[]), [50, 70]);
        assert_eq!(batch(&[40, 60], &[]), [60]);
        assert_eq!(batch(&[55], &[9, 3, 1]), [3, 1]);
    }
}
