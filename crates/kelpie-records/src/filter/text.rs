//! `--text` and `--regex`.

use std::ops::Range;

use kelpie_wire::batch::Record;
use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};

use super::InvalidFilter;
use crate::decoder::{Decoder, Session};
use crate::format::Kind;
use crate::frame::{Frame, Part};
use crate::json;
use crate::trouble::Undecodable;
use crate::wanted::Wanted;

#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    pub(super) literal: Option<Literal>,
}

/// A piece of the text that has none of JSON's punctuation, and so lies within one string or number.
///
/// Decoding changes those only where there is an escape or an exponent. Without them, bytes that lack the piece cannot
/// hold the text.
#[derive(Debug)]
pub(super) struct Literal {
    finder: Finder,
    may_be_number: bool,
}

#[derive(Debug)]
enum Finder {
    /// It needs no scratch space, for which threads would contend.
    Exact(Box<memmem::Finder<'static>>),
    AnyCase(Regex),
}

impl Pattern {
    pub(super) fn text(text: &str, ignores_case: bool) -> Result<Self, InvalidFilter> {
        if text.is_empty() {
            return Err(InvalidFilter::Empty("--text"));
        }
        let build = |text: &str| RegexBuilder::new(&regex::escape(text)).case_insensitive(ignores_case).build();
        let pieces = text.split(['{', '}', '[', ']', ',', ':', '"', '\\']).filter(|piece| !piece.is_empty());
        let literal = |piece: &str| {
            let may_be_number = piece.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            let finder = match ignores_case && !may_be_number {
                true => Finder::AnyCase(build(piece)?),
                false => Finder::Exact(Box::new(memmem::Finder::new(piece).into_owned())),
            };
            Ok::<_, regex::Error>(Literal { finder, may_be_number })
        };
        Ok(Self { regex: build(text)?, literal: pieces.max_by_key(|piece| piece.len()).map(literal).transpose()? })
    }

    pub(super) fn regex(regex: &str, ignores_case: bool) -> Result<Self, InvalidFilter> {
        if regex.is_empty() {
            return Err(InvalidFilter::Empty("--regex"));
        }
        Ok(Self { regex: RegexBuilder::new(regex).case_insensitive(ignores_case).build()?, literal: None })
    }

    pub(super) fn test(&self, session: &mut Session<'_>, record: &Record) -> Result<bool, Undecodable> {
        let mut headers = record.headers.iter().flat_map(|(name, value)| [name].into_iter().chain(value));
        if headers.any(|bytes| self.literal.iter().all(|it| it.is_in(bytes)) && self.regex.is_match(bytes)) {
            return Ok(true);
        }
        let mut outcome = Ok(false);
        for part in Part::BOTH {
            if self.literal.as_ref().is_some_and(|literal| literal.rules_out(session.decoder, record, part)) {
                continue;
            }
            match session.decode(record, part, &Wanted::All) {
                Ok(datum) if datum.as_bytes().is_some_and(|bytes| self.regex.is_match(bytes)) => return Ok(true),
                Ok(_) => {}
                // These bytes would be shown as they are.
                Err(why) if why.lacks_registry() && part.of(record).is_some_and(|it| self.regex.is_match(it)) => {
                    return Ok(true);
                }
                Err(why) => outcome = Err(why),
            }
        }
        outcome
    }

    pub(super) fn find(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.regex.find_iter(text).map(|found| found.range()).filter(|span| !span.is_empty())
    }
}

impl Literal {
    fn is_in(&self, bytes: &[u8]) -> bool {
        match &self.finder {
            Finder::Exact(finder) => finder.find(bytes).is_some(),
            Finder::AnyCase(regex) => regex.is_match(bytes),
        }
    }

    fn rules_out(&self, decoder: &Decoder, record: &Record, part: Part) -> bool {
        let Some(bytes) = part.of(record) else { return true };
        matches!(decoder.kind(part), Kind::Auto)
            && Frame::of(record, part).is_none()
            && !self.is_in(bytes)
            && memchr::memchr(b'\\', bytes).is_none()
            && !(self.may_be_number && json::has_exponent(bytes))
    }
}
