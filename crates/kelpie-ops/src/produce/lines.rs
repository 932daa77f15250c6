//! Cutting input into lines as it arrives, however an editor saved it.
//!
//! This feeds `encoding_rs` itself. `encoding_rs_io` would replace what it cannot decode, which must be refused here.

use std::{fmt, mem};

use encoding_rs::{Decoder, DecoderResult, UTF_8};

/// Why input cannot be cut into lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InvalidLine {
    TooLong,
    NotText,
}

/// Gives each line as soon as its end has arrived.
#[derive(Default)]
pub(super) struct Lines {
    /// `None` for lines of any bytes.
    decoder: Option<Decoder>,
    buffer: Vec<u8>,
    /// Where the next line starts in the buffer.
    start: usize,
    /// How much of that line is known to hold no line ending.
    searched: usize,
    is_after_cr: bool,
    /// Whether what follows the buffer could not be decoded.
    is_damaged: bool,
    has_ended: bool,
}

impl Lines {
    /// Lines that end in LF, CRLF or CR, of UTF-8 or what a byte-order mark names. They are given as UTF-8.
    pub(super) fn of_text() -> Self {
        Self { decoder: Some(UTF_8.new_decoder()), ..Self::default() }
    }

    /// Lines of any bytes that end in LF.
    pub(super) fn of_bytes() -> Self {
        Self::default()
    }

    /// Takes more input. As with a read, none means that there will be no more.
    pub(super) fn feed(&mut self, input: &[u8]) {
        self.buffer.drain(..mem::take(&mut self.start));
        match &mut self.decoder {
            _ if self.is_damaged || self.has_ended => {}
            None => self.buffer.extend_from_slice(input),
            Some(decoder) => {
                let room = decoder.max_utf8_buffer_length_without_replacement(input.len());
                let mut text = String::with_capacity(room.expect("the input is in memory"));
                let (result, _) = decoder.decode_to_string_without_replacement(input, &mut text, input.is_empty());
                self.buffer.extend_from_slice(text.as_bytes());
                self.is_damaged = result != DecoderResult::InputEmpty;
            }
        }
        self.has_ended = input.is_empty();
    }

    /// What has arrived of the lines that have yet to be given.
    pub(super) fn unread(&self) -> &[u8] {
        let unread = &self.buffer[self.start..];
        unread.strip_prefix(b"\n").filter(|_| self.is_after_cr).unwrap_or(unread)
    }

    /// Whether every line has been given.
    pub(super) fn is_exhausted(&self) -> bool {
        self.has_ended && self.unread().is_empty()
    }

    /// The next whole line, without its ending. One that is refused stays [unread](Self::unread).
    pub(super) fn next(&mut self, limit_bytes: usize) -> Option<Result<Vec<u8>, InvalidLine>> {
        if self.start < self.buffer.len() {
            self.start = self.buffer.len() - self.unread().len();
            self.is_after_cr = false;
        }
        let unread = &self.buffer[self.start..];
        let is_text = self.decoder.is_some();
        let ending = unread[self.searched..].iter().position(|&byte| byte == b'\n' || byte == b'\r' && is_text);
        self.searched = ending.map_or(unread.len(), |at| self.searched + at);
        if self.searched > limit_bytes {
            return Some(Err(InvalidLine::TooLong));
        } else if ending.is_none() && self.is_damaged {
            return Some(Err(InvalidLine::NotText));
        } else if ending.is_none() && (unread.is_empty() || !self.has_ended) {
            return None;
        }
        let (line, rest) = unread.split_at(mem::take(&mut self.searched));
        self.start += line.len() + usize::from(ending.is_some());
        self.is_after_cr = rest.starts_with(b"\r");
        Some(Ok(line.to_vec()))
    }
}

impl fmt::Debug for Lines {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Lines").field("unread_bytes", &self.unread().len()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    fn cut(mut lines: Lines, input: &[u8], piece_bytes: usize) -> Result<Vec<Vec<u8>>, InvalidLine> {
        let mut given = Vec::new();
        for piece in input.chunks(piece_bytes).chain([&[][..]]) {
            lines.feed(piece);
            for line in iter::from_fn(|| lines.next(20)) {
                given.push(line?);
            }
        }
        Ok(given)
    }

    #[test]
    fn the_lines_are_the_same_however_they_are_saved_and_arrive() {
        // U+0A0D is a CR and an LF in UTF-16, byte by byte.
        let expected = ["one", "", "注文 \u{a0d}🐕", "last"];
        for ending in ["\n", "\r\n", "\r"] {
            for text in [expected.join(ending), expected.join(ending) + ending] {
                let marked = format!("\u{feff}{text}");
                let utf16 = |to_bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(to_bytes).collect();
                let inputs: [Vec<u8>; 4] =
                    [text.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
                for input in inputs {
                    for piece_bytes in 1..=input.len() {
                        let lines = cut(Lines::of_text(), &input, piece_bytes).unwrap();
                        assert_eq!(lines, expected.map(str::as_bytes), "{input:?} in pieces of {piece_bytes}");
                    }
                }
            }
        }
    }

    #[test]
    fn only_raw_lines_may_hold_any_bytes() {
        assert_eq!(cut(Lines::of_bytes(), b"\xff\xfe\r\n\n", 1), Ok(vec![b"\xff\xfe\r".to_vec(), vec![]]));
        for damaged in [&b"gr\xfc\xdf\n"[..], b"a\n\xc3", b"\xff\xfea\0b", b"\xff\xfe\0\xd8a\0"] {
            assert_eq!(cut(Lines::of_text(), damaged, 1), Err(InvalidLine::NotText), "{damaged:?}");
        }
    }

    #[test]
    fn a_line_without_end_is_not_kept() {
        assert_eq!(cut(Lines::of_bytes(), &[b'x'; 21], 1), Err(InvalidLine::TooLong));
    }
}
