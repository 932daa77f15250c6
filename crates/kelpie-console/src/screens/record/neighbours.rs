//! The records just before and after one, in its partition.

use askama::Template;
use kelpie_worker::Task;

use super::reading::{TRANSACTION_WAIT, locate};
use crate::problem::Problem;
use crate::screens::answer::Answer;
use crate::screens::rows::Rows;
use crate::visit::Visit;
use crate::web::text::{Markup, sentence};

const EACH_SIDE: usize = 3;
/// Markers, aborted records and compaction leave offsets without records.
const REACH: i64 = 50;

#[derive(Template)]
#[template(path = "neighbours.html")]
struct Neighbours<'a> {
    rows: Rows<'a>,
    failure: Option<String>,
}

pub(crate) async fn part(visit: Visit) -> Result<Markup, Problem> {
    let (source, offset, selection) = locate(&visit)?;
    let offsets = format!("{}..{}", (offset.0 - REACH).max(0), offset.0.saturating_add(REACH + 1));
    let wait = TRANSACTION_WAIT.as_secs().to_string();
    let command = selection.command("search").with("offsets", &offsets).with("transaction-wait", &wait);
    let task = Task::List { keep: 2 * REACH as usize + 1, edges: Vec::new() };
    let Answer { mut found, failure, .. } = Answer::to(&visit, task, &command).await?;
    found.sort_by_key(|preview| preview.offset);
    let own = found.partition_point(|preview| preview.offset < offset.0);
    let near = found.into_iter().take(own + EACH_SIDE + 1).skip(own.saturating_sub(EACH_SIDE));
    let rows = Rows {
        topic: &source.topic,
        selection: &selection.link.without(&["partition"]),
        zone: &visit.zone,
        previews: near.rev().map(|preview| (String::new(), preview)).collect(),
        current: Some(offset.0),
    };
    Ok(Markup::of(&Neighbours { rows, failure: failure.map(sentence) }))
}
