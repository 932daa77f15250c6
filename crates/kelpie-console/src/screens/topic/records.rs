//! The newest records of a selection, and the way to older ones.

use askama::Template;
use axum::response::Response;
use kelpie_wire::Timestamp;

use crate::problem::Problem;
use crate::screens::position::Position;
use crate::screens::search::{Purpose, Search};
use crate::selection::{Command, Selection};
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::paging::PAGE_ROWS;
use crate::web::text::Markup;

const MAX_EDGES: usize = 1000;

#[derive(Template)]
#[template(path = "records-end.html")]
struct End {
    is_empty: bool,
    is_narrowed: bool,
    older: Option<Link>,
}

pub(crate) async fn stream(visit: Visit) -> Result<Response, Problem> {
    let selection = Selection::read(&visit.topic()?, &visit.link, &visit.clock())?;
    let (command, purpose) = search(&selection, &visit.link)?;
    let edges = visit.link.get("edges").filter(|_| purpose == Purpose::Count).into_iter().flat_map(|it| it.split('_'));
    let edges: Result<Vec<i64>, _> = edges.take(MAX_EDGES).map(str::parse).collect();
    let edges = edges.ok().filter(|edges| edges.is_sorted()).ok_or_else(|| Problem::invalid("the edges are wrong"))?;
    let (link, is_narrowed) = (selection.link.clone(), visit.link.pairs().any(|(name, _)| name != "edges"));
    let search = Search::start(&visit, selection, (command, purpose), PAGE_ROWS, edges)?;
    Ok(search.respond(move |findings| {
        let may_have_more = match purpose {
            Purpose::Count => findings.progress.matches > PAGE_ROWS as u64,
            Purpose::Newest | Purpose::Older | Purpose::Tail => findings.listed.len() == PAGE_ROWS,
        };
        let older = findings.listed.first().filter(|_| may_have_more).map(|oldest| oldest.next_page(&link));
        Markup::of(&End { is_empty: findings.listed.is_empty() && purpose != Purpose::Older, is_narrowed, older })
    }))
}

/// Only a filter is worth reading the whole range for, since the chart has the count of the rest.
pub(super) fn search(selection: &Selection, link: &Link) -> Result<(Command, Purpose), Problem> {
    let rows = &PAGE_ROWS.to_string();
    if let Some(limit) = Position::limit_of(link)? {
        let command = selection.until(Timestamp(limit.timestamp.saturating_add(1))).command("search");
        return Ok((command.with("where", &limit.condition()).with("last", rows), Purpose::Older));
    }
    Ok(match (link.get("tail"), selection.has_filters()) {
        (Some(_), _) => (selection.command("search").with("last", rows).with_flag("follow"), Purpose::Tail),
        (None, true) => (selection.command("search"), Purpose::Count),
        (None, false) => (selection.command("search").with("last", rows), Purpose::Newest),
    })
}
