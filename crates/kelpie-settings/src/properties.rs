//! Reads `server.properties`: Java's format, and also what editors and web pages do to it.
//!
//! The `java-properties` crate (2.0) cannot serve. It reads UTF-8 as Windows-1252, keeps the spaces after a value, and
//! refuses a character that is written as two `\u` escapes.

use std::borrow::Cow;

use encoding_rs::mem::decode_latin1;
use encoding_rs::{Encoding, UTF_8};

/// Why a properties file cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PropertiesError {
    /// A line begins with `=` or `:`.
    #[error("line {line} has a value but no name")]
    MissingName {
        /// Counted from 1.
        line: usize,
    },
    /// A `\u` escape is malformed, which a Windows path such as `C:\users` also causes.
    #[error("line {line} has a \\u that is not followed by the four hex digits of a character")]
    BadEscape {
        /// Counted from 1.
        line: usize,
    },
    /// The file is binary, or UTF-16 without a byte-order mark.
    #[error("line {line} has a zero byte, so the file is not text in UTF-8 or Latin-1")]
    NotText {
        /// Counted from 1.
        line: usize,
    },
}

/// The names and values in a properties file, in order.
///
/// Unlike Java's reader, this one drops the spaces after a value and after the backslash that continues a line,
/// and takes a non-breaking space for a space. Nobody can see those, so nobody means them.
pub fn parse_properties(file: &[u8]) -> Result<Vec<(String, String)>, PropertiesError> {
    let text = decode_text(file).replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_matches(is_blank)).zip(1..);
    let mut pairs = Vec::new();
    while let Some((first, line)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut entry = first.to_owned();
        let mut last = first;
        while is_continued(last) {
            entry.pop();
            last = lines.next().map_or("", |(next, _)| next);
            entry.push_str(last);
        }
        if entry.contains('\0') {
            return Err(PropertiesError::NotText { line });
        }
        let (name, value) = split(&entry);
        if name.is_empty() && !entry.is_empty() {
            return Err(PropertiesError::MissingName { line });
        }
        let unescape = |text| unescape(text).ok_or(PropertiesError::BadEscape { line });
        if !name.is_empty() {
            pairs.push((unescape(name)?, unescape(value)?));
        }
    }
    Ok(pairs)
}

/// A settings file as text: UTF-16 if a byte-order mark says so, or else UTF-8, or else Latin-1 as in Java.
pub fn decode_text(file: &[u8]) -> Cow<'_, str> {
    let (encoding, mark_bytes) = Encoding::for_bom(file).unwrap_or((UTF_8, 0));
    let text = &file[mark_bytes..];
    if encoding == UTF_8 {
        return str::from_utf8(text).map_or_else(|_| decode_latin1(text), Cow::Borrowed);
    }
    // An odd byte at the end is a newline that a shell has appended.
    encoding.decode_without_bom_handling(&text[..text.len() / 2 * 2]).0
}

/// Byte-order marks count too, since concatenating files leaves them in the middle.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

fn is_continued(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The name ends at the first `=`, `:` or space that is not escaped.
fn split(entry: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = entry.find(|character| {
        let ends = !escaped && (matches!(character, '=' | ':') || is_blank(character));
        escaped = !escaped && character == '\\';
        ends
    });
    let (name, rest) = entry.split_at(end.unwrap_or(entry.len()));
    let rest = rest.trim_start_matches(is_blank);
    (name, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_matches(is_blank))
}

/// Works in UTF-16, because two `\u` escapes may make one character.
fn unescape(text: &str) -> Option<String> {
    let mut units = Vec::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('u') => {
                    let unit = (0..4).try_fold(0, |unit, _| Some(unit << 4 | characters.next()?.to_digit(16)?))?;
                    units.push(unit as u16);
                    continue;
                }
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untidy_files_read_like_a_clean_one() {
        let clean = "a.b=x,y\nrack=é\n";
        let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect();
        let files: [(&str, Vec<u8>); _] = [
            ("CRLF", "a.b=x,y\r\nrack=é\r\n".into()),
            ("lone CR", "a.b=x,y\rrack=é".into()),
            ("UTF-8 mark before a comment", format!("\u{feff}# hello\n{clean}").into()),
            ("UTF-16LE", utf16(u16::to_le_bytes)),
            ("UTF-16BE", utf16(u16::to_be_bytes)),
            ("UTF-16 with an odd byte at its end", [utf16(u16::to_le_bytes), vec![b'#']].concat()),
            ("Latin-1", b"a.b=x,y\nrack=\xe9".into()),
            ("other separators", "a.b: x,y\n\track  é".into()),
            ("spaces", " a.b\u{a0}= x,y \t\nrack =é\u{a0}\n".into()),
            ("continuation", "a.b=x,\\\r\n    y\r\nrack=é\\".into()),
            ("spaces after the backslash", "a.b=\\ \n x,\\\t\n y\nrack=é".into()),
            ("a comment is not continued", format!("! note \\\n{clean}").into()),
            ("escapes", "a\\.b=x\\,y\nrack=\\u00e9".into()),
        ];
        for (why, file) in files {
            let expected = vec![("a.b".to_owned(), "x,y".to_owned()), ("rack".to_owned(), "é".to_owned())];
            assert_eq!(parse_properties(&file), Ok(expected), "{why}");
        }
    }

    #[test]
    fn only_the_first_separator_counts_and_a_doubled_backslash_ends_its_line() {
        let pairs = parse_properties(b"l=A://h:1\nd=c:\\\\\nbare").unwrap();
        let expected = [("l", "A://h:1"), ("d", "c:\\"), ("bare", "")];
        assert_eq!(pairs, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    #[test]
    fn errors_name_the_line() {
        assert_eq!(parse_properties(b"a=\\\r\n1\r\n=2"), Err(PropertiesError::MissingName { line: 3 }));
        assert_eq!(parse_properties(b"\nd=C:\\users"), Err(PropertiesError::BadEscape { line: 2 }));
        assert_eq!(parse_properties(b"a\0=\0"), Err(PropertiesError::NotText { line: 1 }));
    }

    #[test]
    fn no_file_causes_a_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"\\\\u=: \r\n#ad8\xc2\xa0\xff\xfe";
        for _ in 0..5_000 {
            let file: Vec<u8> = (0..random.usize(..24)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let _ = parse_properties(&file);
        }
    }
}
