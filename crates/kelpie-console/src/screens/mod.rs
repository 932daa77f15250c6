//! A module for each screen. A screen asks `kelpie-ops`, takes its words from `kelpie-words`, and fills in a template.

mod answer;
pub(crate) mod attention;
pub(crate) mod cluster;
pub(crate) mod group;
mod position;
pub(crate) mod record;
mod rows;
mod search;
pub(crate) mod topic;
pub(crate) mod topics;
pub(crate) mod transfer;

use std::fmt::Display;

use kelpie_words::Tone;

/// The class that colours a tone. Colour only repeats what the words say.
fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Failure => "bad",
        Tone::Warning => "warn",
        Tone::Plain | Tone::Heading | Tone::Found | Tone::Aside => "plain",
    }
}

/// A figure that may not be known. That is never shown as zero.
fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "–".to_owned(), |value| value.to_string())
}
