//! Text from a cluster or a reader, as it reaches a page.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html};

/// The templates' escaper. Besides markup, it spells out the characters that would hide or reverse the text around them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Visible;

impl Escaper for Visible {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        text.split_inclusive('\n').try_for_each(|line| {
            let content = line.trim_end_matches('\n');
            Html.write_escaped_str(&mut out, &kelpie_words::escape(content))?;
            out.write_str(&line[content.len()..])
        })
    }
}

/// What a template has rendered. It is the only thing that another template includes without escaping it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Markup(String);

impl Markup {
    pub(crate) fn of(template: &impl Template) -> Self {
        Self(template.render().expect("what templates show can always be written"))
    }
}

impl fmt::Display for Markup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A whole number with its thousands apart. An offset is shown without, so that it can be pasted.
pub(crate) fn number(value: impl ToString) -> String {
    let mut text = value.to_string();
    let start = usize::from(text.starts_with('-'));
    (start + 1..text.len().saturating_sub(2)).rev().step_by(3).for_each(|place| text.insert(place, ','));
    text
}

/// A number with a noun whose plural ends in s or es.
pub(crate) fn amount(value: impl ToString, noun: &str) -> String {
    let number = number(value);
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == "1" { "" } else { ending })
}

/// An error's text, which is written to follow "error:", as a sentence. One that begins with a name keeps its case.
pub(crate) fn sentence(error: impl ToString) -> String {
    let mut text = kelpie_secret::redact_urls(&error.to_string());
    let is_word = text.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    if let Some(first) = text.get_mut(..1).filter(|_| is_word) {
        first.make_ascii_uppercase();
    }
    if text.ends_with(['.', '?']) { text } else { text + "." }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_controls_stay_text() {
        let mut out = String::new();
        Visible.write_escaped_str(&mut out, "<b a='\"'>\u{202e}\x1b\nend\n\n").unwrap();
        assert_eq!(out, "&#60;b a=&#39;&#34;&#39;&#62;\\u{202e}\\u{1b}\nend\n\n");
    }

    #[test]
    fn thousands_stand_apart() {
        let numbers = [0, 999, 1000, -999, -1000, 123_456, 1_234_567].map(number);
        assert_eq!(numbers, ["0", "999", "1,000", "-999", "-1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn an_error_becomes_a_sentence() {
        assert_eq!(sentence("the log is gone"), "The log is gone.");
        assert_eq!(sentence("orders:3 failed"), "orders:3 failed.");
    }
}
