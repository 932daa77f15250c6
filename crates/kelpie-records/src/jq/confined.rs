//! What a filter may not do in a [confined](crate::confine) process.

use super::InvalidJq;
use crate::confinement::is_confined;

/// What reads the environment, a file or stdin in jq. Of these, jaq's libraries give us `env` and the two that read the
/// machine's time zone. There is no way to a function but by its name, so one that is left out cannot be reached.
const AMBIENT: [&str; 7] = ["env", "$ENV", "localtime", "strflocaltime", "input", "inputs", "input_filename"];
/// jaq's parser recurses, and how much the stack takes depends on the build.
const MAX_NESTING: usize = 128;

pub(super) fn forbids(name: &str) -> bool {
    is_confined() && AMBIENT.contains(&name)
}

pub(super) fn check_nesting(text: &str) -> Result<(), InvalidJq> {
    if is_confined() && nesting(text) > MAX_NESTING {
        return Err(InvalidJq(format!("its brackets are nested more than {MAX_NESTING} deep")));
    }
    Ok(())
}

/// The most brackets and strings that are open at once. In a string, only `\(` opens one.
fn nesting(text: &str) -> usize {
    let (mut open, mut deepest, mut bytes) = (Vec::new(), 0, text.bytes());
    while let Some(byte) = bytes.next() {
        match (open.last() == Some(&b'"'), byte) {
            (true, b'\\') => open.extend(bytes.next().filter(|&escaped| escaped == b'(')),
            (true, b'"') | (false, b')' | b']' | b'}') => _ = open.pop(),
            (false, b'"' | b'(' | b'[' | b'{') => open.push(byte),
            _ => {}
        }
        deepest = deepest.max(open.len());
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bracket_in_a_string_is_text() {
        assert_eq!([r#"[(1), {}]"#, r#". == "((\"(((""#, r#""\("\(1)")""#].map(nesting), [2, 1, 4]);
    }
}
