//! A worker's search, sent to the page as it goes: a line of JSON for each event, with the markup that it changes.
//!
//! The response owns the worker, so the search ends when the reader stops it or leaves.

use std::collections::BTreeSet;
use std::convert::Infallible;

use askama::Template;
use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use kelpie_words::size;
use kelpie_worker::{Event, Preview, Progress, Task, Worker};
use serde_json::{Value, json};

use super::position::Position;
use super::rows::Rows;
use crate::problem::Problem;
use crate::selection::{Command, Selection};
use crate::visit::Visit;
use crate::web::text::{Markup, amount, sentence};
use crate::web::zone::Zone;

const MAX_NOTES: usize = 8;

/// What a search is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Every match is counted, and the newest are listed.
    Count,
    /// The newest matches are found from the end of the log, and the rest is not read.
    Newest,
    /// As `Newest`, on a later page.
    Older,
    /// As `Newest`, and then each match as it arrives.
    Tail,
}

#[derive(Debug, Template)]
#[template(path = "search-status.html")]
pub(super) struct Findings {
    purpose: Purpose,
    pub(super) progress: Progress,
    /// Those of the rows that the page has.
    pub(super) listed: BTreeSet<Position>,
    notes: Vec<String>,
    ending: Option<Result<(), String>>,
}

pub(super) struct Search {
    worker: Worker,
    selection: Selection,
    zone: Zone,
    keep: usize,
    arrivals: u64,
    findings: Findings,
}

impl Search {
    /// The page lists `keep` rows, and has a chart with these `edges` to draw the matches over.
    pub(super) fn start(
        visit: &Visit,
        selection: Selection,
        (command, purpose): (Command, Purpose),
        keep: usize,
        edges: Vec<i64>,
    ) -> Result<Self, Problem> {
        let worker = visit.console.cluster.launcher.start(Task::List { keep, edges }, command.arguments())?;
        let (progress, listed, notes) = Default::default();
        let findings = Findings { purpose, progress, listed, notes, ending: None };
        Ok(Self { worker, selection, zone: visit.zone.clone(), keep, arrivals: 0, findings })
    }

    /// `conclude` gives what stands below the list, only once the answer is whole.
    pub(super) fn respond(self, conclude: impl FnOnce(&Findings) -> Markup + Send + 'static) -> Response {
        let lines = stream::unfold(Some((self, conclude)), async |running| {
            let (mut search, conclude) = running?;
            let mut update = search.next().await;
            let running = match &search.findings.ending {
                None => Some((search, conclude)),
                Some(ending) => {
                    update["conclusion"] = ending.is_ok().then(|| conclude(&search.findings).to_string()).into();
                    None
                }
            };
            Some((Ok::<_, Infallible>(format!("{update}\n")), running))
        });
        // The second keeps nginx from holding the lines back.
        let headers = [(CONTENT_TYPE, "application/x-ndjson"), (HeaderName::from_static("x-accel-buffering"), "no")];
        (headers, Body::from_stream(lines)).into_response()
    }

    async fn next(&mut self) -> Value {
        let findings = &mut self.findings;
        match self.worker.next().await {
            Event::Found(previews) => return json!({ "rows": self.rows(previews).to_string(), "keep": self.keep }),
            Event::Progress(progress) => findings.progress = progress,
            Event::Note(note) if findings.notes.len() < MAX_NOTES => findings.notes.push(note),
            Event::Note(_) | Event::Contrast(_) => {}
            Event::Ended(outcome) => findings.ending = Some(outcome.map_err(sentence)),
        }
        let status = Markup::of(findings).to_string();
        json!({ "state": findings.state(), "status": status, "buckets": findings.progress.buckets })
    }

    fn rows(&mut self, mut previews: Vec<Preview>) -> Markup {
        previews.sort_by_key(Position::of);
        let listed = &mut self.findings.listed;
        listed.extend(previews.iter().map(Position::of));
        while listed.len() > self.keep {
            listed.pop_first();
        }
        let order = |preview: Preview| {
            self.arrivals += 1;
            let order = match self.findings.purpose {
                // A record that arrives late is news all the same.
                Purpose::Tail => format!("{:020}", self.arrivals),
                Purpose::Count | Purpose::Newest | Purpose::Older => Position::of(&preview).sortable(),
            };
            (order, preview)
        };
        let previews = previews.into_iter().map(order).collect();
        let Self { selection, zone, .. } = self;
        Markup::of(&Rows { topic: selection.topic(), selection: &selection.link, zone, previews, current: None })
    }
}

impl Findings {
    fn state(&self) -> &'static str {
        match self.ending {
            Some(Ok(())) => "whole",
            Some(Err(_)) => "failed",
            None if self.progress.is_following => "following",
            None => "searching",
        }
    }

    fn has_failed_at_once(&self) -> bool {
        self.state() == "failed" && self.progress.records == 0 && self.progress.done == 0
    }

    fn tally(&self) -> String {
        let Progress { matches, records, bytes, .. } = self.progress;
        let searched = format!("{} of {}", amount(records, "record"), size(bytes));
        match (self.purpose, self.state()) {
            (Purpose::Count, _) => format!("{} in {searched}", amount(matches, "match")),
            (Purpose::Newest, "whole") if matches > 0 => format!("The newest {}", amount(matches, "record")),
            (Purpose::Older, "whole") => amount(matches, "older record"),
            (Purpose::Tail, "following") => "Live: records show as they arrive".to_owned(),
            (Purpose::Newest | Purpose::Older | Purpose::Tail, _) => format!("Read {searched}"),
        }
    }

    fn percent(&self) -> u128 {
        (u128::from(self.progress.done) * 100).checked_div(self.progress.total.into()).unwrap_or(0)
    }
}
