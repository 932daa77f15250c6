//! What a worker tells.

use kelpie_records::fields::Differences;
use serde::{Deserialize, Serialize};

use crate::preview::Preview;

/// ASCII's record separator begins each event's line. A note cannot begin with it, since notes are escaped.
pub(crate) const MARK: u8 = 0x1e;

/// One piece of news.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// A line that the command wrote for a person.
    #[serde(skip)]
    Note(String),
    /// It comes at the start, about five times a second, and at the end.
    Progress(Progress),
    /// Matches that are among the newest so far, or that have just been written. Each is given once.
    Found(Vec<Preview>),
    /// The result of [`Task::Contrast`](crate::Task::Contrast).
    Contrast(Differences),
    /// `Ok` means that the answer is whole and exact. An error continues a sentence, as it would after `error: `.
    #[serde(skip)]
    Ended(Result<(), String>),
}

impl Event {
    /// The line for the child's stderr. Notes and the end have none: the parent sees those for itself.
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = vec![MARK];
        serde_json::to_writer(&mut line, self).expect("a child sends only the events that have lines");
        line.push(b'\n');
        line
    }
}

/// How far a worker has got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The records that were found, or that a copy's destination has acknowledged.
    pub matches: u64,
    /// The records that were searched.
    pub records: u64,
    /// The size of their keys and values.
    pub bytes: u64,
    /// The offsets that have been passed.
    pub done: u64,
    /// The offsets that there were to read at the start.
    pub total: u64,
    /// For a list, the matches from each edge up to the next.
    pub buckets: Vec<u64>,
    /// For a list without `--last`, up to 64 partitions, the least covered first.
    pub partitions: Vec<Coverage>,
    /// Whether a search has read all that was there, and now waits for more.
    pub is_following: bool,
}

/// How much of one partition has been searched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// Its number.
    pub partition: i32,
    /// As [`Progress::done`].
    pub done: u64,
    /// As [`Progress::total`].
    pub total: u64,
}
