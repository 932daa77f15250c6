//! The list of topics, with their sizes.

use std::cmp::Reverse;

use askama::Template;
use kelpie_client::{Error, Topic};
use kelpie_ops::topics::Sizes;
use kelpie_wire::Str;
use kelpie_words::topics::{self, Size};
use kelpie_words::{Tone, size};

use super::{class, or_unknown};
use crate::layout::{LIVE, Page, Reply};
use crate::places;
use crate::problem::Problem;
use crate::visit::{Visit, latest};
use crate::web::link::Link;
use crate::web::paging::{Paged, is_sought};
use crate::web::text::{amount, number, sentence};

#[derive(Template)]
#[template(path = "topics.html")]
struct Topics<'a> {
    link: &'a Link,
    /// The same list from its first page, for another order or other topics.
    start: Link,
    order: &'a str,
    total: usize,
    topics: Paged<Row<'a>>,
    unknown: Vec<String>,
    command: String,
}

struct Row<'a> {
    name: &'a Str,
    partitions: Option<usize>,
    replicas: Option<usize>,
    records: Option<i64>,
    bytes: Option<u64>,
    trouble: Option<(Tone, String)>,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let (metadata, sizes) = &*latest(&visit.console.topics).await?;
    let link = &visit.link;
    let shows_all = link.get("all").is_some();
    let listed = || metadata.topics.iter().filter(|(_, it)| shows_all || !it.as_ref().is_ok_and(|it| it.internal));
    let mut rows: Vec<_> = listed().filter(|(name, _)| is_sought(link, name)).map(|it| row(it, sizes)).collect();
    let order = link.get("order").unwrap_or("name");
    match order {
        "records" => rows.sort_by_key(|row| Reverse(row.records)),
        "size" => rows.sort_by_key(|row| Reverse(row.bytes)),
        _ => {}
    }
    let page = Topics {
        link,
        start: link.without(&["topics-page"]),
        order,
        total: listed().count(),
        topics: Paged::of(rows, "topics", link, |row| row),
        unknown: topics::unknown(sizes).collect(),
        command: visit.advice().kelpie_on("topics", &[], if shows_all { &["--all"] } else { &[] }),
    };
    Ok(Page::new("Topics", &page).refreshed(LIVE * 2).into())
}

fn row<'a>((name, topic): (&'a Str, &'a Result<Topic, Error>), sizes: &Sizes) -> Row<'a> {
    let size = topic.as_ref().ok().map(|topic| Size::of(sizes, name, topic.partitions.keys()));
    Row {
        name,
        partitions: topic.as_ref().ok().map(|topic| topic.partitions.len()),
        replicas: topic.as_ref().ok().map(topics::replication_factor),
        records: size.and_then(|size| size.records),
        bytes: size.and_then(|size| size.bytes).map(i64::unsigned_abs),
        trouble: topic.as_ref().map_or_else(|error| Some((Tone::Failure, sentence(error))), topics::worst_trouble),
    }
}
