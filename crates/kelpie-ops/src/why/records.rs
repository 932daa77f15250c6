//! Reading the records at which a group is stuck.

use std::ops::{ControlFlow, Range};

use kelpie_client::Client;
use kelpie_wire::Offset;
use kelpie_wire::batch::{Batch, BatchError, Record};

use super::causes::{Cause, Finding};
use crate::lag::GroupLag;
use crate::scan::{self, Scan, View, Visitor};
use crate::survey::Each;

/// More than these would bury the fix.
const PER_FINDING: usize = 5;

/// A record that cannot be read is left out, since the diagnosis stands without it.
pub(super) async fn next(client: &Client, findings: &[Finding], lag: &GroupLag, view: View) -> Each<Record> {
    let may_be_poison = |finding: &&Finding| {
        matches!(
            finding.cause,
            Cause::NoMembers
                | Cause::SelfAssigned
                | Cause::NotCommitting(_)
                | Cause::Rebalancing(_)
                | Cause::NotAcknowledging
                | Cause::UnfinishedRecord
        )
    };
    let stuck = findings.iter().filter(may_be_poison).flat_map(|finding| {
        let next = finding.partitions.iter().filter_map(|it| Some((it, lag.partitions.get(it)?.next_record()?.offset)));
        next.take(PER_FINDING)
    });
    let mut scans: Vec<_> = stuck.map(|(it, offset)| Scan::new(it.clone(), offset..offset + 1, First(None))).collect();
    scan::run(client, &mut scans, view).await;
    scans.into_iter().map(Scan::finish).filter_map(|(partition, outcome)| Some((partition, outcome.ok()?.0?))).collect()
}

struct First(Option<Record>);

impl Visitor for First {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let copy = |bytes: &[u8]| kelpie_wire::Bytes::copy_from_slice(bytes);
        // A copy, so that it does not keep a whole fetch in memory.
        self.0 = batch.unpack()?.next_where(|moment| offsets.contains(&moment.offset))?.map(|record| Record {
            key: record.key.as_deref().map(copy),
            value: record.value.as_deref().map(copy),
            headers: record.headers.iter().map(|(key, value)| (copy(key), value.as_deref().map(copy))).collect(),
            ..record
        });
        Ok(ControlFlow::Break(()))
    }
}
