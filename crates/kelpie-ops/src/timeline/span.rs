//! The times that a chart covers, where the user leaves them to the log.
//!
//! They come from samples, so one odd timestamp does not squeeze all the other records into one bucket. It is counted
//! as earlier or later instead.

use std::ops::Range;

use kelpie_wire::Timestamp;
use kelpie_wire::arrival::are_in_order;

use super::Frame;
use super::samples::Samples;
use crate::When;

/// How many samples are spread over the logs, besides those at their ends. A backfill may be anywhere.
const INNER_SAMPLES: i64 = 16;
/// A log may end with a marker or two.
const LAST_OFFSETS: i64 = 3;
/// The span beside the one time that the user gave, if the samples are all on its other side.
const FALLBACK_MS: i64 = 3_600_000;

/// Gives the frame's start and end, or `None` if no record has a time to fix them by.
pub(super) async fn resolve(samples: &mut Samples<'_>, frame: &Frame) -> Option<Range<Timestamp>> {
    let time = |when| if let When::Time(time) = when { Some(time.0) } else { None };
    let span = match (time(frame.from), time(frame.until)) {
        (Some(from), Some(until)) => from..until,
        (from, until) => match (from, until, seen(samples, frame.now).await?) {
            (Some(from), _, seen) if from < seen.end => from..seen.end,
            (Some(from), ..) => from..from.saturating_add(FALLBACK_MS),
            (_, Some(until), seen) if seen.start < until => seen.start..until,
            (_, Some(until), _) => (until - FALLBACK_MS).max(0)..until,
            (None, None, seen) => seen,
        },
    };
    Some(Timestamp(span.start)..Timestamp(span.end)).filter(|span| !span.is_empty())
}

/// The times from the earliest sample to just after the latest.
async fn seen(samples: &mut Samples<'_>, now: Timestamp) -> Option<Range<i64>> {
    let stride = (samples.offsets() / INNER_SAMPLES).max(1);
    let cursors = samples.logs.iter().flat_map(|(partition, log)| {
        let inner = (0..=(log.end - log.earliest) / stride).map(move |step| log.earliest + step * stride);
        inner.chain([(log.end + -1).max(log.earliest)]).map(|offset| (partition.clone(), offset))
    });
    samples.take(cursors.collect()).await;
    for back in 1..LAST_OFFSETS {
        let marked = samples.logs.iter().filter(|(partition, log)| samples.is_at_end(partition, log.end + -back));
        let cursors = marked.map(|(partition, log)| (partition.clone(), (log.end + (-back - 1)).max(log.earliest)));
        samples.take(cursors.collect()).await;
    }
    let mut times: Vec<_> = samples.logs.keys().flat_map(|it| samples.of(it)).map(|(_, time)| time).collect();
    if samples.is_read_denied {
        let firsts = samples.client.look_up_time(samples.logs.keys().cloned(), Timestamp(0)).await;
        times.extend(firsts.into_values().filter_map(|first| Some(first.ok()??.timestamp)).chain([now]));
    }
    times.retain(|&time| time > Timestamp::NONE);
    let first = *times.iter().min()?;
    let last = times.into_iter().filter(|&time| are_in_order(time, now) || !are_in_order(first, now)).max()?;
    Some(first.0..last.0.saturating_add(1))
}
