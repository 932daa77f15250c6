//! JSON's strings.

use std::borrow::Cow;

/// Where the string that opens at `start` ends, and whether it has an escape. `None` if it is no valid string.
#[inline(always)]
pub(super) fn end(text: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut at = start + 1;
    let mut has_escape = false;
    loop {
        at = next_special(text, at);
        match text.get(at)? {
            b'"' => return Some((at + 1, has_escape)),
            b'\\' => {
                has_escape = true;
                at += escape_length(&text[at..])?;
            }
            _ => return None,
        }
    }
}

/// The next quote, backslash or control character, looking at eight bytes at a time.
#[inline(always)]
fn next_special(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // The lowest bit that is set marks the first byte below the bound. Higher ones may be borrows.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    while let Some(chunk) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        match equal(word, b'"') | equal(word, b'\\') | below(word, b' ') {
            0 => at += 8,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
    at + text[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

fn escape_length(text: &[u8]) -> Option<usize> {
    match text.get(1)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(2),
        b'u' => text.get(2..6)?.iter().all(u8::is_ascii_hexdigit).then_some(6),
        _ => None,
    }
}

/// The text of a valid JSON value that is a string. Half of a surrogate pair becomes U+FFFD.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let mut rest = json.strip_prefix('"')?.strip_suffix('"')?;
    if !rest.contains('\\') {
        return Some(Cow::Borrowed(rest));
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(backslash) = rest.find('\\') {
        text += &rest[..backslash];
        rest = &rest[backslash..];
        if rest.starts_with(r"\u") {
            let units = std::iter::from_fn(|| {
                let (digits, after) = rest.strip_prefix(r"\u")?.split_at_checked(4)?;
                rest = after;
                u16::from_str_radix(digits, 16).ok()
            });
            let before = text.len();
            text.extend(char::decode_utf16(units).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)));
            (text.len() > before).then_some(())?;
            continue;
        }
        text.push(match rest.get(1..2)?.as_bytes()[0] {
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            itself => char::from(itself),
        });
        rest = &rest[2..];
    }
    Some(Cow::Owned(text + rest))
}
