//! A report of lag as a table, and as JSON.

use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_ops::GroupKind;
use kelpie_ops::lag::{CatchUp, Flag, PartitionLag, Rates, Report, Trend};
use kelpie_wire::{Str, Timestamp};
use kelpie_words::lag::{rate_cells, remark};
use serde_json::{Value, json};

use crate::table::{Column, Table, cell};
use crate::terminal::{Tone, escape, words};

const COLUMNS: [Column; 7] = [
    Column::Left("GROUP"),
    Column::Left("TOPIC"),
    Column::Right("PARTITION"),
    Column::Right("COMMITTED"),
    Column::Right("END"),
    Column::Right("LAG"),
    Column::Right("BEHIND"),
];
pub(super) const RATE_COLUMNS: [Column; 3] = [Column::Right("IN/S"), Column::Right("OUT/S"), Column::Right("CATCH-UP")];

#[derive(Debug)]
pub(super) struct View<'a> {
    pub(super) report: &'a Report,
    /// Taken after the report, so that a record that has just arrived is not from the future.
    pub(super) now: Timestamp,
    /// Present while watching.
    pub(super) trend: Option<&'a Trend>,
}

/// One group in one partition.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) group: &'a Str,
    pub(super) partition: &'a TopicPartition,
    pub(super) partition_lag: &'a PartitionLag,
}

impl<'a> View<'a> {
    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        self.report.groups.iter().flat_map(|(group, lag)| {
            let partitions = lag.iter().flat_map(|lag| &lag.partitions);
            partitions.map(move |(partition, partition_lag)| Row { group, partition, partition_lag })
        })
    }

    /// A sentence for everything that could not be measured.
    pub(super) fn failures(&self) -> impl Iterator<Item = String> {
        let brokers = self.report.unlisted.iter().map(|error| format!("some groups may be missing: {error}"));
        let groups = self.failed_groups().map(|(_, error)| error.to_string());
        let rows = self.rows().filter_map(|Row { group, partition, partition_lag }| {
            partition_lag.failure().map(|error| format!("{partition} of group {group} failed: {error}"))
        });
        brokers.chain(groups).chain(rows)
    }

    fn failed_groups(&self) -> impl Iterator<Item = (&'a Str, &'a kelpie_client::Error)> {
        self.report.groups.iter().filter_map(|(group, lag)| Some((group, lag.as_ref().err()?)))
    }

    pub(super) fn table(&self) -> Table {
        let rate_columns = RATE_COLUMNS.into_iter().filter(|_| self.trend.is_some());
        let mut table = Table::new(COLUMNS.into_iter().chain(rate_columns).collect());
        for row in self.rows() {
            let (tone, remark) = remark(row.partition_lag, self.now);
            table.push_in(tone, self.cells(row), &remark);
        }
        for (group, error) in self.failed_groups() {
            table.push_in(Tone::Failure, [group.to_string()], &format!("failed: {error}"));
        }
        table
    }

    fn cells(&self, Row { group, partition, partition_lag }: Row<'_>) -> Vec<String> {
        let mut cells = vec![
            group.to_string(),
            partition.topic.to_string(),
            partition.partition.to_string(),
            cell(partition_lag.committed),
            cell(partition_lag.bounds.map(|bounds| bounds.end)),
            cell(partition_lag.records()),
            cell(partition_lag.age(self.now).map(words::duration)),
        ];
        if let Some(trend) = self.trend {
            cells.extend(rate_cells(trend.rates(group, partition)));
        }
        cells
    }

    pub(super) fn json(&self) -> Value {
        let failed = self
            .failed_groups()
            .map(|(group, error)| json!({ "group": &**group, "error": escape(&error.to_string()) }));
        self.rows().map(|row| self.object(row)).chain(failed).collect()
    }

    fn object(&self, Row { group, partition, partition_lag }: Row<'_>) -> Value {
        let mut object = json!({
            "group": &**group,
            "topic": &*partition.topic,
            "partition": partition.partition,
            "committed": partition_lag.committed.map(|offset| offset.0),
            "end": partition_lag.bounds.map(|bounds| bounds.end.0),
            "lag": partition_lag.records(),
            "lag_seconds": partition_lag.age(self.now).map(seconds),
        });
        if partition_lag.kind() == GroupKind::Share {
            object["type"] = GroupKind::Share.name().into();
        }
        if let Some(trend) = self.trend {
            let rates = trend.rates(group, partition);
            object["produce_rate"] = rates.map(|rates| rates.produced).into();
            object["consume_rate"] = rates.map(|rates| rates.consumed).into();
            object["catch_up_seconds"] = rates.and_then(time_to_catch_up).map(seconds).into();
        }
        if let Some(flag) = partition_lag.flag(self.now) {
            object["flag"] = name(flag).into();
        }
        if let Some(backlog) = partition_lag.backlog() {
            object["backlog"] = backlog.into();
        }
        if let Some(error) = partition_lag.failure() {
            object["error"] = escape(&error.to_string()).into();
        }
        object
    }
}

/// Seconds to the millisecond. Dividing last keeps the digits short.
pub(super) fn seconds(length: Duration) -> f64 {
    length.as_millis() as f64 / 1000.0
}

fn time_to_catch_up(rates: Rates) -> Option<Duration> {
    match rates.catch_up {
        CatchUp::CaughtUp => Some(Duration::ZERO),
        CatchUp::In(time) => Some(time),
        CatchUp::Never => None,
    }
}

fn name(flag: Flag) -> &'static str {
    match flag {
        Flag::PassedByRetention(_) => "passed_by_retention",
        Flag::BeyondEnd => "beyond_end",
        Flag::ReadDenied => "read_denied",
        Flag::NoCommit(_) => "no_commit",
        Flag::OutOfOrder => "out_of_order",
        Flag::OpenTransaction => "open_transaction",
        Flag::NoTimestamp => "no_timestamp",
        Flag::FutureTimestamp => "future_timestamp",
        Flag::FinishedPastStart(_) => "finished_past_start",
    }
}

#[cfg(test)]
mod tests {
    use kelpie_client::{Error, Group};
    use kelpie_ops::lag::GroupLag;
    use kelpie_wire::{ErrorCode, Offset};

    use super::*;

    #[test]
    fn a_failure_is_in_its_row_and_never_a_zero() {
        let next = Err(Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE).into());
        let partition_lag = PartitionLag { committed: Some(Offset(7)), progress: None, bounds: None, next };
        let partitions = [(TopicPartition { topic: "orders".into(), partition: 0 }, partition_lag)].into();
        let (protocol_type, state) = ("".into(), "Empty".into());
        let group = Group { protocol_type, state, epoch: None, members: vec![] };
        let report = Report { groups: [("a\x1b".into(), Ok(GroupLag { group, partitions }))].into(), unlisted: vec![] };
        let view = View { report: &report, now: Timestamp(0), trend: None };

        let error = "the partition has no leader; its replicas may all be down";
        let row = format!(r"a\u{{1b}}  orders          0          7    -    -       -  failed: {error}");
        assert_eq!(view.table().to_string().lines().last(), Some(&*row));
        let expected = json!([{
            "group": "a\x1b", "topic": "orders", "partition": 0, "committed": 7,
            "end": null, "lag": null, "lag_seconds": null, "error": error,
        }]);
        assert_eq!(view.json(), expected);
    }
}
