//! Turning lines into records.

use kelpie_wire::batch::Record;
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::lines::{InvalidLine, Lines};
use crate::json_lines::{self, InvalidRecord};

/// JSON spells a byte in up to six characters, and UTF-16 takes two bytes for each.
const LINE_BYTES_PER_RECORD_BYTE: usize = 12;
/// Holds whatever the topic's limit is said to be.
const MAX_LINE_BYTES: usize = 256 << 20;

/// What a line is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Text, without the spaces around it. A blank line is no record.
    Text,
    /// Bytes, exactly as they are.
    Raw,
    /// A whole record, as `replay` writes it.
    Json,
}

/// Why a line gives no record. Each message continues a sentence that begins with the line's number.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidInput {
    #[error(transparent)]
    Line(#[from] InvalidLine),
    #[error(transparent)]
    Record(#[from] InvalidRecord),
    #[error("holds a NUL, so convert the input to UTF-8 text, or pass --raw to keep its bytes")]
    Nul,
    #[error("is a record from replay, but the first line is not; pass --json for records, or --raw for values")]
    Mixed,
    #[error("has no '{0}' between a key and a value")]
    NoSeparator(String),
}

/// The records in a stream of bytes.
#[derive(Debug)]
pub struct Input {
    lines: Lines,
    /// If it was not given, the first line that is not blank decides between text and JSON.
    syntax: Option<Syntax>,
    key_separator: Option<String>,
    line_number: u64,
    has_tidied: bool,
}

impl Input {
    /// Reads records of up to `record_bytes`. In text and raw lines, a key comes before the separator, if one is given.
    pub fn new(syntax: Option<Syntax>, key_separator: Option<String>, record_bytes: usize) -> Self {
        let limit_bytes = record_bytes.saturating_mul(LINE_BYTES_PER_RECORD_BYTE).min(MAX_LINE_BYTES);
        let lines =
            if syntax == Some(Syntax::Raw) { Lines::of_bytes(limit_bytes) } else { Lines::of_text(limit_bytes) };
        Self { lines, syntax, key_separator, line_number: 0, has_tidied: false }
    }

    /// Takes more input. As with a read, none means that there will be no more.
    pub fn feed(&mut self, input: &[u8]) {
        self.lines.feed(input);
    }

    /// The next record whose line is complete, and the partition that the line names. It is from `now` by default.
    pub fn next_record(&mut self, now: Timestamp) -> Result<Option<(Record, Option<i32>)>, InvalidInput> {
        while let Some(line) = self.lines.next() {
            self.line_number += 1;
            let line = Bytes::from(line?);
            if self.syntax == Some(Syntax::Raw) {
                return Ok(Some((record(self.split(line)?, now), None)));
            }
            let text = String::from_utf8_lossy(&line);
            let trimmed = trim(&text);
            if trimmed.is_empty() {
                self.has_tidied = true;
                continue;
            } else if trimmed.contains('\0') {
                return Err(InvalidInput::Nul);
            }
            let detect = || if json_lines::is_replayed(trimmed) { Syntax::Json } else { Syntax::Text };
            if *self.syntax.get_or_insert_with(detect) == Syntax::Json {
                return Ok(Some(json_lines::read(trimmed, now)?));
            } else if json_lines::starts_as_replayed(trimmed) && json_lines::is_replayed(trimmed) {
                return Err(InvalidInput::Mixed);
            }
            self.has_tidied |= trimmed != text.trim_start_matches(BYTE_ORDER_MARK);
            // Split first, since the separator may be a tab or a space.
            let (key, value) = self.split(line.clone())?;
            let tidy = |part: Bytes| Bytes::copy_from_slice(trim(&String::from_utf8_lossy(&part)).as_bytes());
            return Ok(Some((record((key.map(tidy), tidy(value)), now), None)));
        }
        Ok(None)
    }

    /// The number of the line that was read last, from 1.
    pub fn line_number(&self) -> u64 {
        self.line_number
    }

    /// What the lines were taken for, once that is known.
    pub fn syntax(&self) -> Option<Syntax> {
        self.syntax
    }

    /// Whether any line of text was blank, or lost spaces at either end.
    pub fn has_tidied(&self) -> bool {
        self.has_tidied && self.syntax != Some(Syntax::Json)
    }

    fn split(&self, line: Bytes) -> Result<(Option<Bytes>, Bytes), InvalidInput> {
        let Some(separator) = &self.key_separator else { return Ok((None, line)) };
        let at = (0..line.len()).find(|&at| line[at..].starts_with(separator.as_bytes()));
        let at = at.ok_or_else(|| InvalidInput::NoSeparator(separator.clone()))?;
        Ok((Some(line.slice(..at)), line.slice(at + separator.len()..)))
    }
}

/// It can start any line, where files have been joined.
const BYTE_ORDER_MARK: char = '\u{feff}';

fn trim(text: &str) -> &str {
    const ZERO_WIDTH_SPACE: char = '\u{200b}';
    const DOS_END_OF_FILE: char = '\x1a';
    text.trim_matches(|end: char| {
        end.is_whitespace() || [BYTE_ORDER_MARK, ZERO_WIDTH_SPACE, DOS_END_OF_FILE].contains(&end)
    })
}

fn record((key, value): (Option<Bytes>, Bytes), timestamp: Timestamp) -> Record {
    Record { offset: Offset::default(), timestamp, key, value: Some(value), headers: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record as `key=value`, and then the error if there is one.
    fn read(syntax: Option<Syntax>, key_separator: Option<&str>, text: &str) -> Vec<String> {
        let mut input = Input::new(syntax, key_separator.map(String::from), 100);
        input.feed(text.as_bytes());
        input.feed(&[]);
        let show = |contents: Option<Bytes>| String::from_utf8(contents.unwrap_or_default().into()).unwrap();
        let mut read = Vec::new();
        while let Some(outcome) = input.next_record(Timestamp(0)).transpose() {
            read.push(match outcome {
                Ok((record, _)) => format!("{}={}", show(record.key), show(record.value)),
                Err(error) => format!("line {} {error}", input.line_number()),
            });
        }
        read
    }

    #[test]
    fn text_is_tidied_and_raw_lines_are_not() {
        let text = "\u{feff}a  b \r\n\r\n\u{a0}c\n";
        assert_eq!(read(None, None, text), ["=a  b", "=c"]);
        assert_eq!(read(Some(Syntax::Raw), None, text), ["=\u{feff}a  b \r", "=\r", "=\u{a0}c"]);
    }

    #[test]
    fn a_key_ends_at_the_first_separator() {
        assert_eq!(read(None, Some("\t"), " k \t v\tw\nk\t\n"), ["k=v\tw", "k="]);
        assert_eq!(read(None, Some("::"), "a::b\n\na:b"), ["a=b", "line 3 has no '::' between a key and a value"]);
    }

    #[test]
    fn only_what_replay_writes_is_taken_for_json_unasked() {
        let replayed = r#"{"topic":"t","partition":0,"offset":0,"timestamp":1,"key":"k","value":"v","headers":[]}"#;
        assert_eq!(read(None, None, &format!("\u{feff}\n {replayed}")), ["k=v"]);
        assert_eq!(read(None, None, &format!("# saved\n{replayed}"))[1], format!("line 2 {}", InvalidInput::Mixed));
        for damaged in [&replayed[..50], &format!("[{replayed}]")] {
            assert!(read(None, None, damaged)[0].starts_with("line 1 "), "{damaged}");
        }
        assert_eq!(read(None, None, r#"{"value":"v"}"#), [r#"={"value":"v"}"#]);
        assert_eq!(read(Some(Syntax::Json), None, r#"{"value":"v"}"#), ["=v"]);
    }
}
