//! Turning lines into records.

#[cfg(test)]
mod tests;

use std::mem;

use kelpie_wire::batch::Record;
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::documents::{Documents, MAX_JSON_BYTES};
use super::lines::{InvalidLine, Lines};
use crate::json_lines::{self, Entry, InvalidRecord, Likeness, Tool};

/// It can start any line, where files have been joined.
const BYTE_ORDER_MARK: char = '\u{feff}';
/// How the notes begin that `replay` and kcat print long before their first record.
const EARLY_NOTES: [&str; 4] = ["Read '", "Resuming the replay", "% Reached end of topic", "% Auto-selecting"];

/// What the lines are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Text, with its spaces. A blank line is no record, and a line from a dump is refused.
    Text,
    /// Bytes, exactly as they are.
    Raw,
    /// Whole records, from a dump or written by hand.
    Json,
    /// Whole records, all from a dump.
    Dump,
}

/// Why a line gives no record. Each message continues a sentence that begins with the line's number.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidInput {
    #[error("is longer than the topic's max.message.bytes allows")]
    TooLong,
    #[error("is not UTF-8 text, so convert the input to UTF-8, or pass --raw to keep its bytes")]
    NotText,
    #[error("is not UTF-8, as JSON must be; if kcat -J wrote binary data there, dump the topic with replay --json")]
    NotJsonText,
    #[error(transparent)]
    Record(#[from] InvalidRecord),
    #[error("holds a NUL, so convert the input to UTF-8 text, or pass --raw to keep its bytes")]
    Nul,
    #[error("is a record from {0}, but the lines before it are not; pass --json for records, or --raw for values")]
    Dumped(Tool),
    #[error("could be a whole record or an event; pass --json for records, or --raw for values")]
    Ambiguous,
    #[error("is a record from a dump with colours or a prefix; use jq -M or grep -h, or pass --raw for values")]
    Decorated,
    #[error("has no '{0}' between a key and a value")]
    NoSeparator(String),
}

/// The records in a stream of bytes.
#[derive(Debug)]
pub struct Input {
    syntax: Syntax,
    key_separator: Option<String>,
    line_bytes: usize,
    lines: Lines,
    /// In text, these are only watched for a dump.
    documents: Documents,
    lines_read: u64,
    line_number: u64,
    has_shown_its_kind: bool,
    has_skipped_blanks: bool,
    resembles_records: bool,
}

impl Input {
    /// Reads values of up to `record_bytes`. In text and raw lines, a key comes before the separator, if one is given.
    pub fn new(syntax: Syntax, key_separator: Option<String>, record_bytes: usize) -> Self {
        Self {
            syntax,
            line_bytes: record_bytes.saturating_add(key_separator.as_ref().map_or(0, String::len)),
            key_separator,
            lines: if syntax == Syntax::Raw { Lines::of_bytes() } else { Lines::of_text() },
            documents: Documents::default(),
            lines_read: 0,
            line_number: 0,
            has_shown_its_kind: false,
            has_skipped_blanks: false,
            resembles_records: false,
        }
    }

    /// Takes more input. As with a read, none means that there will be no more.
    pub fn feed(&mut self, input: &[u8]) {
        self.lines.feed(input);
    }

    /// The next record that is complete. It is from `now` by default. After an error there are no more.
    pub fn next_entry(&mut self, now: Timestamp) -> Result<Option<Entry>, InvalidInput> {
        let line = match self.syntax {
            Syntax::Json | Syntax::Dump => return self.next_whole_record(now),
            Syntax::Raw => self.next_line()?,
            Syntax::Text => self.next_text()?,
        };
        let Some(line) = line else { return Ok(None) };
        let (key, value) = self.split(line.into())?;
        let record = Record { offset: Offset::default(), timestamp: now, key, value: Some(value), headers: Vec::new() };
        Ok(Some(Entry { record, partition: None, dumped_by: None }))
    }

    /// The number of the line on which the last record or error began, from 1.
    pub fn line_number(&self) -> u64 {
        self.line_number
    }

    /// Whether enough has been read to tell values from a dump.
    pub fn has_shown_its_kind(&self) -> bool {
        self.has_shown_its_kind
    }

    /// Whether any line of text was left out as blank.
    pub fn has_skipped_blanks(&self) -> bool {
        self.has_skipped_blanks
    }

    /// Whether text began with an object that could be an ordinary event or a whole record.
    pub fn resembles_records(&self) -> bool {
        self.resembles_records
    }

    fn next_whole_record(&mut self, now: Timestamp) -> Result<Option<Entry>, InvalidInput> {
        loop {
            if let Some((line_number, document)) = self.documents.next() {
                self.line_number = line_number;
                self.has_shown_its_kind = true;
                return Ok(Some(json_lines::read(&document?, now, self.syntax == Syntax::Dump)?));
            } else if let Some(line) = self.next_line()? {
                self.documents.push(trim(&String::from_utf8_lossy(&line)), self.lines_read);
            } else if let Some((line_number, _)) = self.documents.unfinished().filter(|_| self.lines.is_exhausted()) {
                self.line_number = line_number;
                return Err(InvalidRecord::Unfinished.into());
            } else {
                return Ok(None);
            }
        }
    }

