//! Estimating counts from lookups, and checking those against samples.
//!
//! The offsets between the lookups of a bucket's two edges are a *stretch*, and in an ordered log they are its records.
//! But a lookup stops at the first record that is late enough. So one record that is stamped hours ahead leaves the
//! stretches before its own empty, and puts all their records into that one. A stretch in which a sample disagrees with
//! its bucket is therefore spread over time as its samples show.

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use futures_util::stream::{self, StreamExt};
use kelpie_client::TopicPartition;
use kelpie_wire::{Offset, Timestamp};

use super::edges::Edges;
use super::samples::Samples;
use super::{Counts, TimeSlot};
use crate::survey::Each;

const CONCURRENT_LOOKUPS: usize = 4;
const ROUNDS: usize = 12;
/// A round takes so many samples, or one for each partition if that is more.
const SAMPLES_PER_ROUND: usize = 32;
/// No round begins once the samples have cost this much.
const BUDGET_BYTES: u64 = 128 << 20;
/// Samples that agree are spaced at this part of all offsets, and those that do not at the other.
const COARSE_PARTS: i64 = 64;
const FINE_PARTS: i64 = 2048;

/// The offsets at which one partition's stretches begin and end. They never fall.
#[derive(Debug)]
pub(super) struct Cuts {
    extent: Range<Offset>,
    at_edges: Vec<Offset>,
}

#[derive(Debug)]
struct Stretch {
    offsets: Range<Offset>,
    /// Where the lookups put it.
    slot: TimeSlot,
    samples: Vec<(Offset, Timestamp)>,
}

pub(super) async fn estimate(samples: &mut Samples<'_>, edges: &Edges) -> (Each<Counts>, Each<Cuts>) {
    let cuts = cut(samples, edges).await;
    let stretches = |samples: &Samples<'_>, partition: &TopicPartition| -> Vec<_> {
        cuts[partition].stretches(edges, &samples.of(partition).collect::<Vec<_>>()).collect()
    };
    for _ in 0..ROUNDS {
        let mut doubts = Vec::new();
        let total = samples.offsets();
        for partition in samples.logs.keys() {
            let own = stretches(samples, partition).into_iter().flat_map(|stretch| stretch.doubts(edges, total));
            let own = own.filter(|&(_, offset)| !samples.is_taken(partition, offset));
            doubts.extend(own.map(|(weight, offset)| (Reverse(weight), partition.clone(), offset)));
        }
        if doubts.is_empty() || samples.is_read_denied || samples.spent_bytes >= BUDGET_BYTES {
            break;
        }
        doubts.sort_unstable();
        doubts.truncate(SAMPLES_PER_ROUND.max(samples.logs.len()));
        samples.take(doubts.into_iter().map(|(_, partition, offset)| (partition, offset)).collect()).await;
    }
    let counts = samples.logs.keys().map(|partition| {
        let mut counts = Counts::new();
        stretches(samples, partition).iter().for_each(|stretch| stretch.add_to(&mut counts, edges));
        (partition.clone(), counts)
    });
    (counts.collect(), cuts)
}

async fn cut(samples: &mut Samples<'_>, edges: &Edges) -> Each<Cuts> {
    let uncut =
        samples.logs.iter().map(|(it, log)| (it.clone(), Cuts { extent: log.earliest..log.end, at_edges: vec![] }));
    let (mut cuts, client): (Each<_>, _) = (uncut.collect(), samples.client);
    let partitions: Vec<_> = cuts.keys().cloned().collect();
    let look_up = |edge| client.look_up_time(partitions.clone(), edge);
    let mut lookups = stream::iter(edges.times().to_vec()).map(look_up).buffered(CONCURRENT_LOOKUPS);
    while let Some(answers) = lookups.next().await {
        for ((partition, answer), cuts) in answers.into_iter().zip(cuts.values_mut()) {
            match answer {
                Ok(found) => cuts.push(found.map(|found| found.offset)),
                Err(error) => samples.fail(partition, error.into()),
            }
        }
    }
    cuts
}

