//! A worker that sends a search's newest matches, and counts all of them by time.

use std::sync::Arc;
use std::time::Duration;

use kelpie_ops::replay::SortKey;
use kelpie_ops::search::{self, Quota, Request};
use kelpie_records::Decoder;
use kelpie_wire::batch::Moment;
use kelpie_wire::{Bytes, Str};
use kelpie_worker::{Event, Progress};
use tokio::time::{Instant, sleep_until};

use super::coverage::Backlog;
use super::shortlist::Shortlist;
use super::undecoded::{self, Undecoded};
use crate::commands::search::Search;
use crate::selecting::{self, Omissions};
use crate::{reporting, terminal};

/// The parent bounds the length of a line.
const PREVIEWS_IN_AN_EVENT: usize = 256;
/// Measuring looks at every partition, so it is not done at each step.
const MEASURING_INTERVAL: Duration = Duration::from_millis(50);

struct List {
    decoder: Arc<Decoder>,
    follows: bool,
    reads_backwards: bool,
    backlog: Backlog,
    unread_at_start: u64,
    edges: Vec<i64>,
    buckets: Vec<u64>,
    matches: u64,
    /// Each match's topic and rendering.
    shortlist: Shortlist<(Str, Bytes)>,
    has_unsent: bool,
    next_batch: Instant,
    omissions: Omissions,
}

pub(super) fn empty_buckets(edges: &[i64]) -> Vec<u64> {
    vec![0; edges.len().saturating_sub(1)]
}

pub(super) fn run(command: &Search, keep: usize, edges: Vec<i64>) -> anyhow::Result<()> {
    let (connection, request, _) = command.prepare()?;
    let (follows, reads_backwards) = (request.queries[0].follow, matches!(request.quota, Quota::Last(_)));
    if !follows {
        kelpie_worker::limit_duration()?;
    }
    let decoder = request.selection.decoder.clone();
    connection.run(async |client| {
        let (mut search, caveats) =
            search::Search::start(client, Request { render: Arc::new(Undecoded), ..request }).await?;
        selecting::note_caveats(&caveats);
        let mut list = List {
            decoder,
            follows,
            reads_backwards,
            backlog: Backlog::of(&search),
            unread_at_start: search.unread_offsets(),
            buckets: empty_buckets(&edges),
            edges,
            matches: 0,
            shortlist: Shortlist::new(keep),
            has_unsent: false,
            next_batch: Instant::now(),
            omissions: Omissions::default(),
        };
        let outcome = list.pump(&mut search).await;
        list.send_batch();
        list.measure(&search);
        selecting::note_shown_raw(&list.decoder);
        outcome.and(list.omissions.conclude())
    })
}

impl List {
    async fn pump(&mut self, search: &mut search::Search) -> anyhow::Result<()> {
        let mut next_measure = Instant::now();
        loop {
            if Instant::now() >= next_measure {
                self.measure(search);
                next_measure = Instant::now() + MEASURING_INTERVAL;
            }
            // A step cannot be cancelled, and a slow one must not keep back what was found before it.
            let mut step = search.step();
            let events = loop {
                tokio::select! {
                    biased;
                    () = sleep_until(self.next_batch), if self.has_unsent => self.send_batch(),
                    events = &mut step => break events?,
                }
            };
            let Some(events) = events else { return Ok(()) };
            self.take(events);
        }
    }

    fn take(&mut self, events: Vec<search::Event>) {
        let mut old = Vec::new();
        for event in events {
            match event {
                search::Event::Match(source, Moment { offset, timestamp }, rendering) => {
                    self.count(timestamp.0);
                    let place = SortKey { timestamp, partition: source.partition, offset };
                    let is_new = self.follows && self.backlog.is_new(&source, offset);
                    // It is copied, since it shares its memory with a whole job's renderings.
                    let detach = move || (source.topic, Bytes::copy_from_slice(&rendering));
                    if is_new { self.shortlist.arrive(place, detach()) } else { old.push((place, detach)) }
                }
                search::Event::Skipped(skipped) => _ = self.omissions.add(skipped).inspect(|note| terminal::note(note)),
                search::Event::Notice(notice) => terminal::note(&selecting::notice(&notice)),
            }
        }
        // The last are likely the newest, and then the others need not be copied.
        old.into_iter().rev().for_each(|(place, detach)| self.shortlist.offer(place, detach));
    }

    fn count(&mut self, time: i64) {
        self.matches += 1;
        self.has_unsent = true;
        let bucket = self.edges.partition_point(|&edge| edge <= time).checked_sub(1);
        if let Some(count) = bucket.and_then(|index| self.buckets.get_mut(index)) {
            *count += 1;
        }
    }

    fn send_batch(&mut self) {
        let mut session = self.decoder.session();
        let preview =
            |(place, (topic, rendering)): (_, (Str, _))| undecoded::preview(&mut session, &topic, place, rendering);
        let previews: Vec<_> = self.shortlist.take().into_iter().map(preview).collect();
        previews.chunks(PREVIEWS_IN_AN_EVENT).for_each(|some| reporting::send(&Event::Found(some.to_vec())));
        self.has_unsent = false;
        self.next_batch = Instant::now() + reporting::INTERVAL;
    }

    fn measure(&self, search: &search::Search) {
        let progress = reporting::of_search(search, self.matches, self.unread_at_start);
        let progress = Progress { buckets: self.buckets.clone(), ..progress };
        reporting::update(|| if self.reads_backwards { progress } else { self.backlog.measure(search, progress) });
    }
}
