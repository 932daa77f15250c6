//! What is kept of a stretch once a lookup has read it: the records at which its time rises. Only those can answer one.
//!
//! It is a leader epoch, and then for each such record its distance before the stretch's largest time and before its end,
//! all as int32s. So it takes its stretch's place in the cache at a small part of the size.

use std::ops::{ControlFlow, Range};

use kelpie_log::Found;
use kelpie_wire::batch::{self, HEADER_BYTES, Outline};
use kelpie_wire::{Bytes, LeaderEpoch, Offset, Timestamp};

use crate::cache::Key;
use crate::index::Stretch;
use crate::read::headers;

const EPOCH_BYTES: usize = 4;
const STEP_BYTES: usize = 8;
/// No segment is this long, so no key of its bytes is that of a trace.
const FIRST_POSITION: usize = 1 << 31;

/// The cache charges by a key's range, which is therefore the most that a trace of so many offsets can take.
pub(crate) fn key((upload, start, _): Key, offsets: i64) -> Key {
    let start = FIRST_POSITION + start;
    (upload, start, start + EPOCH_BYTES + STEP_BYTES * offsets.clamp(0, i32::MAX.into()) as usize)
}

/// `None` if the batches are of several epochs, span weeks, or come to more than `limit_bytes` each.
pub(crate) fn of(stretch: &Stretch, batches: &[u8], limit_bytes: usize) -> Option<Bytes> {
    let epoch = headers(batches).next()?.leader_epoch;
    let (mut trace, mut newest, mut end) = (epoch.0.to_be_bytes().to_vec(), None, 0);
    for header in headers(batches) {
        end += header.size;
        let visit = |Outline { moment, .. }| {
            if Some(moment.timestamp) > newest {
                newest = Some(moment.timestamp);
                let age =
                    stretch.max_timestamp.0.checked_sub(moment.timestamp.0).and_then(|age| u32::try_from(age).ok());
                let Some((age, distance)) = age.zip(u32::try_from(stretch.end - moment.offset).ok()) else {
                    return ControlFlow::Break(());
                };
                trace.extend([age, distance].map(u32::to_be_bytes).as_flattened());
            }
            ControlFlow::Continue(())
        };
        let gave_up = batch::skim(&header, &batches[end - header.size + HEADER_BYTES..end], limit_bytes, visit).ok()?;
        if gave_up.is_some() || header.leader_epoch != epoch {
            return None;
        }
    }
    Some(trace.into_boxed_slice().into())
}

/// The first record in `offsets` at or after `time`, if there is one. The outer `None` if the trace cannot tell.
pub(crate) fn find(trace: &[u8], stretch: &Stretch, time: Timestamp, offsets: &Range<Offset>) -> Option<Option<Found>> {
    let (epoch, steps) = trace.split_first_chunk::<EPOCH_BYTES>()?;
    let record = |step: &[u8; STEP_BYTES]| {
        let (step, leader_epoch) = (u64::from_be_bytes(*step), LeaderEpoch(i32::from_be_bytes(*epoch)));
        let (age, distance) = ((step >> 32) as i64, i64::from(step as u32));
        Found { offset: stretch.end + -distance, timestamp: Timestamp(stretch.max_timestamp.0 - age), leader_epoch }
    };
    let steps = steps.as_chunks().0;
    // A deleted record may hide a live one that is no step.
    (record(steps.first()?).offset >= offsets.start).then(|| {
        let found = steps.get(steps.partition_point(|step| record(step).timestamp < time)).map(record);
        found.filter(|found| found.offset < offsets.end)
    })
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::BatchBuilder;

    use super::*;

    #[test]
    fn a_trace_answers_as_a_scan_of_the_records_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let times: Vec<_> = (0..random.i64(1..30)).map(|at| Timestamp(100 + at + random.i64(-9..9))).collect();
            let (mut bytes, mut end) = (Vec::new(), Offset(50));
            for times in times.chunks(random.usize(1..8)) {
                let mut builder = BatchBuilder::default();
                times.iter().for_each(|&time| builder.push(time, None, None));
                let mut batch = builder.finish();
                (batch.header.base_offset, end) = (end, end + times.len() as i64);
                bytes.extend(batch.to_vec());
            }
            let stretch = Stretch { end, max_timestamp: *times.iter().max().unwrap(), ..Stretch::default() };
            let trace = of(&stretch, &bytes, 1 << 20).unwrap();
            let (time, limit) = (Timestamp(random.i64(80..150)), Offset(random.i64(50..90)));
            let scanned = times.iter().zip(50..limit.0).find(|&(&it, _)| it >= time).map(|(&it, at)| (it, at));
            let found = find(&trace, &stretch, time, &(Offset(50)..limit)).unwrap();
            assert_eq!(found.map(|found| (found.timestamp, found.offset.0)), scanned);
            assert!(find(&trace, &stretch, time, &(Offset(51)..limit)).is_none());
        }
    }
}
