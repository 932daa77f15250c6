//! The budgets of a node that may not have all the memory which their defaults come to.

use crate::given::default_of;

/// The defaults come to a little under half of this. The rest is for one more request, connections, groups, the
/// allocator's slack and the page cache.
const AMPLE_BYTES: u64 = 3 << 30;

/// Each with the least that is of any use.
const BUDGETS: [(&str, u64); 6] = [
    (QUEUED, 12 << 20),
    ("log.tail.cache.bytes", 1 << 20),
    ("log.index.cache.bytes", 4 << 20),
    ("fetch.session.cache.bytes", 1 << 20),
    ("log.cleaner.dedupe.buffer.size", 1 << 20),
    ("remote.log.cache.bytes", 16 << 20),
];
const QUEUED: &str = "queued.max.bytes";

/// The settings to add to `pairs`, so that the budgets which they leave unset shrink in proportion to the limit.
pub fn budgets_within(limit_bytes: u64, pairs: &[(String, String)]) -> Vec<(String, String)> {
    let given = |name: &str| pairs.iter().rfind(|(given, _)| given.trim() == name).map(|(_, value)| value.trim());
    let shrink = |&(name, least): &(&str, u64)| {
        let default: u64 = default_of(name).expect("every budget has a default");
        // The share for requests is a part of this one, and a setting that was good must not become an error.
        let requests = given("queued.max.request.bytes").filter(|_| name == QUEUED).and_then(|it| it.parse().ok());
        let bytes = least.max(default * limit_bytes / AMPLE_BYTES).saturating_add(requests.unwrap_or(0));
        (given(name).is_none() && bytes < default).then(|| (name.to_owned(), bytes.to_string()))
    };
    if limit_bytes < AMPLE_BYTES { BUDGETS.iter().filter_map(shrink).collect() } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    fn settings_within(limit_mib: u64, pairs: &[(&str, &str)]) -> Settings {
        let pairs = pairs.iter().chain(&[("remote.log.storage.url", "file:///store")]);
        let mut pairs: Vec<_> = pairs.map(|&(name, value)| (name.into(), value.into())).collect();
        pairs.extend(budgets_within(limit_mib << 20, &pairs));
        Settings::new(pairs).unwrap().0
    }

    #[test]
    fn the_budgets_take_at_most_half_of_a_memory_limit() {
        for limit_mib in [256, 512, 2048, 3072] {
            let settings = settings_within(limit_mib, &[]);
            let total = settings.queued_max_request_bytes
                + 2 * (settings.queued_max_response_bytes + settings.fetch_session_cache_bytes)
                + settings.tail_cache_bytes
                + settings.index_cache_bytes
                + settings.at_start.cleaner_buffer_bytes
                + settings.tier.unwrap().cache_bytes;
            assert!((limit_mib * 2 / 5..=limit_mib / 2).contains(&(total as u64 >> 20)), "{total} of {limit_mib} MiB");
        }
    }

    #[test]
    fn a_budget_that_is_set_stays_as_it_is() {
        let settings =
            settings_within(512, &[("log.tail.cache.bytes", "7"), ("queued.max.request.bytes", "300000000")]);
        assert_eq!((settings.tail_cache_bytes, settings.queued_max_request_bytes), (7, 300_000_000));
        assert!(budgets_within(u64::MAX, &[]).is_empty());
    }
}
