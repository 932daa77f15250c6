//! An export or a redrive that has been counted and reviewed. It runs once, and goes on when its tab closes.

use std::fs::File;
use std::io;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use kelpie_client::Client;
use kelpie_ops::TopicIdentity;
use kelpie_wire::Str;
use kelpie_worker::{Event, Launcher, Progress, Task, Worker};
use parking_lot::Mutex;
use tempfile::tempfile;
use tokio::sync::Notify;

use crate::audit::{self, Change, Ledger};
use crate::problem::Problem;
use crate::web::access::Reader;
use crate::web::link::Link;
use crate::web::text::{amount, number, sentence};

/// Where the records go.
#[derive(Debug, Clone)]
pub(crate) enum Destination {
    /// To a file with this extension, for the reader to download.
    File(&'static str),
    Topic(Str),
}

/// What was reviewed.
#[derive(Debug, Clone)]
pub(crate) struct Order {
    pub(crate) source: TopicIdentity,
    pub(crate) destination: Destination,
    /// Those of the command. They read the offsets that the count did, so no record is taken unreviewed.
    pub(crate) arguments: Vec<String>,
    /// The command as the reader would type it.
    pub(crate) command: String,
    /// The selection's own page.
    pub(crate) origin: Link,
}

#[derive(Debug)]
pub(crate) struct Transfer {
    pub(crate) order: Order,
    /// How many records the review counted.
    pub(crate) counted: u64,
    /// `None` until it is confirmed.
    state: Mutex<Option<State>>,
    stop: Notify,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    pub(crate) progress: Progress,
    pub(crate) notes: Vec<String>,
    pub(crate) ending: Option<Result<String, String>>,
    /// An export's records. A part would pass for the whole, so there is no file until all are in it.
    pub(crate) file: Option<Arc<File>>,
}

impl Transfer {
    pub(crate) fn new(order: Order, counted: u64) -> Self {
        Self { order, counted, state: Mutex::default(), stop: Notify::new() }
    }

    pub(crate) fn is_change(&self) -> bool {
        matches!(self.order.destination, Destination::Topic(_))
    }

    pub(crate) fn state(&self) -> Option<State> {
        self.state.lock().clone()
    }

    /// Does nothing if it has been started before. If it cannot start, it can be confirmed again.
    pub(crate) async fn start(
        self: Arc<Self>,
        client: &Client,
        launcher: &Launcher,
        reader: Reader,
        ledger: &Ledger,
    ) -> Result<(), Problem> {
        self.order.source.confirm(client).await?;
        let mut state = self.state.lock();
        if state.is_some() {
            return Ok(());
        }
        let no_room =
            |error: io::Error| Problem::failed(format!("cannot keep the file: {error}; TMPDIR chooses another place"));
        let file = (!self.is_change()).then(tempfile).transpose().map_err(no_room)?;
        let output = file.as_ref().map(File::try_clone).transpose().map_err(no_room)?;
        let worker = launcher.start(Task::Run { output }, self.order.arguments.clone())?;
        *state = Some(State::default());
        let plan = amount(self.counted, "record");
        let change = self.is_change().then(|| ledger.begin(reader, self.order.command.clone(), &plan));
        tokio::spawn(Arc::clone(&self).run(worker, file, change));
        Ok(())
    }

    pub(crate) fn stop(&self, reader: Reader) {
        if self.state().is_some_and(|state| state.ending.is_none()) {
            self.stop.notify_one();
            self.is_change().then(|| audit::log(&reader, &self.order.command, "a change is being stopped", ""));
        }
    }

    async fn run(self: Arc<Self>, mut worker: Worker, file: Option<File>, mut change: Option<Change>) {
        let failure = loop {
            let event = tokio::select! {
                event = worker.next() => event,
                () = self.stop.notified() => break Some("It was stopped.".to_owned()),
                Some(()) = OptionFuture::from(change.as_mut().map(Change::cut_off)) => {
                    break Some("The console was stopped.".to_owned());
                }
            };
            match event {
                Event::Progress(progress) => self.update(|state| state.progress = progress),
                Event::Note(note) => self.update(|state| state.notes.push(note)),
                Event::Found(_) | Event::Contrast(_) => {}
                Event::Ended(outcome) => break outcome.err().map(sentence),
            }
        };
        drop(worker);
        self.update(|state| {
            let ending = self.ending(failure.as_ref(), state.progress.matches);
            state.file = file.filter(|_| ending.is_ok()).map(Arc::new);
            change.into_iter().for_each(|change| change.end(&ending));
            state.ending = Some(ending);
        });
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(self.state.lock().get_or_insert_default());
    }

    fn ending(&self, failure: Option<&String>, done: u64) -> Result<String, String> {
        let records = amount(done, "record");
        let shortfall = (done != self.counted).then(|| {
            format!("The log has changed since the review, and had {records} of the {} counted.", number(self.counted))
        });
        match (&self.order.destination, failure.or(shortfall.as_ref())) {
            (Destination::File(_), None) => Ok(format!("Exported {records}.")),
            (Destination::Topic(topic), None) => Ok(format!("Wrote {records} to {topic}.")),
            (Destination::File(_), Some(cause)) => Err(format!("{cause} There is no file.")),
            (Destination::Topic(topic), Some(cause)) => Err(format!(
                "{cause} Topic {topic} has acknowledged {records}{}. Another redrive would repeat what it has.",
                if failure.is_some() { ", and may have more" } else { "" }
            )),
        }
    }
}
