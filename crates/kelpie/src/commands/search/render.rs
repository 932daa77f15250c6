//! What stands for a match: a line for people, or lines of JSON.

use std::sync::Arc;

use kelpie_ops::Render;
use kelpie_records::{Datum, Entry, Filter, Jq, Part, Session, Trouble};

use crate::clock::Clock;
use crate::terminal::{Palette, Tone, escape_bytes};

/// The place, the time, the key, the value and the headers, on one line whatever they hold.
#[derive(Debug)]
pub(super) struct Line {
    pub(super) clock: Clock,
    pub(super) palette: Palette,
    pub(super) filter: Arc<Filter>,
}

impl Render for Line {
    fn render(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        let Entry { topic, partition, record } = entry;
        let place = format!("{topic}:{partition}  {}  {}", record.offset, self.clock.show(record.timestamp));
        out.extend(self.palette.paint(Tone::Aside, &place).bytes());
        for (part, absent) in [(Part::Key, "-"), (Part::Value, "null")] {
            out.extend(b"  ");
            self.write(&session.show(entry, part)?, absent, out);
        }
        for (name, value) in &record.headers {
            out.extend(b"  ");
            self.write(&Datum::plain(Some(name)), "", out);
            out.push(b'=');
            self.write(&Datum::plain(value.as_deref()), "null", out);
        }
        out.push(b'\n');
        Ok(())
    }
}

impl Line {
    fn write(&self, datum: &Datum<'_>, absent: &str, out: &mut Vec<u8>) {
        let Some(bytes) = datum.as_bytes() else { return out.extend(self.palette.paint(Tone::Aside, absent).bytes()) };
        let mut written = 0;
        for found in if self.palette.has_colour() { self.filter.highlights(bytes) } else { Vec::new() } {
            out.extend(escape_bytes(&bytes[written..found.start]).bytes());
            written = found.end;
            out.extend(self.palette.paint(Tone::Found, &escape_bytes(&bytes[found])).bytes());
        }
        out.extend(escape_bytes(&bytes[written..]).bytes());
    }
}

/// Lines of compact JSON.
#[derive(Debug)]
pub(super) enum Json {
    Whole,
    Selected(Jq),
    /// Results that are equal have the same text, so that they can be counted.
    Canonical(Jq),
}

impl Render for Json {
    fn render(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        match self {
            Self::Whole => Ok(session.write_json(entry, out).map(|()| out.push(b'\n'))?),
            Self::Selected(jq) => jq.write_results(session, entry, out),
            Self::Canonical(jq) => jq.write_canonical(session, entry, out),
        }
    }
}
