//! The links to the screens. `routes.rs` says what serves each.

use kelpie_client::TopicPartition;
use kelpie_wire::batch::Moment;
use kelpie_wire::{Offset, Timestamp};

use crate::web::link::Link;

pub(crate) fn topic(name: &str) -> Link {
    Link::to(format!("/topics/{name}"))
}

/// It has the record's time, so that it is never taken for a link to another that has come to have its offset.
pub(crate) fn record(source: &TopicPartition, moment: Moment) -> Link {
    record_as_in(&Link::default(), source, moment)
}

/// A record, decoded in the formats that another page has.
pub(crate) fn record_as_in(page: &Link, source: &TopicPartition, Moment { offset, timestamp }: Moment) -> Link {
    let formats = page.keeping(|name, _| name.ends_with("-format"));
    formats.at(format!("/topics/{}/{}/{offset}", source.topic, source.partition)).with("at", timestamp.0)
}

pub(crate) fn group(name: &str) -> Link {
    Link::to("/group").with("name", name)
}

/// The review of a move, once a destination is added.
pub(crate) fn plan(group_name: &str) -> Link {
    group(group_name).at("/group/plan")
}

/// It names the record, so that an old link cannot skip the one after it.
pub(crate) fn skip(group_name: &str, source: &TopicPartition, offset: Offset) -> Link {
    plan(group_name).with("skip", source).with("offset", offset)
}

/// It names the move, so that an old link cannot undo the one before it.
pub(crate) fn undo(group_name: &str, moved_at: Timestamp) -> Link {
    plan(group_name).with("undo", moved_at.0)
}

/// A page or a part that belongs to the one at a link, with the same parameters.
pub(crate) fn below(link: &Link, name: &str) -> Link {
    link.at(format!("{}/{name}", link.path()))
}
