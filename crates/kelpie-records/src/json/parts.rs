//! Taking compact JSON apart, one level at a time, without parsing it.

use std::iter;

use super::string;

/// The quoted names and the values of an object, or `None` for another value.
pub fn members(json: &str) -> Option<impl Iterator<Item = (&str, &str)>> {
    let members = split(json.strip_prefix('{')?.strip_suffix('}')?);
    Some(members.filter_map(|member| {
        let (name, value) = member.split_at_checked(string::end(member.as_bytes(), 0)?.0)?;
        Some((name, value.strip_prefix(':')?))
    }))
}

/// The items of an array, or `None` for another value.
pub fn items(json: &str) -> Option<impl Iterator<Item = &str>> {
    Some(split(json.strip_prefix('[')?.strip_suffix(']')?))
}

/// Splits at the commas that are in no string and no bracket.
fn split(mut rest: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let bytes = Some(rest.as_bytes()).filter(|bytes| !bytes.is_empty())?;
        let mut at = 0;
        let mut depth = 0;
        while let Some(byte) = bytes.get(at) {
            match byte {
                b',' if depth == 0 => break,
                b'"' => at = string::end(bytes, at)?.0 - 1,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        let part = &rest[..at];
        rest = rest.get(at + 1..).unwrap_or_default();
        Some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outer_level_is_split() {
        let found: Vec<_> = members(r#"{"a,\":":[1,{"b":"]"}],"c":null}"#).unwrap().collect();
        assert_eq!(found, [(r#""a,\":""#, r#"[1,{"b":"]"}]"#), (r#""c""#, "null")]);
        assert_eq!(items("[]").unwrap().count(), 0);
        assert!(members("[]").is_none());
    }
}
