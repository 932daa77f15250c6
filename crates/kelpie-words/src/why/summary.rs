//! How a group is doing, in a sentence or two.

use kelpie_ops::lag::PartitionLag;
use kelpie_ops::why::Status;

use super::explanation::Explainer;
use crate::{count, duration};

impl Explainer<'_> {
    /// How the group is doing, for a list of groups in which it has no finding to show.
    pub fn brief(&self) -> &'static str {
        let is_queue = self.diagnosis.lag.group.is_share_group();
        match self.diagnosis.status() {
            Status::CaughtUp => "It has nothing left to read.",
            Status::Moving if self.diagnosis.advanced == 0 => "What it has yet to read has only just arrived.",
            Status::Moving if is_queue => "It is reading, and acknowledges.",
            Status::Moving => "It is reading, and commits.",
            Status::Stalled | Status::Unknown if is_queue => "It is being watched for an acknowledgement.",
            Status::Stalled | Status::Unknown => "It is being watched for a commit.",
        }
    }

    /// How the group is doing on the whole, and how far behind it is.
    pub fn summary(&self) -> String {
        let Self { group, diagnosis, now, .. } = self;
        let records = diagnosis.waiting().filter_map(PartitionLag::waiting).fold(0, i64::saturating_add);
        let age = diagnosis.waiting().filter_map(|partition_lag| partition_lag.age(*now)).max();
        let age = age.map(|age| format!(" and {}", duration(age))).unwrap_or_default();
        let behind =
            if records > 0 { format!(" It is {}{age} behind.", count(records, "record")) } else { String::new() };
        let advanced = count(diagnosis.advanced, "record");
        let watched = duration(diagnosis.watched);
        let without_joining = match diagnosis.lag.group.members.is_empty() {
            true => ", without joining, as Flink and Spark jobs do",
            false => "",
        };
        let is_queue = diagnosis.lag.group.is_share_group();
        match (diagnosis.status(), diagnosis.advanced) {
            (Status::CaughtUp, _) => format!("Group {group} is caught up: there is nothing left for it to read."),
            (Status::Moving, 0) => {
                format!("Group {group} is fine: what it has yet to read has only just arrived.{behind}")
            }
            (Status::Moving, _) if is_queue => {
                format!("Group {group} is moving: it finished {advanced} in {watched}.{behind}")
            }
            (Status::Moving, _) => {
                format!("Group {group} is moving: it committed {advanced} in {watched}{without_joining}.{behind}")
            }
            (Status::Unknown, _) if diagnosis.is_premature => {
                format!("It is too soon to tell how group {group} is doing.{behind}")
            }
            (Status::Unknown, 0) if is_queue => {
                format!(
                    "Group {group} was not seen to finish a record in {watched}, which does not prove a stall.{behind}"
                )
            }
            (Status::Unknown, _) if is_queue => {
                format!("Group {group} is moving, and may be held up in some partitions.{behind}")
            }
            (Status::Unknown, 0) => {
                format!("Group {group} made no commit in {watched}, and may only be between two.{behind}")
            }
            (Status::Unknown, _) => {
                format!("Group {group} is moving, and has yet to commit in some partitions.{behind}")
            }
            (Status::Stalled, 0) => format!("Group {group} is not moving.{behind}"),
            (Status::Stalled, _) => format!("Group {group} is moving only in part.{behind}"),
        }
    }
}
