//! Making events of a child's stderr.

use std::io::{self, BufRead, Read};
use std::process::ExitStatus;

use kelpie_records::fields::cut;

use crate::event::{Event, MARK};
use crate::limits::Limit;

const MAX_LINE_BYTES: u64 = 32 << 20;
const MAX_NOTE_CHARS: usize = 2000;
const MAX_NOTES: usize = 100;

/// The events before the end.
pub(crate) struct Transcript<R> {
    input: R,
    notes: usize,
    error: Option<String>,
    limit: Option<Limit>,
    has_lost_events: bool,
}

impl<R: BufRead> Transcript<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, notes: 0, error: None, limit: None, has_lost_events: false }
    }

    /// How the child ended.
    pub(crate) fn conclude(self, status: io::Result<ExitStatus>) -> Result<(), String> {
        let status = status.map_err(|error| format!("cannot learn how the worker ended: {error}"))?;
        if status.success() {
            return if self.has_lost_events {
                Err("a part of the worker's answer was unreadable".into())
            } else {
                Ok(())
            };
        }
        let limit = Limit::of_status(status).or(self.limit).map(|limit| limit.to_string());
        Err(limit.or(self.error).unwrap_or_else(|| format!("the worker ended unexpectedly, with {status}")))
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
        }
        Ok(line)
    }

    fn interpret(&mut self, line: &[u8]) -> Option<Event> {
        if let Some(json) = line.strip_prefix(&[MARK]) {
            return serde_json::from_slice(json).inspect_err(|_| self.has_lost_events = true).ok();
        }
        let text = cut(String::from_utf8_lossy(line).trim_end(), MAX_NOTE_CHARS);
        self.limit = self.limit.or(Limit::of_last_words(&text));
        if let Some(error) = text.strip_prefix("error: ") {
            self.error = Some(error.to_owned());
            return None;
        } else if text.is_empty() || self.limit.is_some() {
            return None;
        }
        self.notes += 1;
        match self.notes.checked_sub(MAX_NOTES) {
            None => Some(Event::Note(text)),
            Some(0) => Some(Event::Note("There are more notes, which are left out.".into())),
            Some(_) => None,
        }
    }
}

impl<R: BufRead> Iterator for Transcript<R> {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        loop {
            let line = self.read_line().inspect_err(|_| self.has_lost_events = true).ok();
            if let Some(event) = self.interpret(&line.filter(|line| !line.is_empty())?) {
                return Some(event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::Signal;

    use super::*;

    fn hear(stderr: &[u8], wait_status: i32) -> (Vec<Event>, Result<(), String>) {
        let mut transcript = Transcript::new(stderr);
        (transcript.by_ref().collect(), transcript.conclude(Ok(ExitStatus::from_raw(wait_status))))
    }

    #[test]
    fn marked_lines_are_events_and_the_others_are_notes() {
        let progress = Event::Progress(Default::default());
        let (events, ending) = hear(&[b"Hello.\n\n", &*progress.to_line()].concat(), 0);
        assert_eq!((events, ending), (vec![Event::Note("Hello.".into()), progress], Ok(())));
    }

    #[test]
    fn an_end_is_explained() {
        let [abort, kill, too_large] = [Signal::ABORT, Signal::KILL, Signal::XFSZ].map(Signal::as_raw);
        for (stderr, wait_status, expected) in [
            ("error: there is no topic a\n", 1 << 8, "there is no topic a"),
            ("memory allocation of 9 bytes failed\nnote: run with\n", abort, "1 GiB of memory"),
            ("\nthread 'main' (7) has overflowed its stack\nfatal runtime error\n", abort, "too deeply"),
            ("", too_large, "larger than 4 GiB"),
            ("\x1e{\"Prog", 71 << 8, "10 minutes"),
            ("", kill, "SIGKILL"),
            ("\x1e{\"Prog\n", 0, "unreadable"),
        ] {
            let (events, ending) = hear(stderr.as_bytes(), wait_status);
            assert!(events.is_empty() && ending.as_ref().unwrap_err().contains(expected), "{events:?} {ending:?}");
        }
    }

    #[test]
    fn notes_are_bounded_and_the_error_is_still_heard() {
        let long = "x".repeat(MAX_LINE_BYTES as usize + 9);
        let (events, ending) = hear(format!("{long}\n{}error: no\n", "Again.\n".repeat(500)).as_bytes(), 1 << 8);
        assert_eq!(events[..2], [Event::Note(cut(&long, MAX_NOTE_CHARS)), Event::Note("Again.".into())]);
        assert_eq!((events.len(), ending), (MAX_NOTES, Err("no".into())));
    }
}
