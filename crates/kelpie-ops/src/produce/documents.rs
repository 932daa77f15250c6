//! Finding where each JSON object begins and ends, in the layouts that jq gives: one a line, indented, or in an array.

use std::mem;

use crate::json_lines::InvalidRecord;

/// The longest object or line of JSON. The largest record that a batch can hold takes two thirds of it in base64.
pub const MAX_JSON_BYTES: usize = 512 << 20;
/// A parsed value takes far more memory than its two bytes of text. This allows for a million headers.
const MAX_COMMAS: usize = 2_000_100;
/// How much of a stray line is quoted.
const EXCERPT_CHARACTERS: usize = 60;

/// Takes lines, and gives the text of each object in them. It counts brackets, and leaves the rest to the parser.
#[derive(Debug, Default)]
pub(super) struct Documents {
    line: String,
    line_number: u64,
    /// How much of the line has been looked at.
    position: usize,
    /// The line on which the array that holds the objects began.
    array_line: Option<u64>,
    object: Option<Object>,
}

/// An object whose end has yet to come.
#[derive(Debug, Default)]
struct Object {
    text: String,
    first_line: u64,
    depth: usize,
    commas: usize,
}

impl Documents {
    /// Takes a line without the spaces around it, once [`Self::next`] has given all of the one before.
    pub(super) fn push(&mut self, line: &str, line_number: u64) {
        line.clone_into(&mut self.line);
        self.line_number = line_number;
        self.position = 0;
    }

    /// The line on which whatever is still open began, and what has come of it if it is an object.
    pub(super) fn unfinished(&self) -> Option<(u64, &str)> {
        let object = self.object.as_ref().map(|object| (object.first_line, object.text.as_str()));
        object.or(self.array_line.map(|line| (line, "")))
    }

    /// The number of the line on which the next object, or the next fault, begins, and its text.
    pub(super) fn next(&mut self) -> Option<(u64, Result<String, InvalidRecord>)> {
        while self.object.is_none() {
            match (self.line.as_bytes().get(self.position)?, self.array_line) {
                (b'{', _) => {
                    self.object = Some(Object { first_line: self.line_number, ..Object::default() });
                    break;
                }
                (b'[', None) => self.array_line = Some(self.line_number),
                (b']', Some(_)) => self.array_line = None,
                (b',', Some(_)) | (b' ' | b'\t', _) => {}
                _ => {
                    let start = if self.line.starts_with('{') { self.position } else { 0 };
                    let excerpt = self.line[start..].chars().take(EXCERPT_CHARACTERS).collect();
                    return Some((self.line_number, Err(InvalidRecord::NotAnObject(excerpt))));
                }
            }
            self.position += 1;
        }
        let object = self.object.as_mut()?;
        let rest = &self.line[self.position..];
        let first_line = object.first_line;
        match object.extend(rest) {
            Err(error) => Some((first_line, Err(error))),
            Ok(taken) => {
                self.position += taken;
                self.object.take_if(|object| object.depth == 0).map(|object| (first_line, Ok(object.text)))
            }
        }
    }
}

impl Object {
    /// Takes the rest of a line, as far as the object goes, and says how far that is.
    fn extend(&mut self, text: &str) -> Result<usize, InvalidRecord> {
        if self.depth > 0 && !self.may_go_on_with(text) {
            return Err(InvalidRecord::Unfinished);
        }
        let mut is_in_string = false;
        let mut is_escaped = false;
        let mut taken = 0;
        for byte in text.bytes() {
            taken += 1;
            match byte {
                _ if mem::take(&mut is_escaped) => {}
                b'"' => is_in_string = !is_in_string,
                _ if is_in_string => is_escaped = byte == b'\\',
                b',' => self.commas += 1,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 {
                break;
            }
        }
        if self.text.len() + taken > MAX_JSON_BYTES || self.commas > MAX_COMMAS {
            return Err(InvalidRecord::TooLarge);
        }
        self.text.push_str(&text[..taken]);
        if self.depth > 0 && taken > 0 {
            self.text.push('\n');
        }
        if is_in_string { Err(InvalidRecord::Unfinished) } else { Ok(taken) }
    }

    /// A line that is a record or a remark of its own shows that the one before it was cut short.
    fn may_go_on_with(&self, line: &str) -> bool {
        match line.chars().next() {
            Some('{') => self.text.trim_end().ends_with(['[', ',', ':']) && !line.starts_with(r#"{"topic":"#),
            Some(first) => r#""}[],:-tfn"#.contains(first) || first.is_ascii_digit(),
            None => true,
        }
    }
}
