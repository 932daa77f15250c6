//! Text from users and brokers must stay text, and never act as a command to whatever shows it.

/// Spells out control characters, and those that reverse the direction of the text after them.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// As [`escape`], and spells out the bytes that are not UTF-8.
pub fn escape_bytes(value: &[u8]) -> String {
    value.utf8_chunks().map(|chunk| format!("{}{}", escape(chunk.valid()), chunk.invalid().escape_ascii())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_terminal_would_obey_is_escaped() {
        assert_eq!(escape("a\x1b[2J\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(escape(r#"größe "注文" \n"#), r#"größe "注文" \n"#);
        assert_eq!(escape_bytes(b"\x1b[2J\xff gr\xc3\xbc\n"), r"\u{1b}[2J\xff grü\n");
    }
}
