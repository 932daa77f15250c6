//! A row for each group, worst first: those that cannot be measured, and then by how long a record has waited.

use std::cmp::Reverse;

use kelpie_ops::lag::GroupLag;
use kelpie_wire::Str;
use kelpie_words::lag::{Gravity, Summary, rate_cells};

use super::view::{RATE_COLUMNS, View};
use crate::table::{Column, Table, cell};
use crate::terminal::Tone;

const COLUMNS: [Column; 6] = [
    Column::Left("GROUP"),
    Column::Left("STATE"),
    Column::Right("MEMBERS"),
    Column::Right("LAG"),
    Column::Right("BEHIND"),
    Column::Left("WORST"),
];

#[derive(Debug)]
struct Row {
    gravity: Gravity,
    cells: Vec<String>,
    tone: Tone,
    remark: String,
}

pub(super) fn table(view: &View<'_>) -> Table {
    let row = |(name, lag): (&Str, &Result<GroupLag, kelpie_client::Error>)| match lag {
        Ok(lag) => row(view, name, lag),
        Err(error) => Row {
            gravity: Gravity::UNMEASURED,
            cells: vec![name.to_string()],
            tone: Tone::Failure,
            remark: format!("failed: {error}"),
        },
    };
    let mut rows: Vec<_> = view.report.groups.iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.gravity));
    let mut table =
        Table::new(COLUMNS.into_iter().chain(RATE_COLUMNS.into_iter().filter(|_| view.trend.is_some())).collect());
    rows.into_iter().for_each(|row| table.push_in(row.tone, row.cells, &row.remark));
    table
}

fn row(view: &View<'_>, name: &Str, lag: &GroupLag) -> Row {
    let Summary { gravity, records, behind, worst, rates, tone, remark, .. } =
        Summary::of(name, lag, view.now, view.trend);
    let group = &lag.group;
    let mut cells = vec![name.to_string(), group.state.to_string(), group.members.len().to_string()];
    cells.extend([cell(records), behind, cell(worst)]);
    if view.trend.is_some() {
        cells.extend(rate_cells(rates));
    }
    Row { gravity, cells, tone, remark }
}

#[cfg(test)]
mod tests {
    use kelpie_client::{Error, Group, TopicPartition};
    use kelpie_ops::lag::{Bounds, PartitionLag, Report};
    use kelpie_wire::arrival::Neighbourhood;
    use kelpie_wire::batch::Moment;
    use kelpie_wire::{Offset, Timestamp};

    use super::*;

    /// Each partition ends at 100. It has a commit, and the second of the record there, or has failed.
    fn group(partitions: &[Option<(i64, i64)>]) -> Result<GroupLag, Error> {
        let partition = |(partition, state): (i32, &Option<(i64, i64)>)| {
            let bounds = state.map(|_| Bounds { earliest: Offset(0), last_stable: Offset(100), end: Offset(100) });
            let next = state.ok_or(Error::Unanswered.into()).map(|(offset, second)| {
                let mut next = Neighbourhood::default();
                let record = Moment { offset: Offset(offset), timestamp: Timestamp(second * 1000) };
                (offset < 100).then(|| next.push(record.offset, record));
                next
            });
            let committed = Some(Offset(state.unwrap_or_default().0));
            (TopicPartition { topic: "t".into(), partition }, PartitionLag { committed, progress: None, bounds, next })
        };
        let group = Group { protocol_type: "".into(), state: "Empty".into(), epoch: None, members: vec![] };
        Ok(GroupLag { group, partitions: (0..).zip(partitions).map(partition).collect() })
    }

    #[test]
    fn the_worst_group_is_the_one_whose_record_has_waited_longest() {
        let groups = [
            ("done".into(), group(&[Some((100, 0))])),
            ("many".into(), group(&[Some((10, 50)), Some((20, 55))])),
            ("old".into(), group(&[Some((100, 0)), Some((99, 1))])),
            ("unknown".into(), group(&[Some((100, 0)), None])),
        ];
        let report = Report { groups: groups.into(), unlisted: vec![] };
        let expected = "\
GROUP    STATE  MEMBERS  LAG  BEHIND  WORST
unknown  Empty        0    -       -  t:1    t:1: failed: the broker's response left out what was asked for
old      Empty        0    1     59s  t:1
many     Empty        0  170     10s  t:0
done     Empty        0    0      0s  -
";
        assert_eq!(table(&View { report: &report, now: Timestamp(60_000), trend: None }).to_string(), expected);
    }
}
