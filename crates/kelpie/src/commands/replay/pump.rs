//! Moving records from a replay to its sink, and recording only as much progress as has arrived.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kelpie_ops::replay::{Notice, Replay, Searched};
use kelpie_worker::Progress;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, sleep_until};

use super::pace::Pace;
use super::resume::ResumeFile;
use super::sink::Sink;
use crate::reporting;
use crate::selecting::{self, LATE, Omissions};
use crate::signals::Signals;
use crate::terminal::{self, words};

/// How often progress is shown and recorded, and so about how much a crash makes the next run repeat.
const REPORT_INTERVAL: Duration = Duration::from_millis(250);
/// How long an interrupted replay waits for what is on its way. A pager may never take it.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) enum Ending {
    Complete,
    Interrupted,
    /// Interrupted while records were on their way, so that progress since the last report is not recorded.
    CutOff,
    Failed(anyhow::Error),
}

/// Why no more records can be moved just now.
enum Pause {
    SinkIsFull,
    Until(Instant),
    NoneAtHand,
}

#[derive(Debug)]
pub(super) struct Pump {
    replay: Replay,
    sink: Sink,
    pace: Option<Pace>,
    file: Option<ResumeFile>,
    bar: ProgressBar,
    moved: Searched,
    /// What the filter has looked at, if there is one.
    filtered: Searched,
    unread_at_start: u64,
    pub(super) omissions: Omissions,
    /// Whether the user has yet to hear that `--late` would spare a search.
    may_offer_late: bool,
}

impl Pump {
    pub(super) fn new(replay: Replay, sink: Sink, pace: Option<Pace>, file: Option<ResumeFile>) -> Self {
        // On one terminal, the bar and the records would overwrite each other.
        let has_room = sink.topic().is_some() || !io::stdout().is_terminal();
        let bar = if has_room { ProgressBar::new(replay.unfetched_offsets()) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left");
        let bar = bar.with_style(style.expect("the template is valid"));
        let may_offer_late = replay.checks_for_late_records();
        let unread_at_start = replay.remaining().unread_offsets();
        let (moved, filtered, omissions) = Default::default();
        Self { may_offer_late, replay, sink, pace, file, bar, moved, filtered, unread_at_start, omissions }
    }

    pub(super) async fn run(&mut self) -> Ending {
        let ending = self.run_and_settle().await.unwrap_or_else(Ending::Failed);
        self.bar.finish_and_clear();
        self.tell_parent();
        self.note_skipped();
        if self.may_offer_late && matches!(ending, Ending::Complete) {
            terminal::note(&format!("Read on to the end of the log, for records that came late; {LATE}."));
        }
        ending
    }

    /// How much has been replayed, in words.
    pub(super) fn tally(&self) -> String {
        match self.sink.copied().zip(self.sink.topic()) {
            Some((copied, topic)) => format!("{} to {}", words::count(copied, "record"), topic.name),
            None => words::count(self.moved.records, "record"),
        }
    }

    /// Here and below, an error is the sink's or the file's. Records may then be lost, so no more progress is recorded.
    async fn run_and_settle(&mut self) -> anyhow::Result<Ending> {
        let mut signals = Signals::take_over()?;
        let ending = tokio::select! {
            ending = self.pump() => ending?,
            _ = signals.next() => Ending::Interrupted,
        };
        tokio::select! {
            settled = self.settle() => settled.map(|()| ending),
            () = sleep(GRACE), if matches!(ending, Ending::Interrupted) => Ok(Ending::CutOff),
            _ = signals.next() => Ok(Ending::CutOff),
        }
    }

    async fn pump(&mut self) -> anyhow::Result<Ending> {
        let mut next_report = Instant::now();
        loop {
            if Instant::now() >= next_report {
                self.report().await?;
                next_report = Instant::now() + REPORT_INTERVAL;
            }
            let pause = match self.move_records() {
                Ok(pause) => pause,
                Err(error) => return Ok(Ending::Failed(error)),
            };
            self.note_skipped();
            self.sink.send().await?;
            match pause {
                // The next fetch and the signals share this thread.
                Pause::SinkIsFull => yield_now().await,
                Pause::Until(due) => sleep_until(due.min(next_report)).await,
                Pause::NoneAtHand => match self.replay.fill().await {
                    Ok(true) => self.announce().await?,
                    Ok(false) => return Ok(Ending::Complete),
                    Err(error) => return Ok(Ending::Failed(error.into())),
                },
            }
        }
    }

    fn move_records(&mut self) -> anyhow::Result<Pause> {
        while !self.sink.is_full() {
            let Some(replayed) = self.replay.peek()? else { return Ok(Pause::NoneAtHand) };
            if let Some(Err(due)) = self.pace.as_mut().map(|pace| pace.admit(Instant::now())) {
                return Ok(Pause::Until(due));
            }
            self.sink.push(replayed)?;
            self.moved += Searched::of(replayed.record);
            self.replay.advance();
        }
        Ok(Pause::SinkIsFull)
    }

    fn note_skipped(&mut self) {
        for note in self.replay.skipped().into_iter().filter_map(|skipped| self.omissions.add(skipped)) {
            self.bar.suspend(|| terminal::note(&note));
        }
    }

    async fn announce(&mut self) -> anyhow::Result<()> {
        for notice in self.replay.notices() {
            if let Notice::Trailing(_) = notice {
                // It says that the records before it are out.
                self.sink.flush().await?;
                self.may_offer_late = false;
                self.bar.set_length(self.replay.unfetched_offsets());
                self.bar.reset();
            }
            self.bar.suspend(|| terminal::note(&selecting::notice(&notice)));
        }
        Ok(())
    }

    fn tell_parent(&mut self) {
        self.filtered += self.replay.searched();
        reporting::update(|| {
            let Searched { records, bytes } = if self.filtered.records > 0 { self.filtered } else { self.moved };
            let total = self.unread_at_start;
            let done = total.saturating_sub(self.replay.remaining().unread_offsets());
            let matches = self.sink.copied().unwrap_or(self.moved.records);
            Progress { matches, records, bytes, done, total, ..Progress::default() }
        });
    }

    async fn report(&mut self) -> anyhow::Result<()> {
        self.tell_parent();
        if let Some(total) = self.bar.length().filter(|_| !self.bar.is_hidden()) {
            self.bar.set_message(self.tally());
            self.bar.set_position(total.saturating_sub(self.replay.unfetched_offsets()));
        }
        if self.file.is_some() { self.settle().await } else { Ok(()) }
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        self.sink.flush().await?;
        self.file.as_mut().map_or(Ok(()), |file| file.save(self.replay.remaining()))
    }
}
