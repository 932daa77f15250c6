//! Consumer lag, under the names that kafka_exporter gave it, so that existing dashboards work.

use std::collections::BTreeMap;

use kelpie_host::threads::give_way;

use crate::{Kind, Number, Page};

/// Where one group stands in one partition. What is not known is left off the page, and never shown as zero.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PartitionLag<'a> {
    /// The group.
    pub group: &'a str,
    /// The topic.
    pub topic: &'a str,
    /// The partition's index.
    pub partition: i32,
    /// The group's committed offset.
    pub committed: i64,
    /// The records from there to the end.
    pub records: Option<i64>,
    /// How long the next record that the group would get has waited.
    pub seconds: Option<f64>,
}

/// Adds the `kafka_consumergroup_*` metrics of offsets and lag.
pub fn write_lag(page: &mut Page, rows: &[PartitionLag<'_>]) {
    type Value<T> = fn(&PartitionLag<'_>) -> Option<T>;
    fn by_partition<T: Into<Number>>(
        page: &mut Page,
        rows: &[PartitionLag<'_>],
        name: &'static str,
        help: &'static str,
        value: Value<T>,
    ) {
        let family = page.family(name, Kind::Gauge, help);
        for (row, value) in rows.iter().filter_map(|row| Some((row, value(row)?))) {
            family
                .sample(&[("consumergroup", &row.group), ("partition", &row.partition), ("topic", &row.topic)], value);
        }
    }
    fn by_topic(page: &mut Page, rows: &[PartitionLag<'_>], name: &'static str, help: &'static str, value: Value<i64>) {
        let mut sums = BTreeMap::new();
        for row in rows {
            let sum = sums.entry((row.group, row.topic)).or_insert(Some(0_i64));
            *sum = sum.zip(value(row)).map(|(sum, value)| sum.saturating_add(value));
            give_way();
        }
        let family = page.family(name, Kind::Gauge, help);
        for ((group, topic), sum) in sums.into_iter().filter_map(|(key, sum)| Some((key, sum?))) {
            family.sample(&[("consumergroup", &group), ("topic", &topic)], sum);
        }
    }

    by_partition(page, rows, "kafka_consumergroup_current_offset", "A group's committed offset.", |row| {
        Some(row.committed)
    });
    by_topic(page, rows, "kafka_consumergroup_current_offset_sum", "A group's committed offsets in a topic.", |row| {
        Some(row.committed)
    });
    by_partition(page, rows, "kafka_consumergroup_lag", "The records from a group's commit to the end.", |row| {
        row.records
    });
    by_topic(page, rows, "kafka_consumergroup_lag_sum", "A group's lag in records, in a topic.", |row| row.records);
    by_partition(
        page,
        rows,
        "kafka_consumergroup_lag_seconds",
        "How long the next record that a group would get has waited.",
        |row| row.seconds,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_with_an_unknown_part_is_left_out() {
        let row = |topic, partition, records| PartitionLag {
            group: "g",
            topic,
            partition,
            committed: 1,
            records,
            seconds: None,
        };
        let mut page = Page::default();
        write_lag(&mut page, &[row("a", 0, Some(2)), row("a", 1, Some(3)), row("b", 0, Some(4)), row("b", 1, None)]);
        let text = page.encode();
        let sums: Vec<_> = text.lines().filter(|line| line.starts_with("kafka_consumergroup_lag_s")).collect();
        assert_eq!(sums, [r#"kafka_consumergroup_lag_sum{consumergroup="g",topic="a"} 5"#]);
    }
}
