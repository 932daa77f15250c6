//! How far a search has got: as a bar on a terminal or to a worker's parent, and in words at its end.

use std::io::{self, IsTerminal};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kelpie_ops::search::Search;

use crate::reporting;
use crate::terminal::{self, Outlet, words};

#[derive(Debug)]
pub(super) struct Progress {
    pub(super) matches: u64,
    bar: ProgressBar,
    /// The offsets that there were to read at the start.
    offsets: u64,
    started: Instant,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self { matches: 0, bar: ProgressBar::hidden(), offsets: 0, started: Instant::now() }
    }

    /// An outlet that keeps the matches and the bar apart.
    pub(super) fn outlet(&self) -> Outlet {
        if io::stdout().is_terminal() { Outlet::above(self.bar.clone()) } else { Outlet::default() }
    }

    /// A search that follows has no end to draw a bar to.
    pub(super) fn begin(&mut self, search: &Search) {
        let offsets = search.unread_offsets();
        let template = if offsets > 0 { "{wide_bar} {percent:>3}%  {msg}  {eta} left" } else { "{msg}" };
        self.offsets = offsets;
        self.bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.bar.set_length(offsets);
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        self.report(search);
    }

    pub(super) fn update(&self, search: &Search) {
        self.report(search);
        if !self.bar.is_hidden() {
            self.bar.set_position(self.offsets.saturating_sub(search.unread_offsets()));
            self.bar.set_message(self.tally(search));
        }
    }

    pub(super) fn note(&self, line: &str) {
        self.bar.suspend(|| terminal::note(line));
    }

    pub(super) fn end(&self, search: &Search) {
        self.report(search);
        self.bar.finish_and_clear();
    }

    pub(super) fn summary(&self, search: &Search, has_stopped_short: bool) -> String {
        let took = words::duration(self.started.elapsed());
        format!(
            "Found {}, in {took}.{}",
            self.tally(search),
            if has_stopped_short { " Stopped at --limit." } else { "" }
        )
    }

    /// Continues a sentence that begins with how the search ended.
    pub(super) fn extent(&self, search: &Search) -> String {
        let tally = format!("with {}", self.tally(search));
        let places = search.unfinished().map(|reader| match reader.end {
            Some(end) => format!("{} --offsets {}..{end}", reader.partition, reader.position),
            None => format!("{} --offsets {}..", reader.partition, reader.position),
        });
        let read = self.offsets.saturating_sub(search.unread_offsets());
        match (words::some_of(places), (u128::from(read) * 100).checked_div(self.offsets.into())) {
            (places, _) if places.is_empty() => tally,
            (places, Some(percent)) => format!("at {percent}%, {tally} (not searched: {places})"),
            (places, None) => format!("{tally} (not searched: {places})"),
        }
    }

    fn report(&self, search: &Search) {
        reporting::update(|| reporting::of_search(search, self.matches, self.offsets));
    }

    fn tally(&self, search: &Search) -> String {
        let searched = search.searched();
        let matches = format!("{} {}", self.matches, if self.matches == 1 { "match" } else { "matches" });
        format!("{matches} in {} of {}", words::count(searched.records, "record"), words::size(searched.bytes))
    }
}
