//! What is counted as it happens. A broker without `metrics.listener` counts nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use kelpie_log::Source;
use kelpie_metrics::{Kind, Page};
use kelpie_wire::messages::ApiKey;

use crate::api;

/// The upper bounds of the latency histogram's buckets, in microseconds.
const BOUNDS: [u64; 16] = [
    50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 5_000_000,
    30_000_000,
];
const SOURCES: [(Source, &str); 4] =
    [(Source::Memory, "memory"), (Source::Cache, "cache"), (Source::Disk, "disk"), (Source::Tier, "tier")];

#[derive(Debug)]
pub(crate) struct Meters {
    /// In the order of the APIs' keys.
    requests: Vec<(ApiKey, Histogram)>,
    fetched_bytes: [AtomicU64; SOURCES.len()],
    produced_bytes: AtomicU64,
}

#[derive(Debug, Default)]
struct Histogram {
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
        let micros = kelpie_host::clock::since(self.started).as_micros() as u64;
        self.histogram.counts[BOUNDS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
        self.histogram.total_micros.fetch_add(micros, Relaxed);
    }
}

impl Meters {
    pub(crate) fn new() -> Self {
        let mut requests: Vec<_> = api::advertised().into_iter().map(|(key, _)| (key, Histogram::default())).collect();
        requests.sort_by_key(|&(key, _)| key as i16);
        Self { requests, fetched_bytes: Default::default(), produced_bytes: AtomicU64::new(0) }
    }

    /// Starts timing a request, unless it is for an API that is not served.
    pub(crate) fn time_request(&self, frame: &[u8]) -> Option<Stopwatch<'_>> {
        let found =
            self.requests.binary_search_by_key(&i16::from_be_bytes(*frame.first_chunk()?), |&(key, _)| key as i16);
        Some(Stopwatch { histogram: &self.requests[found.ok()?].1, started: kelpie_host::clock::now() })
    }

    pub(crate) fn count_fetched(&self, source: Source, bytes: usize) {
        self.fetched_bytes[source as usize].fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn count_produced(&self, bytes: usize) {
        self.produced_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn write(&self, page: &mut Page) {
        let seconds = |micros: u64| micros as f64 / 1e6;
        let latencies =
            page.family("kelpie_request_seconds", Kind::Histogram, "The time from a request's arrival to its answer.");
        for (key, histogram) in &self.requests {
            let bounds = BOUNDS.iter().map(|&bound| seconds(bound)).chain([f64::INFINITY]);
            let buckets = bounds.zip(histogram.counts.iter().map(|count| count.load(Relaxed))).collect();
            latencies.histogram(
                &[("api", &format!("{key:?}"))],
                seconds(histogram.total_micros.load(Relaxed)),
                buckets,
            );
        }
        let fetched =
            page.family("kelpie_fetch_bytes_total", Kind::Counter, "Record bytes served, by where they came from.");
        for (source, name) in SOURCES {
            fetched.sample(&[("source", &name)], self.fetched_bytes[source as usize].load(Relaxed));
        }
        page.family("kelpie_produce_bytes_total", Kind::Counter, "Record bytes accepted from producers.")
            .sample(&[], self.produced_bytes.load(Relaxed));
    }
}
