//! A topic on the time axis. The page shows at once, and then loads its chart, its records and what sets them apart.

mod axis;
pub(crate) mod chart;
pub(crate) mod contrast;
mod form;
pub(crate) mod records;
pub(crate) mod settings;

use askama::Template;
use kelpie_ops::topics;
use kelpie_wire::Str;

use self::form::Form;
use super::search::Purpose;
use crate::layout::{Page, Reply};
use crate::places::below;
use crate::problem::Problem;
use crate::selection::Selection;
use crate::visit::Visit;
use crate::web::link::Link;

/// The page's parameters that choose which of the selection's records are listed.
const LISTING: [&str; 2] = ["tail", "before"];

#[derive(Template)]
#[template(path = "topic.html")]
struct TopicPage<'a> {
    topic: &'a Str,
    partitions: usize,
    form: Form,
    /// What was typed stays in the form, beside what is wrong with it.
    view: Result<View, Problem>,
}

struct View {
    selection: Selection,
    chart: Link,
    records: Link,
    /// Whether the search has matches to draw over the chart.
    counts: bool,
    is_tailing: bool,
    is_older: bool,
    is_writable: bool,
    command: String,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let topic = visit.topic()?;
    let selection = visit.selection();
    if let Ok(selection) = &selection
        && let proper = selection.link_with(&visit.link, &LISTING)
        && proper != visit.link
    {
        return Ok(Reply::SeeOther(proper));
    }
    let partitions = topics::find(visit.client(), &topic).await?.partitions.len();
    let form = Form::of(&visit, selection.as_ref().ok());
    let view = selection.and_then(|selection| View::of(&visit, selection));
    let status = view.as_ref().err().map(|problem| problem.status).unwrap_or_default();
    Ok(Page::new(&topic, &TopicPage { topic: &topic, partitions, form, view }).with_status(status).into())
}

impl View {
    fn of(visit: &Visit, selection: Selection) -> Result<Self, Problem> {
        let is_of_chart = |name: &str, _: &str| ["partition", "from", "until", "start", "end"].contains(&name);
        let (command, purpose) = records::search(&selection, &visit.link)?;
        Ok(Self {
            counts: purpose == Purpose::Count,
            chart: below(&selection.link.keeping(is_of_chart), "chart"),
            records: below(&visit.link, "records"),
            is_tailing: visit.link.get("tail").is_some(),
            is_older: visit.link.get("before").is_some(),
            is_writable: visit.console.is_writable(),
            command: command.shown(visit.advice()),
            selection,
        })
    }

    fn below(&self, name: &str) -> Link {
        below(&self.selection.link, name)
    }

    /// A tail has no end, and its chart grows with it.
    fn tail(&self) -> Link {
        self.selection.link.without(&["until", "end"]).with("tail", 1)
    }

    fn is_zoomed(&self) -> bool {
        self.selection.axis != [None; 2]
    }

    /// The selection as the whole axis, unless it is that already.
    fn zoomed(&self) -> Option<Link> {
        let Selection { link, times, axis, .. } = &self.selection;
        let ends = [("from", "start"), ("until", "end")].into_iter();
        let ends = ends.filter_map(|(name, of_axis)| Some((of_axis, link.get(name)?)));
        let zoomed = ends.fold(link.clone(), |link, (name, time)| link.with(name, time));
        times.iter().zip(axis).any(|(time, edge)| time.is_some() && time != edge).then_some(zoomed)
    }
}
