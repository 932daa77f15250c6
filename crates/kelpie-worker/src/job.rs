//! What a worker is to do.

use std::fs::File;
use std::io::{self, BufRead};

use kelpie_secret::Secret;
use serde::{Deserialize, Serialize};

/// What to make of a command line.
#[derive(Debug)]
pub enum Task {
    /// Gives previews of a search's newest matches, and counts all of them by time.
    List {
        /// How many previews are wanted.
        keep: usize,
        /// The bounds of the buckets, ascending, in epoch milliseconds.
        edges: Vec<i64>,
    },
    /// Compares a search's matches with the rest of their topic.
    Contrast,
    /// Runs a search or a replay as it is.
    Run {
        /// Where its stdout goes, if anywhere.
        output: Option<File>,
    },
}

/// A [`Task`] as the child sees it, whose stdout is the file.
#[derive(Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are those of a task")]
pub enum Mode {
    List { keep: usize, edges: Vec<i64> },
    Contrast,
    Run,
}

impl Task {
    pub(crate) fn split(self) -> (Mode, Option<File>) {
        match self {
            Self::List { keep, edges } => (Mode::List { keep, edges }, None),
            Self::Contrast => (Mode::Contrast, None),
            Self::Run { output } => (Mode::Run, output),
        }
    }
}

/// The one line on a worker's stdin. Arguments of its own could be read by any user, and would be limited in length.
#[derive(Debug)]
pub struct Job {
    /// How to reach the cluster, in a form that only the binary knows.
    pub connection: Secret,
    /// What to make of the command.
    pub mode: Mode,
    /// The command, without the program's name.
    pub arguments: Vec<String>,
}

impl Job {
    /// Reads one line, and leaves the input open.
    pub fn read(mut input: impl BufRead) -> io::Result<Self> {
        let mut line = String::new();
        input.read_line(&mut line)?;
        // The parser's own message might quote a secret.
        let (connection, mode, arguments): (String, _, _) =
            serde_json::from_str(&line).map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(Self { connection: connection.into(), mode, arguments })
    }

    pub(crate) fn to_line(&self) -> String {
        let Self { connection, mode, arguments } = self;
        serde_json::json!([connection.expose(), mode, arguments]).to_string() + "\n"
    }
}
