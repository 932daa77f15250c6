//! What is counted of a record.

use std::collections::{HashMap, HashSet};
use std::iter;

use super::frequent::{Count, Frequent};
use crate::datum::Datum;
use crate::decoder::{Entry, Session};
use crate::fields::field::operand;
use crate::fields::{MAX_OPERAND_BYTES, Path, leaves};
use crate::frame::Part;
use crate::json::Decimal;

/// The rest of a larger record is not looked at.
const MAX_LEAVES: usize = 512;
const MAX_HEADERS: usize = 64;

/// What a fact is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Subject {
    Field(Path),
    Header(String),
    Key,
    Partition,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Fact {
    Is(String),
    Present,
    Undecodable,
    /// It has this type of jq's. The other types have so few values that those say as much.
    Type(&'static str),
    /// Its largest number, rounded up to one digit.
    Ceiling(Decimal),
    /// Its smallest number, rounded down to one digit.
    Floor(Decimal),
    /// Its number is above that of the record before.
    Rose,
    Fell,
}

pub(super) const STRING: Fact = Fact::Type("string");
pub(super) const NUMBER: Fact = Fact::Type("number");

/// The smallest and the largest number of each field. Only one within an array has several.
type Extremes = HashMap<Path, [Decimal; 2]>;

/// The facts of one side.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) records: u64,
    /// The records that may have more fields than were seen.
    pub(super) partly_seen: u64,
    facts: Frequent<(Subject, Fact)>,
    previous: Extremes,
}

/// The facts of one record. Each counts once, however many items of an array repeat it.
#[derive(Default)]
struct Observation {
    facts: HashSet<(Subject, Fact)>,
    extremes: Extremes,
    is_partial: bool,
}

impl Tally {
    pub(super) fn add(&mut self, session: &mut Session<'_>, entry: Entry<'_>) {
        let Observation { facts, extremes, is_partial } = Observation::of(session, entry);
        self.records += 1;
        self.partly_seen += u64::from(is_partial);
        facts.into_iter().for_each(|fact| self.facts.add(fact));
        for (path, [smallest, largest]) in &extremes {
            let previous = self.previous.get(path).map(|[_, previous]| previous).filter(|&it| it != largest);
            let step = previous.map(|previous| if previous < largest { Fact::Rose } else { Fact::Fell });
            let ([floor, _], [_, ceiling]) = (smallest.round_neighbours(), largest.round_neighbours());
            for fact in [NUMBER, Fact::Floor(floor), Fact::Ceiling(ceiling)].into_iter().chain(step) {
                self.facts.add((Subject::Field(path.clone()), fact));
            }
        }
        self.previous = extremes;
    }

    pub(super) fn count(&self, subject: &Subject, fact: &Fact) -> Count {
        self.facts.count(&(subject.clone(), fact.clone()))
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = &(Subject, Fact)> {
        self.facts.items()
    }
}

impl Observation {
    fn of(session: &mut Session<'_>, entry: Entry<'_>) -> Self {
        let mut seen = Self::default();
        seen.facts.insert((Subject::Partition, Fact::Is(entry.partition.to_string())));
        if entry.record.key.is_some() {
            let key = session.show(entry, Part::Key).ok();
            seen.add_text(Subject::Key, key.as_ref().and_then(Datum::as_bytes));
        }
        for (name, value) in entry.record.headers.iter().take(MAX_HEADERS) {
            operand(name).inspect(|&name| seen.add_text(Subject::Header(name.into()), value.as_deref()));
        }
        match session.show(entry, Part::Value) {
            Ok(value) => seen.add_value(&value.to_json()),
            Err(_) => {
                seen.facts.insert((Subject::Field(Path::value()), Fact::Undecodable));
                seen.is_partial = true;
            }
        }
        seen
    }

    fn add_text(&mut self, subject: Subject, bytes: Option<&[u8]>) {
        self.facts.extend(bytes.and_then(operand).map(|text| (subject.clone(), Fact::Is(text.into()))));
        self.facts.insert((subject, Fact::Present));
    }

    fn add_value(&mut self, compact: &str) {
        let mut leaves = leaves(Path::value(), compact);
        for (path, leaf) in leaves.by_ref().take(MAX_LEAVES).filter(|(path, _)| path.is_short()) {
            self.add_leaf(path.merging_items(), leaf);
        }
        self.is_partial = leaves.next().is_some();
    }

    fn add_leaf(&mut self, path: Path, leaf: &str) {
        for outer in iter::successors(Some(path.clone()), Path::parent) {
            if !self.facts.insert((Subject::Field(outer), Fact::Present)) {
                break;
            }
        }
        if leaf.starts_with('"') {
            self.facts.insert((Subject::Field(path.clone()), STRING));
        }
        if leaf.len() > MAX_OPERAND_BYTES {
            return;
        }
        let number = Decimal::parse(leaf);
        let canonical = number.as_ref().map_or_else(|| leaf.to_owned(), Decimal::to_string);
        self.facts.insert((Subject::Field(path.clone()), Fact::Is(canonical)));
        if let Some(number) = number {
            let [smallest, largest] = self.extremes.entry(path).or_insert_with(|| [number.clone(), number.clone()]);
            if number < *smallest {
                *smallest = number;
            } else if number > *largest {
                *largest = number;
            }
        }
    }
}