impl Cuts {
    /// Adds the answer for the next edge. A match also corrects any false "no match" for an earlier time.
    fn push(&mut self, found: Option<Offset>) {
        let cut = found.map_or(self.extent.end, |offset| offset.max(self.extent.start).min(self.extent.end));
        self.at_edges.iter_mut().rev().take_while(|earlier| **earlier > cut).for_each(|earlier| *earlier = cut);
        self.at_edges.push(cut);
    }

    pub(super) fn slot_of(&self, offset: Offset, edges: &Edges) -> TimeSlot {
        edges.slot_after(self.at_edges.partition_point(|&cut| cut <= offset))
    }

    fn stretches(&self, edges: &Edges, samples: &[(Offset, Timestamp)]) -> impl Iterator<Item = Stretch> {
        let starts = iter::once(self.extent.start).chain(self.at_edges.iter().copied());
        let ranges = starts.zip(self.at_edges.iter().copied().chain([self.extent.end])).map(|(start, end)| start..end);
        ranges.enumerate().filter(|(_, offsets)| !offsets.is_empty()).map(|(passed, offsets)| Stretch {
            samples: samples.iter().copied().filter(|(offset, _)| offsets.contains(offset)).collect(),
            slot: edges.slot_after(passed),
            offsets,
        })
    }
}

impl Stretch {
    fn is_disputed(&self, edges: &Edges) -> bool {
        self.samples.iter().any(|&(_, time)| edges.slot_of(time) != self.slot)
    }

    /// The offsets that are worth a sample, each with how many offsets hang on it.
    fn doubts(&self, edges: &Edges, total: i64) -> Vec<(i64, Offset)> {
        let Range { start, end } = self.offsets;
        let mut doubts = vec![(end - start, start)];
        doubts.extend(self.is_disputed(edges).then_some((end - start, end + -1)));
        let points = self.samples.iter().map(|&(offset, time)| (offset, edges.slot_of(time)));
        for ((from, one), (to, other)) in points.clone().zip(points.skip(1).chain([(end, self.slot)])) {
            let length = to - from;
            let middle = from + (to - from) / 2;
            match one == other {
                true if length > total / COARSE_PARTS => doubts.push((length / (FINE_PARTS / COARSE_PARTS), middle)),
                false if length > total / FINE_PARTS => doubts.push((length, middle)),
                _ => {}
            }
        }
        doubts
    }

    fn add_to(&self, counts: &mut Counts, edges: &Edges) {
        let (Range { start, end }, true, [(_, first), ..], [.., (_, last)]) =
            (&self.offsets, self.is_disputed(edges), &self.samples[..], &self.samples[..])
        else {
            return *counts.entry(self.slot).or_default() += self.offsets.end - self.offsets.start;
        };
        let points = iter::once((*start, *first)).chain(self.samples.iter().copied()).chain([(*end, *last)]);
        for ((from, one), (to, other)) in points.clone().zip(points.skip(1)) {
            spread(to - from, one.min(other), one.max(other), edges, counts);
        }
    }
}

/// Adds records that came evenly between two times.
fn spread(records: i64, first: Timestamp, last: Timestamp, edges: &Edges, counts: &mut Counts) {
    let distance = |time: Timestamp| i128::from(time.0) - i128::from(first.0);
    let mut placed = 0;
    for &edge in edges.times().iter().filter(|&&edge| first < edge && edge <= last) {
        let before = (i128::from(records) * distance(edge) / distance(last)) as i64;
        *counts.entry(edges.slot_of(Timestamp(edge.0 - 1))).or_default() += before - placed;
        placed = before;
    }
    *counts.entry(edges.slot_of(last)).or_default() += records - placed;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_stay_in_order_and_within_the_log() {
        let mut cuts = Cuts { extent: Offset(5)..Offset(50), at_edges: vec![] };
        [None, Some(8), Some(20), Some(55), None].into_iter().for_each(|answer| cuts.push(answer.map(Offset)));
        assert_eq!(cuts.at_edges, [8, 8, 20, 50, 50].map(Offset));
    }
}
