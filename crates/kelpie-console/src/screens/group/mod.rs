//! A group: how far behind it is in each partition, its members, and the ways to move it.

pub(crate) mod findings;
pub(crate) mod plan;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;
use kelpie_client::{Member, TopicPartition};
use kelpie_ops::lag::{self, GroupLag, PartitionLag};
use kelpie_wire::{Offset, Str, Timestamp};
use kelpie_words::lag::{Summary, remark};
use kelpie_words::{Tone, duration, now, some_of};

use super::{class, or_unknown};
use crate::layout::{LIVE, Page, Reply};
use crate::places::{self, below};
use crate::problem::Problem;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::paging::{PAGE_ROWS, Paged};
use crate::web::text::number;

#[derive(Template)]
#[template(path = "group.html")]
struct GroupPage<'a> {
    name: &'a Str,
    lag: &'a GroupLag,
    summary: Summary,
    /// How the move went that the reader has just confirmed.
    outcome: Option<Result<String, String>>,
    topics: Vec<&'a Str>,
    /// The one on the chart.
    topic: Option<&'a Str>,
    findings: Link,
    partitions: Paged<Row<'a>>,
    members: Paged<&'a Member>,
    is_writable: bool,
    /// When the last move was made that can be undone, and the way to that.
    last_move: Option<(String, Link)>,
    command: String,
}

struct Row<'a> {
    partition: &'a TopicPartition,
    lag: &'a PartitionLag,
    behind: String,
    /// The clients that read it, of which a share group may have several.
    readers: Option<String>,
    remark: (Tone, String),
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let (name, link) = (&visit.group()?, &visit.link);
    let lag = &lag::measure_one(&visit.impatient_client(), name).await?;
    let now = now();
    let summary = Summary::of(name, lag, now, None);
    let topics: BTreeSet<_> = lag.partitions.keys().map(|partition| &partition.topic).collect();
    let chosen = link.get("topic").and_then(|topic| topics.iter().find(|own| ***own == topic));
    let mut partitions = Vec::from_iter(&lag.partitions);
    // A list that fits on a page keeps still. A longer one has the worst on the first.
    if partitions.len() > PAGE_ROWS {
        partitions.sort_by_key(|(_, it)| Reverse((it.failure().is_some(), it.age(now), it.records())));
    }
    let confirmed = link.get("move").and_then(|move_name| visit.console.moves.get(move_name));
    let saved = plan::history(&visit, name).await.ok().and_then(|history| history.latest(&[]).ok()?);
    let page = GroupPage {
        name,
        lag,
        summary,
        outcome: confirmed.filter(|it| it.plan.request.group == *name).and_then(|it| it.outcome().cloned()),
        topic: chosen.or(topics.first()).copied(),
        topics: topics.into_iter().take(PAGE_ROWS).collect(),
        findings: link.keeping(|name, _| matches!(name, "name" | "move")).at("/group/findings"),
        partitions: Paged::of(partitions, "partitions", link, |(partition, own)| Row::of(lag, partition, own, now)),
        members: Paged::of(&lag.group.members, "members", link, |member| member),
        is_writable: visit.console.is_writable(),
        last_move: saved.map(|saved| (visit.zone.format(saved.at, "%F %T"), places::undo(name, saved.at))),
        command: visit.advice().kelpie("lag", name, &[]),
    };
    Ok(Page::new(format!("Group {name}"), &page).refreshed(LIVE).into())
}

impl GroupPage<'_> {
    fn is_share_group(&self) -> bool {
        self.lag.group.is_share_group()
    }

    fn chart(&self, topic: &str) -> Link {
        below(&places::topic(topic), "chart").with("group", self.name)
    }
}

impl<'a> Row<'a> {
    fn end(&self) -> Option<Offset> {
        self.lag.bounds.map(|bounds| bounds.end)
    }

    fn of(group: &'a GroupLag, partition: &'a TopicPartition, lag: &'a PartitionLag, now: Timestamp) -> Self {
        Self {
            partition,
            lag,
            behind: or_unknown(lag.age(now).map(duration)),
            readers: group.readers(partition).next().map(|_| some_of(group.readers(partition).map(|it| &it.client_id))),
            remark: remark(lag, now),
        }
    }
}
