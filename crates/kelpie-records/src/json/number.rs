//! JSON's numbers. They keep their digits, except that a whole number is written as one if jq would round it otherwise.

use super::Decimal;

/// A float holds every whole number of so many digits.
const EXACT_DIGITS: usize = 15;

/// Where the number that begins at `start` ends, and whether it is written as an integer.
#[inline(always)]
pub(super) fn end(text: &[u8], start: usize) -> Option<(usize, bool)> {
    let digits = |from: usize| {
        let count = text.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = start + usize::from(text[start] == b'-');
    let integer_end = if text.get(first) == Some(&b'0') { first + 1 } else { digits(first)? };
    let mut at = integer_end;
    if text.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some((at, at == integer_end))
}

/// The integer that a number with a fraction or an exponent stands for, if it should be written so.
pub(super) fn as_integer(number: &str) -> Option<String> {
    let whole_digits = number.trim_start_matches('-').find('.').unwrap_or_default();
    if whole_digits <= EXACT_DIGITS && !number.contains(['e', 'E']) {
        return None;
    }
    Some(Decimal::parse(number)?.to_string()).filter(|written| !written.contains(['.', 'e']))
}

/// Whether text that may be JSON may have a number with an exponent.
pub(crate) fn has_exponent(text: &[u8]) -> bool {
    memchr::memchr2_iter(b'e', b'E', text).any(|at| {
        let is_in_exponent = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'+' | b'-');
        let ends_value = |byte: &u8| byte.is_ascii_whitespace() || b",]}".contains(byte);
        text[..at].last().is_some_and(u8::is_ascii_digit)
            && text[at + 1..].iter().find(|byte| !is_in_exponent(byte)).is_none_or(ends_value)
    })
}
