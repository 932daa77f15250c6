//! Taking the same share of every partition, so that a sample favours none.

use std::ops::Range;

use kelpie_client::TopicPartition;
use kelpie_wire::Offset;

use crate::replay::PartitionReader;

/// Its multiples spread evenly over the numbers of 64 bits, since it is their count divided by the golden ratio.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A range of offsets in each of some partitions.
#[derive(Debug)]
pub(super) struct Spans {
    each: Vec<(TopicPartition, Range<Offset>)>,
    /// How many offsets they have together.
    pub(super) total: u64,
}

impl Spans {
    pub(super) fn new(each: impl Iterator<Item = (TopicPartition, Range<Offset>)>) -> Self {
        let each: Vec<_> = each.filter(|(_, offsets)| !offsets.is_empty()).collect();
        Self { total: each.iter().map(|(_, offsets)| length(offsets)).fold(0, u64::saturating_add), each }
    }

    /// Readers for the part of each span that `window` is of `0..total`. Windows that meet leave nothing out.
    pub(super) fn readers(&self, window: Range<u64>) -> Vec<PartitionReader> {
        let reader = |(index, (partition, offsets)): (u64, &(TopicPartition, Range<Offset>))| {
            // Each rounds at another point. Otherwise a window of fewer offsets than partitions would take none.
            let rounding = (u128::from(index.wrapping_mul(GOLDEN)) * u128::from(self.total)) >> 64;
            let scale = |at: u64| (u128::from(length(offsets)) * u128::from(at) + rounding) / u128::from(self.total);
            let [position, end] = [window.start, window.end].map(|at| offsets.start + scale(at) as i64);
            PartitionReader {
                partition: partition.clone(),
                position,
                end: Some(end),
                likely_end: end,
                sorted_end: None,
            }
        };
        (0..).zip(&self.each).map(reader).filter(|reader| !reader.is_finished()).collect()
    }
}

fn length(offsets: &Range<Offset>) -> u64 {
    (offsets.end - offsets.start) as u64
}

/// Windows that cover `0..total` once. Any first few are spread over all of it, and each eight are twice as long.
pub(super) fn spread(total: u64, first_length: u64) -> Vec<Range<u64>> {
    const EIGHTHS: [u64; 8] = [0, 4, 2, 6, 1, 5, 3, 7];
    let stride = total.div_ceil(EIGHTHS.len() as u64);
    let (mut windows, mut within) = (Vec::new(), 0..first_length.min(stride));
    while !within.is_empty() {
        windows.extend(EIGHTHS.map(|it| it * stride + within.start..total.min(it * stride + within.end)));
        within = within.end..stride.min(within.end + 2 * (within.end - within.start));
    }
    windows.retain(|window| !window.is_empty());
    windows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(lengths: impl Iterator<Item = i64>) -> Spans {
        let span =
            |(partition, length)| (TopicPartition { topic: "t".into(), partition }, Offset(5)..Offset(5 + length));
        Spans::new((0..).zip(lengths).map(span))
    }

    fn offsets(readers: Vec<PartitionReader>) -> impl Iterator<Item = (i32, i64)> {
        readers.into_iter().flat_map(|it| (it.position.0..it.likely_end.0).map(move |at| (it.partition.partition, at)))
    }

    #[test]
    fn the_windows_take_each_offset_once() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let lengths: Vec<_> = (0..random.usize(..6)).map(|_| random.i64(0..90)).collect();
            let spans = spans(lengths.iter().copied());
            let windows = spread(spans.total, random.u64(1..20)).into_iter();
            let mut taken: Vec<_> = windows.flat_map(|window| offsets(spans.readers(window))).collect();
            taken.sort_unstable();
            let all = (0..).zip(lengths).flat_map(|(partition, length)| (5..5 + length).map(move |at| (partition, at)));
            assert_eq!(taken, all.collect::<Vec<_>>(), "seed {seed}");
        }
    }

    #[test]
    fn a_small_window_of_many_partitions_has_about_its_length() {
        let taken = offsets(spans([100; 20_000].into_iter()).readers(0..2500)).count();
        assert!((2490..2510).contains(&taken), "{taken}");
    }
}