    fn next_text(&mut self) -> Result<Option<Vec<u8>>, InvalidInput> {
        while let Some(line) = self.next_line()? {
            let text = String::from_utf8_lossy(&line);
            if trim(&text).is_empty() {
                self.has_skipped_blanks = true;
                continue;
            } else if text.contains('\0') {
                return Err(InvalidInput::Nul);
            }
            self.watch(trim(&text))?;
            return Ok(Some(text.trim_start_matches(BYTE_ORDER_MARK).into()));
        }
        if self.lines.is_exhausted() {
            self.refuse_damaged_dump(&[])?;
        }
        Ok(None)
    }

    /// Fails if a line of text completes a record from a dump, or shows that one is damaged.
    fn watch(&mut self, line: &str) -> Result<(), InvalidInput> {
        if !self.has_shown_its_kind && self.key_separator.is_none() && json_lines::is_decorated_dump(line) {
            return Err(InvalidInput::Decorated);
        } else if line.starts_with(['{', '[']) || self.documents.unfinished().is_some() {
            self.documents.push(line, self.lines_read);
        }
        while let Some((line_number, document)) = self.documents.next() {
            match document.map(|text| json_lines::likeness(&text)) {
                Ok(Likeness::Dumped(tool)) => {
                    self.line_number = line_number;
                    return Err(InvalidInput::Dumped(tool));
                }
                // Its lines would be of no use as values.
                Ok(Likeness::Ambiguous(tool) | Likeness::Doubtful(tool))
                    if line_number < self.lines_read && !self.has_shown_its_kind =>
                {
                    self.line_number = line_number;
                    return Err(InvalidInput::Dumped(tool));
                }
                Ok(Likeness::Ambiguous(_)) if !self.has_shown_its_kind => return Err(InvalidInput::Ambiguous),
                Ok(likeness) => {
                    self.resembles_records |= likeness != Likeness::Unlike && !self.has_shown_its_kind;
                    self.has_shown_its_kind = true;
                }
                Err(_) => {
                    self.refuse_damaged_dump(&[])?;
                    // The line that ended something older may begin a dump.
                    let abandoned = mem::take(&mut self.documents);
                    if abandoned.unfinished().is_some_and(|(first_line, _)| first_line < self.lines_read) {
                        return self.watch(line);
                    }
                }
            }
        }
        let is_note = EARLY_NOTES.iter().any(|note| line.starts_with(note));
        self.has_shown_its_kind |= !is_note && self.documents.unfinished().is_none();
        Ok(())
    }

    /// Fails if text that will never be a whole object begins as a dump does. It may go on in a line that was refused.
    fn refuse_damaged_dump(&mut self, rest: &[u8]) -> Result<(), InvalidInput> {
        let (line_number, begun) = self.documents.unfinished().unwrap_or((self.line_number, ""));
        let Some(tool) = json_lines::began_as_dump(begun.bytes().chain(rest.iter().copied())) else { return Ok(()) };
        self.line_number = line_number;
        Err(InvalidInput::Dumped(tool))
    }

    fn next_line(&mut self) -> Result<Option<Vec<u8>>, InvalidInput> {
        // A record in JSON may be far larger than the batch that it is compressed into.
        let may_be_json = matches!(self.lines.unread(), [b'{' | b'[', ..]) || self.documents.unfinished().is_some();
        let limit_bytes = match self.syntax {
            Syntax::Raw => self.line_bytes,
            Syntax::Text if !may_be_json => self.line_bytes,
            _ => MAX_JSON_BYTES,
        };
        let Some(line) = self.lines.next(limit_bytes) else { return Ok(None) };
        self.lines_read += 1;
        self.line_number = self.lines_read;
        if line.is_err() && self.syntax == Syntax::Text {
            let start = self.lines.unread().iter().take(json_lines::TELLING_BYTES).copied();
            self.refuse_damaged_dump(&start.collect::<Vec<_>>())?;
        }
        line.map(Some).map_err(|error| match (error, self.syntax) {
            (InvalidLine::TooLong, Syntax::Text | Syntax::Raw) => InvalidInput::TooLong,
            (InvalidLine::NotText, Syntax::Text | Syntax::Raw) => InvalidInput::NotText,
            (InvalidLine::TooLong, Syntax::Json | Syntax::Dump) => InvalidRecord::TooLarge.into(),
            (InvalidLine::NotText, Syntax::Json | Syntax::Dump) => InvalidInput::NotJsonText,
        })
    }

    fn split(&self, line: Bytes) -> Result<(Option<Bytes>, Bytes), InvalidInput> {
        let Some(separator) = &self.key_separator else { return Ok((None, line)) };
        let at = (0..line.len()).find(|&at| line[at..].starts_with(separator.as_bytes()));
        let at = at.ok_or_else(|| InvalidInput::NoSeparator(separator.clone()))?;
        Ok((Some(line.slice(..at)), line.slice(at + separator.len()..)))
    }
}

fn trim(text: &str) -> &str {
    const ZERO_WIDTH_SPACE: char = '\u{200b}';
    const DOS_END_OF_FILE: char = '\x1a';
    text.trim_matches(|end: char| {
        end.is_whitespace() || [BYTE_ORDER_MARK, ZERO_WIDTH_SPACE, DOS_END_OF_FILE].contains(&end)
    })
}
