//! The requests that [`Groups`](crate::Groups) serves. The rules that depend on a group's state live with the group.

mod admin;
mod commit;
mod fetch;
mod membership;
mod share;
mod streams;

use kelpie_metadata::{Image, Topic};
use kelpie_wire::{ErrorCode, Uuid};

pub use self::admin::Census;

/// The topic that a request names, by id if its version has ids.
fn find_topic<'a>(image: &'a Image, name: &str, id: Option<Uuid>) -> Result<&'a Topic, ErrorCode> {
    Ok(match id {
        Some(id) => image.topic_by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?,
        None => image.topic(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?,
    })
}

/// The empty id names a group only to the oldest requests: those that commit, fetch, describe and delete.
fn require_id(group_id: &str) -> Result<(), ErrorCode> {
    if group_id.is_empty() { Err(ErrorCode::INVALID_GROUP_ID) } else { Ok(()) }
}

fn code_of(outcome: Result<(), ErrorCode>) -> ErrorCode {
    outcome.err().unwrap_or(ErrorCode::NONE)
}
