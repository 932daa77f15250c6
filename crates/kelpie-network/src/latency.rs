//! How long requests take, by API.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use kelpie_host::clock;
use kelpie_wire::messages::ApiKey;

/// The upper bounds of a histogram's buckets, in microseconds.
const BOUNDS: [u64; 16] = [
    50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 5_000_000,
    30_000_000,
];

/// A histogram for each API.
#[derive(Debug)]
pub struct Latencies(Vec<(ApiKey, Histogram)>);

/// The times from the arrival of a request to its answer.
#[derive(Debug, Default)]
pub struct Histogram {
    /// The last is for all that is over the bounds.
    counts: [AtomicU64; BOUNDS.len() + 1],
    total_micros: AtomicU64,
}

/// Counts a request, and the time that it took, when it is dropped.
#[derive(Debug)]
pub(crate) struct Stopwatch<'a> {
    histogram: &'a Histogram,
    started: Instant,
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let micros = clock::since(self.started).as_micros() as u64;
        self.histogram.counts[BOUNDS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
        self.histogram.total_micros.fetch_add(micros, Relaxed);
    }
}

impl Latencies {
    /// For these APIs. Requests for any other are not timed.
    pub fn new(apis: impl Iterator<Item = ApiKey>) -> Self {
        let mut histograms: Vec<_> = apis.map(|key| (key, Histogram::default())).collect();
        histograms.sort_by_key(|&(key, _)| key as i16);
        Self(histograms)
    }

    /// In the order of the APIs' keys.
    pub fn by_api(&self) -> &[(ApiKey, Histogram)] {
        &self.0
    }

    pub(crate) fn start(&self, frame: &[u8]) -> Option<Stopwatch<'_>> {
        let asked = i16::from_be_bytes(*frame.first_chunk()?);
        let found = self.0.binary_search_by_key(&asked, |&(key, _)| key as i16).ok()?;
        Some(Stopwatch { histogram: &self.0[found].1, started: clock::now() })
    }
}

impl Histogram {
    /// The time of all its requests together.
    pub fn total_seconds(&self) -> f64 {
        seconds(self.total_micros.load(Relaxed))
    }

    /// The upper bound of each bucket in seconds, and how many requests fell in that bucket alone.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = BOUNDS.into_iter().map(seconds).chain([f64::INFINITY]);
        bounds.zip(self.counts.iter().map(|count| count.load(Relaxed))).collect()
    }
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}
