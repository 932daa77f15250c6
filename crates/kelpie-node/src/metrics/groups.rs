//! How many groups this broker coordinates, by type and state.

use kelpie_groups::Census;
use kelpie_metrics::{Kind, Page};

/// Needs the census of every shard, since a sum of some would look as if groups had gone.
pub(super) fn write(page: &mut Page, by_shard: Vec<Census>) {
    let mut total = Census::new();
    for (labels, count) in by_shard.into_iter().flatten() {
        *total.entry(labels).or_default() += count;
    }
    let family = page.family("kelpie_groups", Kind::Gauge, "The groups that this broker coordinates.");
    for ((kind, state), count) in total {
        family.sample(&[("type", &kind), ("state", &state)], count);
    }
}
