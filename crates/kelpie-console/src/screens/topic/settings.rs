//! A topic's partitions, their replicas and sizes, and its settings.

use std::collections::BTreeSet;

use askama::Template;
use kelpie_client::{Config, Error, Partition};
use kelpie_ops::topics::{self, Description};
use kelpie_wire::{NodeId, Str};
use kelpie_words::size;
use kelpie_words::topics::{Size, trouble, unknown};

use crate::layout::{LIVE, Page, Reply};
use crate::places;
use crate::problem::Problem;
use crate::screens::{class, or_unknown};
use crate::visit::Visit;
use crate::web::paging::Paged;
use crate::web::text::{self, sentence};

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings<'a> {
    topic: &'a Str,
    total: usize,
    partitions: Paged<Row<'a>>,
    /// The topic's own come first.
    configs: Result<Vec<(&'a Str, &'a Config)>, String>,
    unknown: Vec<String>,
    command: String,
}

struct Row<'a> {
    number: i32,
    placement: &'a Partition,
    records: String,
    size: String,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let (topic, client) = (&visit.topic()?, visit.client());
    let metadata = client.metadata(&BTreeSet::from([topic.clone()])).await?;
    let (mut described, sizes) = tokio::join!(topics::describe(client, &metadata), topics::sizes(client, &metadata));
    let Description { topic: layout, configs } = described.remove(topic).unwrap_or(Err(Error::Unanswered))?;
    let mut configs = configs.as_ref().map(Vec::from_iter).map_err(sentence);
    configs.iter_mut().for_each(|configs| configs.sort_by_key(|(_, config)| !config.overridden));
    let row = |(number, placement): (&i32, _)| {
        let Size { records, bytes } = Size::of(&sizes, topic, [number].into_iter());
        let size = or_unknown(bytes.map(|bytes| size(bytes.unsigned_abs())));
        Row { number: *number, placement, records: or_unknown(records.map(text::number)), size }
    };
    let settings = Settings {
        topic,
        total: layout.partitions.len(),
        partitions: Paged::of(&layout.partitions, "partitions", &visit.link, row),
        configs,
        unknown: unknown(&sizes).collect(),
        command: visit.advice().kelpie_on("topics", &["describe", topic], &["--all"]),
    };
    Ok(Page::new(format!("Settings of {topic}"), &settings).refreshed(LIVE * 5).into())
}

fn nodes(nodes: &[NodeId]) -> String {
    or_unknown((!nodes.is_empty()).then(|| nodes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")))
}
