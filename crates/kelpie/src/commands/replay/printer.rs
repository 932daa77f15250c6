//! Records on their way to stdout.

use std::io::{self, IsTerminal};

use kelpie_client::TopicPartition;
use kelpie_ops::json_lines;
use kelpie_wire::batch::Record;

use crate::terminal::{Outlet, escape_bytes, escape_json};

#[derive(Debug)]
pub(super) struct Printer {
    as_json: bool,
    is_terminal: bool,
    pub(super) outlet: Outlet,
}

impl Printer {
    pub(super) fn new(as_json: bool) -> Self {
        Self { as_json, is_terminal: io::stdout().is_terminal(), outlet: Outlet::default() }
    }

    pub(super) fn push(&mut self, source: &TopicPartition, record: &Record) -> io::Result<()> {
        let lines = &mut self.outlet.filling;
        let start = lines.len();
        if self.as_json {
            json_lines::write(lines, source, record)?;
        } else {
            lines.extend_from_slice(record.value.as_deref().unwrap_or_default());
        }
        if self.is_terminal {
            let line = lines.split_off(start);
            lines.extend(if self.as_json { escape_json(&line) } else { escape_bytes(&line) }.bytes());
        }
        lines.push(b'\n');
        Ok(())
    }
}
