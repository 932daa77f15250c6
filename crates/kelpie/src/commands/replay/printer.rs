//! Records on their way to stdout.

use std::io::{self, IsTerminal, Write};
use std::mem;

use anyhow::Context;
use kelpie_client::TopicPartition;
use kelpie_ops::json_lines;
use kelpie_wire::batch::Record;
use tokio::task::{self, JoinHandle};

use crate::terminal;

const BUFFER_BYTES: usize = 256 << 10;

/// Fills one buffer while another thread writes the other, so a slow reader holds up neither fetches nor Ctrl-C.
#[derive(Debug)]
pub(super) struct Printer {
    as_json: bool,
    is_terminal: bool,
    filling: Vec<u8>,
    spare: Vec<u8>,
    writing: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Printer {
    pub(super) fn new(as_json: bool) -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self { as_json, is_terminal, filling: Vec::new(), spare: Vec::new(), writing: None }
    }

    pub(super) fn push(&mut self, source: &TopicPartition, record: &Record) -> io::Result<()> {
        let start = self.filling.len();
        if self.as_json {
            json_lines::write(&mut self.filling, source, record)?;
        } else {
            self.filling.extend_from_slice(record.value.as_deref().unwrap_or_default());
        }
        if self.is_terminal {
            let line = self.filling.split_off(start);
            self.filling.extend(if self.as_json { escape_json(&line) } else { escape_value(&line) }.bytes());
        }
        self.filling.push(b'\n');
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        self.filling.len() >= BUFFER_BYTES
    }

    /// Starts writing what has been pushed, once the write before has ended. Nothing is lost if this is cancelled.
    pub(super) async fn send(&mut self) -> anyhow::Result<()> {
        self.settle().await?;
        if !self.filling.is_empty() {
            let mut lines = mem::replace(&mut self.filling, mem::take(&mut self.spare));
            self.writing = Some(task::spawn_blocking(move || {
                let mut stdout = io::stdout().lock();
                stdout.write_all(&lines).and_then(|()| stdout.flush())?;
                lines.clear();
                Ok(lines)
            }));
        }
        Ok(())
    }

    /// Waits until all that has been pushed is written.
    pub(super) async fn flush(&mut self) -> anyhow::Result<()> {
        self.send().await?;
        self.settle().await
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        if let Some(writing) = &mut self.writing {
            let outcome = writing.await;
            self.writing = None;
            self.spare = outcome?.context("cannot write the output")?;
        }
        Ok(())
    }
}

fn escape_value(value: &[u8]) -> String {
    value
        .utf8_chunks()
        .map(|chunk| format!("{}{}", terminal::escape(chunk.valid()), chunk.invalid().escape_ascii()))
        .collect()
}

/// JSON leaves some characters alone that a terminal obeys. They get JSON's own escapes, so the line means the same.
fn escape_json(line: &[u8]) -> String {
    let spell = |character: char| match character.to_string() {
        plain if terminal::escape(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    String::from_utf8_lossy(line).chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_nothing_that_it_would_obey() {
        assert_eq!(escape_value(b"\x1b[2J\xff gr\xc3\xbc\n"), r"\u{1b}[2J\xff grü\n");
        assert_eq!(escape_json("\"\u{9b}ü\u{202e}\"".as_bytes()), r#""\u009bü\u202e""#);
    }
}
