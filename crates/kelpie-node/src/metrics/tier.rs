//! What tiered storage has done, and how far behind it is.

use kelpie_metrics::{Kind, Page};
use kelpie_replicas::Tiering;

pub(super) fn write(page: &mut Page, tiering: &Tiering) {
    let counts = tiering.counts();
    let requests = page.family("kelpie_tier_requests_total", Kind::Counter, "Requests to the store.");
    for (operation, count) in
        [("read", counts.reads), ("write", counts.writes), ("list", counts.listings), ("delete", counts.deletions)]
    {
        requests.sample(&[("operation", &operation)], count);
    }
    for (name, kind, help, value) in [
        ("kelpie_tier_failures_total", Kind::Counter, "Those of them that failed.", counts.failures),
        ("kelpie_tier_read_bytes_total", Kind::Counter, "Bytes downloaded.", counts.read_bytes),
        ("kelpie_tier_written_bytes_total", Kind::Counter, "Bytes uploaded.", counts.written_bytes),
        ("kelpie_tier_cache_hits_total", Kind::Counter, "Uses of a download after its first.", counts.cache_hits),
        ("kelpie_tier_cache_misses_total", Kind::Counter, "Downloads that a reader had to begin.", counts.cache_misses),
        ("kelpie_tier_cache_bytes", Kind::Gauge, "The memory that downloads take.", counts.cache_bytes),
        (
            "kelpie_tier_upload_lag_bytes",
            Kind::Gauge,
            "Closed segments that have yet to be uploaded.",
            tiering.upload_lag_bytes(),
        ),
        (
            "kelpie_tier_wrong_store",
            Kind::Gauge,
            "1 while the URL does not lead to the cluster's store.",
            tiering.is_store_wrong().into(),
        ),
        (
            "kelpie_tier_store_failing",
            Kind::Gauge,
            "1 while the store fails, does not answer, or is not the cluster's.",
            tiering.store_trouble().is_some().into(),
        ),
        (
            "kelpie_tier_held_up_partitions",
            Kind::Gauge,
            "Replicas whose tiering is failing.",
            tiering.held_up_partitions() as u64,
        ),
    ] {
        page.family(name, kind, help).sample(&[], value);
    }
}
