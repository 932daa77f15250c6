//! A value for each of some offsets, kept as runs of equal values.

use std::collections::BTreeMap;
use std::ops::Range;

use kelpie_wire::Offset;

/// Its size follows the number of runs, however long they are. No run is empty, and none could be joined to the next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Runs<V> {
    /// Each run's end and value, by its start.
    runs: BTreeMap<Offset, (Offset, V)>,
}

impl<V> Default for Runs<V> {
    fn default() -> Self {
        Self { runs: BTreeMap::new() }
    }
}

impl<V: Clone + PartialEq> Runs<V> {
    pub(crate) fn len(&self) -> usize {
        self.runs.len()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (Range<Offset>, &V)> {
        self.runs.iter().map(|(&start, (end, value))| (start..*end, value))
    }

    /// The parts of runs that lie in a range.
    pub(crate) fn within(&self, Range { start, end }: Range<Offset>) -> impl Iterator<Item = (Range<Offset>, &V)> {
        let first = self.runs.range(..=start).next_back().map_or(start, |(&first, _)| first);
        let runs = self.runs.range(first..end.max(first));
        runs.map(move |(&from, (to, value))| (from.max(start)..end.min(*to), value)).filter(|(run, _)| !run.is_empty())
    }

    pub(crate) fn set(&mut self, Range { mut start, mut end }: Range<Offset>, value: V) {
        if start >= end {
            return;
        }
        self.split_at(start);
        self.split_at(end);
        self.runs.extract_if(start..end, |_, _| true).for_each(drop);
        if let Some((&before, (to, same))) = self.runs.range(..start).next_back()
            && (*to, same) == (start, &value)
        {
            start = before;
        }
        if let Some(&(after, _)) = self.runs.get(&end).filter(|(_, same)| *same == value) {
            self.runs.remove(&end);
            end = after;
        }
        self.runs.insert(start, (end, value));
    }

    /// Sets the offsets of a range to `value`, except those whose own value it would not improve.
    pub(crate) fn merge(&mut self, range: Range<Offset>, value: V, merge: impl Fn(&V, &V) -> V) {
        let merged = Vec::from_iter(self.within(range.clone()).map(|(run, own)| (run, merge(own, &value))));
        self.set(range, value);
        merged.into_iter().for_each(|(run, value)| self.set(run, value));
    }

    pub(crate) fn remove_before(&mut self, offset: Offset) {
        self.split_at(offset);
        self.runs.extract_if(..offset, |_, _| true).for_each(drop);
    }

    fn split_at(&mut self, offset: Offset) {
        if let Some((_, (end, value))) = self.runs.range_mut(..offset).next_back().filter(|(_, (end, _))| *end > offset)
        {
            let rest = (std::mem::replace(end, offset), value.clone());
            self.runs.insert(offset, rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_value_for_each_offset() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut runs, mut model) = (Runs::default(), BTreeMap::<i64, u8>::new());
            for _ in 0..40 {
                let (start, end, value) = (random.i64(0..30), random.i64(0..30), random.u8(0..3));
                match random.u8(0..10) {
                    0 => {
                        runs.remove_before(Offset(start));
                        model.retain(|&offset, _| offset >= start);
                    }
                    1..5 => {
                        runs.merge(Offset(start)..Offset(end), value, |own, new| *own.max(new));
                        (start..end)
                            .for_each(|at| _ = model.insert(at, model.get(&at).map_or(value, |it| value.max(*it))));
                    }
                    _ => {
                        runs.set(Offset(start)..Offset(end), value);
                        model.extend((start..end).map(|offset| (offset, value)));
                    }
                }
                let (from, to) = (random.i64(0..30), random.i64(0..31));
                let each = |(run, &value): (Range<Offset>, &u8)| (run.start.0..run.end.0).map(move |at| (at, value));
                let expected = model.clone().into_iter().filter(|(offset, _)| (from..to).contains(offset));
                assert!(runs.within(Offset(from)..Offset(to)).flat_map(each).eq(expected), "seed {seed}");
                let starts = model.iter().filter(|&(offset, value)| model.get(&(offset - 1)) != Some(value));
                assert_eq!(runs.len(), starts.count(), "seed {seed}");
            }
        }
    }
}
