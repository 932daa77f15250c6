//! What sets some records apart from others.
//!
//! Each record is reduced to a set of facts. Each side counts its frequent facts, and the counts are compared.

mod claim;
mod facts;
mod frequent;
mod ranking;
mod shares;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::facts::Tally;
use super::Field;
use crate::decoder::{Entry, Session};

/// Which of the two sets a record is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The selection.
    Inside,
    /// What it is compared with.
    Outside,
}

/// Something that is true of one side much more often than of the other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// What is true.
    pub field: Field,
    /// Of what share of the selection, from 0 to 1.
    pub inside: f64,
    /// Of what share of the rest.
    pub outside: f64,
}

/// What sets a selection apart from the rest of its topic.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Differences {
    /// How many records of the selection were compared.
    pub inside: u64,
    /// How many others were.
    pub outside: u64,
    /// Whether the topic has records that were not.
    pub is_sample: bool,
    /// See [`Contrast::ranked`].
    pub ranked: Vec<Difference>,
}

/// A comparison of two sets of records, in bounded memory.
#[derive(Debug, Default)]
pub struct Contrast {
    sides: [Tally; 2],
}

impl Contrast {
    /// Counts a record. A number that only counts up is recognised if records come in runs, in their log's order.
    pub fn add(&mut self, side: Side, session: &mut Session<'_>, entry: Entry<'_>) {
        self.sides[side as usize].add(session, entry);
    }

    /// How many records a side has.
    pub fn records(&self, side: Side) -> u64 {
        self.sides[side as usize].records
    }

    /// Up to 12 differences that are both large and beyond chance, the most telling first.
    pub fn ranked(&self) -> Vec<Difference> {
        ranking::rank(&self.sides)
    }
}
