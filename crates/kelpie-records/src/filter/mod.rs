//! Which records match. The conditions that cost least come first.

mod key;
#[cfg(test)]
mod tests;
mod text;

use std::ops::Range;

use kelpie_wire::Bytes;

use self::key::Key;
use self::text::Pattern;
use crate::decoder::{Decoder, Entry, Session};
use crate::jq::{InvalidJq, Jq};
use crate::trouble::Trouble;

/// What a user asks of a record. It must meet all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conditions {
    /// Each is in the key, the value or a header.
    pub texts: Vec<String>,
    /// So is a match of each of these.
    pub regexes: Vec<String>,
    /// Whether those two ignore case.
    pub ignores_case: bool,
    /// The key.
    pub key: Option<String>,
    /// Each is `NAME` or `NAME=VALUE`.
    pub headers: Vec<String>,
    /// Each is a jq filter that gives something other than null and false.
    pub wheres: Vec<String>,
}

/// Why conditions make no filter.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidFilter {
    #[error("{0} is empty, so every record would pass it")]
    Empty(&'static str),
    #[error("--regex is wrong: {}", .0.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))]
    Regex(#[from] regex::Error),
    #[error("--where is wrong: {0}")]
    Jq(#[from] InvalidJq),
    #[error("--key must be {0}, to go with --key-format")]
    Key(&'static str),
    #[error("--header takes NAME or NAME=VALUE")]
    Header,
}

/// Conditions, ready to be tested. Threads share one.
#[derive(Debug, Default)]
pub struct Filter {
    headers: Vec<(String, Option<String>)>,
    key: Option<Key>,
    patterns: Vec<Pattern>,
    wheres: Vec<Jq>,
}

impl Filter {
    /// Compiles conditions, for records that this decoder will read.
    pub fn new(conditions: &Conditions, decoder: &Decoder) -> Result<Self, InvalidFilter> {
        let Conditions { texts, regexes, ignores_case, key, headers, wheres } = conditions;
        let header = |header: &String| match header.split_once('=') {
            _ if header.is_empty() => Err(InvalidFilter::Header),
            Some((name, value)) => Ok((name.to_owned(), Some(value.to_owned()))),
            None => Ok((header.clone(), None)),
        };
        let texts = texts.iter().map(|text| Pattern::text(text, *ignores_case));
        let regexes = regexes.iter().map(|regex| Pattern::regex(regex, *ignores_case));
        Ok(Self {
            headers: headers.iter().map(header).collect::<Result<_, _>>()?,
            key: key.as_deref().map(|key| Key::new(key, decoder)).transpose()?,
            patterns: texts.chain(regexes).collect::<Result<_, _>>()?,
            wheres: wheres.iter().map(|text| Jq::parse_condition(text, decoder)).collect::<Result<_, _>>()?,
        })
    }

    /// Whether every record passes.
    pub fn is_empty(&self) -> bool {
        self.headers.is_empty() && self.key.is_none() && self.patterns.is_empty() && self.wheres.is_empty()
    }

    /// All the ways to write the key that it asks for, if they can be listed, and the
    /// [traits](kelpie_wire::messages::find_candidates::key_traits) of the other keys that it does not simply rule out.
    pub fn key_spellings(&self, decoder: &Decoder) -> Option<(Vec<Bytes>, i8)> {
        self.key.as_ref()?.spellings(decoder)
    }

    /// Whether a record matches. One that a condition rules out is no trouble, whatever else is wrong with it.
    pub fn test(&self, session: &mut Session<'_>, entry: Entry<'_>) -> Result<bool, Trouble> {
        let record = entry.record;
        let has_header = |(name, value): &(String, Option<String>)| {
            let has_value = |own: Option<&[u8]>| value.as_ref().is_none_or(|value| own == Some(value.as_bytes()));
            record.headers.iter().any(|(key, own)| key == name && has_value(own.as_deref()))
        };
        if !self.headers.iter().all(has_header) {
            return Ok(false);
        }
        let mut trouble = None;
        let mut may_pass = |outcome: Result<bool, Trouble>| {
            outcome.unwrap_or_else(|next| {
                // A filter that fails is no match, so it settles what an undecodable part leaves open.
                if trouble.is_none() || matches!(next, Trouble::Failed(_)) {
                    trouble = Some(next);
                }
                true
            })
        };
        let may_match = self.key.iter().all(|key| may_pass(key.test(session, record).map_err(Trouble::from)))
            && self.patterns.iter().all(|pattern| may_pass(pattern.test(session, record).map_err(Trouble::from)))
            && self.wheres.iter().all(|jq| may_pass(jq.holds(session, entry)));
        trouble.filter(|_| may_match).map_or(Ok(may_match), Err)
    }

    /// Where the texts and the regexes are found, in order and without overlaps.
    pub fn highlights(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut spans: Vec<_> = self.patterns.iter().flat_map(|pattern| pattern.find(text)).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        spans
    }
}
