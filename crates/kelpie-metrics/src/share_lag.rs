//! Share groups' lag. It has names of its own, since it is not the end minus an offset, as dashboards take lag to be.

use std::collections::BTreeMap;

use kelpie_host::threads::give_way;

use crate::{Kind, Number, Page};

/// Where one share group stands in one partition. What is not known is left off the page, and never shown as zero.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SharePartitionLag<'a> {
    /// The group.
    pub group: &'a str,
    /// The topic.
    pub topic: &'a str,
    /// The partition's index.
    pub partition: i32,
    /// The group has finished every record before this.
    pub start_offset: Option<i64>,
    /// The offsets from there to the end that it has not finished.
    pub records: Option<i64>,
    /// How long the record at the start offset has waited, or zero if none is unfinished.
    pub seconds: Option<f64>,
}

/// Adds the `kelpie_share_group_*` metrics of offsets and lag.
pub fn write_share_lag(page: &mut Page, rows: &[SharePartitionLag<'_>]) {
    let help = "The offset before which a share group has finished every record.";
    by_partition(page, rows, "kelpie_share_group_start_offset", help, |row| row.start_offset);
    let help = "The records that a share group has yet to finish.";
    by_partition(page, rows, "kelpie_share_group_lag", help, |row| row.records);
    let help = "How long the record at a share group's start offset has waited, or 0 if it has no lag.";
    by_partition(page, rows, "kelpie_share_group_lag_seconds", help, |row| row.seconds);

    let mut sums = BTreeMap::new();
    for row in rows {
        let sum = sums.entry((row.group, row.topic)).or_insert(Some(0_i64));
        *sum = sum.zip(row.records).map(|(sum, records)| sum.saturating_add(records));
        give_way();
    }
    let family = page.family("kelpie_share_group_topic_lag", Kind::Gauge, "A share group's lag in a whole topic.");
    for ((group, topic), sum) in sums.into_iter().filter_map(|(key, sum)| Some((key, sum?))) {
        family.sample(&[("group", &group), ("topic", &topic)], sum);
    }
}

fn by_partition<T: Into<Number>>(
    page: &mut Page,
    rows: &[SharePartitionLag<'_>],
    name: &'static str,
    help: &'static str,
    value: fn(&SharePartitionLag<'_>) -> Option<T>,
) {
    let family = page.family(name, Kind::Gauge, help);
    for (row, value) in rows.iter().filter_map(|row| Some((row, value(row)?))) {
        family.sample(&[("group", &row.group), ("partition", &row.partition), ("topic", &row.topic)], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_without_a_start_offset_has_no_sample_and_leaves_its_topic_without_a_sum() {
        let row = |topic, partition, records: Option<i64>| SharePartitionLag {
            group: "g",
            topic,
            partition,
            start_offset: records.map(|_| 7),
            records,
            seconds: None,
        };
        let mut page = Page::default();
        write_share_lag(
            &mut page,
            &[row("a", 0, Some(2)), row("a", 1, Some(3)), row("b", 0, Some(4)), row("b", 1, None)],
        );
        let text = page.encode();
        let sums: Vec<_> = text.lines().filter(|line| line.starts_with("kelpie_share_group_topic_lag")).collect();
        assert_eq!(sums, [r#"kelpie_share_group_topic_lag{group="g",topic="a"} 5"#]);
        assert!(!text.contains(r#"partition="1",topic="b""#), "{text}");
    }
}
