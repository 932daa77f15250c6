//! Cutting input into lines as it arrives, however an editor saved it.

use std::mem;

/// Why input cannot be cut into lines. Each message continues a sentence that begins with the line's number.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidLine {
    #[error("is longer than the topic's max.message.bytes allows")]
    TooLong,
    #[error("is not UTF-8 text, so convert the input to UTF-8, or pass --raw to keep its bytes")]
    NotUtf8,
    #[error("is damaged UTF-16")]
    NotUtf16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// Any bytes, which only LF parts.
    Raw,
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// Goes by a byte-order mark, or by the zero that is half of an ASCII character in UTF-16.
    fn detect(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    fn unit_bytes(self) -> usize {
        if matches!(self, Self::Utf16Le | Self::Utf16Be) { 2 } else { 1 }
    }

    fn unit(self, bytes: &[u8]) -> u16 {
        match self {
            Self::Raw | Self::Utf8 => bytes[0].into(),
            Self::Utf16Le => u16::from_le_bytes([bytes[0], bytes[1]]),
            Self::Utf16Be => u16::from_be_bytes([bytes[0], bytes[1]]),
        }
    }

    fn to_utf8(self, line: &[u8]) -> Result<Vec<u8>, InvalidLine> {
        match self {
            Self::Raw => Ok(line.to_vec()),
            Self::Utf8 => str::from_utf8(line).map(|_| line.to_vec()).map_err(|_| InvalidLine::NotUtf8),
            _ if !line.len().is_multiple_of(2) => Err(InvalidLine::NotUtf16),
            _ => char::decode_utf16(line.chunks_exact(2).map(|bytes| self.unit(bytes)))
                .collect::<Result<String, _>>()
                .map(String::into_bytes)
                .map_err(|_| InvalidLine::NotUtf16),
        }
    }
}

const LF: u16 = b'\n' as u16;
const CR: u16 = b'\r' as u16;

/// Gives each line as soon as its end has arrived.
#[derive(Debug)]
pub(super) struct Lines {
    /// Unknown until two bytes have come.
    encoding: Option<Encoding>,
    limit_bytes: usize,
    buffer: Vec<u8>,
    /// Where the next line starts in the buffer.
    start: usize,
    /// How much of that line is known to hold no line ending.
    searched: usize,
    is_after_cr: bool,
    has_ended: bool,
}

impl Lines {
    /// Lines of UTF-8 or UTF-16 that end in LF, CRLF or CR. They are given as UTF-8.
    pub(super) fn of_text(limit_bytes: usize) -> Self {
        let buffer = Vec::new();
        Self { encoding: None, limit_bytes, buffer, start: 0, searched: 0, is_after_cr: false, has_ended: false }
    }

    /// Lines of any bytes that end in LF.
    pub(super) fn of_bytes(limit_bytes: usize) -> Self {
        Self { encoding: Some(Encoding::Raw), ..Self::of_text(limit_bytes) }
    }

    /// Takes more input. As with a read, none means that there will be no more.
    pub(super) fn feed(&mut self, input: &[u8]) {
        self.buffer.drain(..mem::take(&mut self.start));
        self.buffer.extend_from_slice(input);
        self.has_ended = input.is_empty();
        if self.encoding.is_none() && (self.buffer.len() >= 2 || self.has_ended) {
            self.encoding = Some(Encoding::detect(&self.buffer));
        }
    }

    /// The next whole line, without its ending.
    pub(super) fn next(&mut self) -> Option<Result<Vec<u8>, InvalidLine>> {
        let encoding = self.encoding?;
        let unit_bytes = encoding.unit_bytes();
        if let Some(first) = self.buffer.get(self.start..self.start + unit_bytes)
            && mem::take(&mut self.is_after_cr)
            && encoding.unit(first) == LF
        {
            self.start += unit_bytes;
        }
        let unread = &self.buffer[self.start..];
        for unit in unread[self.searched..].chunks_exact(unit_bytes).map(|bytes| encoding.unit(bytes)) {
            if unit == LF || unit == CR && encoding != Encoding::Raw {
                let line = &unread[..mem::take(&mut self.searched)];
                self.start += line.len() + unit_bytes;
                self.is_after_cr = unit == CR;
                return Some(encoding.to_utf8(line));
            }
            self.searched += unit_bytes;
        }
        if unread.len() > self.limit_bytes {
            return Some(Err(InvalidLine::TooLong));
        }
        (self.has_ended && !unread.is_empty()).then(|| {
            (self.start, self.searched) = (self.buffer.len(), 0);
            encoding.to_utf8(unread)
        })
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
            for line in iter::from_fn(|| lines.next()) {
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
                let utf16 = |to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect();
                for input in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                    for piece_bytes in 1..=input.len() {
                        let lines = cut(Lines::of_text(100), &input, piece_bytes).unwrap();
                        assert_eq!(lines, expected.map(str::as_bytes), "{input:?} in pieces of {piece_bytes}");
                    }
                }
            }
        }
    }

    #[test]
    fn only_raw_lines_may_hold_any_bytes() {
        assert_eq!(cut(Lines::of_bytes(9), b"\xff\xfe\r\n\n", 1), Ok(vec![b"\xff\xfe\r".to_vec(), vec![]]));
        assert_eq!(cut(Lines::of_text(9), b"gr\xfc\xdf\n", 1), Err(InvalidLine::NotUtf8));
        assert_eq!(cut(Lines::of_text(9), b"\xff\xfea\0b", 1), Err(InvalidLine::NotUtf16));
    }

    #[test]
    fn a_line_without_end_is_not_kept() {
        assert_eq!(cut(Lines::of_bytes(9), &[b'x'; 11], 1), Err(InvalidLine::TooLong));
    }
}
