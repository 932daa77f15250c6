//! A page of metrics. Values are read when it is asked for, so nothing is registered, and nothing goes stale.

use std::fmt::{Display, Write};
use std::iter;

/// The text of one scrape.
#[derive(Debug, Default)]
pub struct Page(String);

/// How a metric behaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It only rises, until the process ends.
    Counter,
    /// It rises and falls.
    Gauge,
    /// It counts observations by size, in parts named `_bucket`, `_sum` and `_count`.
    Histogram,
}

/// One metric on a page, which takes its samples.
#[derive(Debug)]
pub struct Family<'a> {
    text: &'a mut String,
    name: &'static str,
}

impl Page {
    /// Begins a metric.
    pub fn family(&mut self, name: &'static str, kind: Kind, help: &'static str) -> Family<'_> {
        let kind = match kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram => "histogram",
        };
        self.0.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        Family { text: &mut self.0, name }
    }

    /// The page as it is served.
    pub(crate) fn into_text(self) -> String {
        self.0
    }
}

impl Family<'_> {
    /// Adds a sample. A label's value may be any text.
    pub fn sample(&mut self, labels: &[(&'static str, &dyn Display)], value: impl Display) {
        self.part("", labels, value);
    }

    /// Adds a sample to one part of a histogram.
    pub fn part(&mut self, suffix: &'static str, labels: &[(&'static str, &dyn Display)], value: impl Display) {
        self.text.extend([self.name, suffix]);
        for (number, (label, value)) in labels.iter().enumerate() {
            let value = escape(&value.to_string());
            let closing = if number + 1 == labels.len() { "\"}" } else { "\"" };
            self.text.extend([if number == 0 { "{" } else { "," }, label, "=\"", &value, closing]);
        }
        writeln!(self.text, " {value}").expect("a string takes any text");
    }
}

/// The format has no escape for control characters but the newline, so those are spelt out for a terminal's sake.
fn escape(label: &str) -> String {
    let mut escaped = String::with_capacity(label.len());
    for character in label.chars() {
        match character {
            '\\' | '"' | '\n' => escaped.extend(character.escape_default()),
            _ if character.is_control() => escaped.extend(iter::once('\\').chain(character.escape_default())),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_break_out_of_its_quotes_or_its_line() {
        let mut page = Page::default();
        let mut family = page.family("lag", Kind::Gauge, "How far behind.");
        family.sample(&[("group", &"a\"} 1\nup{b=\"\\\x1b"), ("partition", &3)], 1.5);
        family.sample(&[], 2);
        let expected = [
            "# HELP lag How far behind.",
            "# TYPE lag gauge",
            r#"lag{group="a\"} 1\nup{b=\"\\\\u{1b}",partition="3"} 1.5"#,
            "lag 2",
        ];
        assert_eq!(page.into_text().lines().collect::<Vec<_>>(), expected);
    }
}
