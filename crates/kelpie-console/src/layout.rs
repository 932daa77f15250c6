//! What a screen gives, and the frame around each page.

use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::problem::Problem;
use crate::visit::Visit;
use crate::web::assets;
use crate::web::link::Link;
use crate::web::text::Markup;

/// How often a page that keeps itself up to date asks again.
pub(crate) const LIVE: Duration = Duration::from_secs(2);
const WAITING: Duration = Duration::from_millis(200);

/// The names in the bar at the top, with their links and the beginnings of the paths that belong to them.
const SECTIONS: [(&str, &str, &[&str]); 3] = [
    ("Groups", "/", &["/group", "/moves"]),
    ("Topics", "/topics", &["/topics", "/transfers"]),
    ("Cluster", "/cluster", &[]),
];

#[derive(Debug)]
pub(crate) enum Reply {
    Page(Page),
    /// The same page under its proper link, or the next one after a form.
    SeeOther(Link),
    /// A download.
    Other(Response),
}

#[derive(Debug)]
pub(crate) struct Page {
    title: String,
    body: Markup,
    status: StatusCode,
    refresh: Option<Duration>,
}

impl Page {
    pub(crate) fn new(title: impl ToString, body: &impl Template) -> Self {
        Self { title: title.to_string(), body: Markup::of(body), status: StatusCode::OK, refresh: None }
    }

    pub(crate) fn refreshed(self, interval: impl Into<Option<Duration>>) -> Self {
        Self { refresh: interval.into(), ..self }
    }

    pub(crate) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Page> for Reply {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure<'a> {
    problem: &'a Problem,
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    visit: &'a Visit,
    page: &'a Page,
    assets: &'a str,
}

impl Layout<'_> {
    /// Each one's name and link, and whether this page is in it.
    fn sections(&self) -> [(&'static str, &'static str, bool); 3] {
        let path = self.visit.link.path();
        SECTIONS.map(|(name, link, starts)| (name, link, path == link || starts.iter().any(|it| path.starts_with(it))))
    }
}

/// Answers for a whole page.
pub(crate) fn whole(visit: &Visit, outcome: Result<Reply, Problem>) -> Response {
    let page = match outcome {
        Ok(Reply::Page(page)) => page,
        Ok(Reply::SeeOther(link)) => return Redirect::to(&link.to_string()).into_response(),
        Ok(Reply::Other(response)) => return response,
        Err(problem) => Page::new(problem.title, &Failure { problem: &problem })
            .with_status(problem.status)
            .refreshed(problem.may_pass().then(|| if problem.is_waiting() { WAITING } else { LIVE })),
    };
    let layout = Layout { visit, page: &page, assets: &assets::DIRECTORY };
    (page.status, Html(Markup::of(&layout).to_string())).into_response()
}

/// Answers for a part that a page loads after it shows.
pub(crate) fn part(outcome: Result<Markup, Problem>) -> Response {
    match outcome {
        Ok(markup) => Html(markup.to_string()).into_response(),
        Err(problem) => (problem.status, Html(Markup::of(&problem).to_string())).into_response(),
    }
}
