//! The commonest filters, such as `.value.id == 4515 and .value.cents > 100`, answered without building jq's values.
//!
//! Here a fraction is compared exactly, where jq would round it to a float.

use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;
use kelpie_wire::batch::Record;

use super::paths::{self, Term};
use super::value;
use crate::datum::Datum;
use crate::decoder::Session;
use crate::frame::Part;
use crate::json::{self, Decimal};
use crate::wanted::Wanted;

/// A filter that compares members of the value with constants.
#[derive(Debug)]
pub(super) struct Test {
    wanted: Wanted,
    root: Node,
}

#[derive(Debug)]
enum Node {
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    /// The names are JSON strings, and the constant is compact JSON.
    Compare {
        names: Vec<Vec<u8>>,
        operator: Cmp,
        constant: String,
    },
}

impl Test {
    pub(super) fn of(term: &Term<'_>) -> Option<Self> {
        let root = Node::of(term)?;
        Some(Self { wanted: paths::wanted(term).member(br#""value""#)?.clone(), root })
    }

    /// Gives `None` where jq might fail, so that jq can say how.
    pub(super) fn run(&self, session: &mut Session<'_>, record: &Record) -> Option<bool> {
        match session.decode(record, Part::Value, &self.wanted).ok()? {
            Datum::Json(value) => self.root.run(value),
            Datum::Absent => self.root.run("null"),
            Datum::Text(_) | Datum::Bytes(_) => None,
        }
    }
}

impl Node {
    fn of(term: &Term<'_>) -> Option<Self> {
        let Term::BinOp(left, operator, right) = term else { return None };
        let both = || Some(Box::new([Self::of(left)?, Self::of(right)?]));
        match *operator {
            BinaryOp::And => both().map(Self::And),
            BinaryOp::Or => both().map(Self::Or),
            BinaryOp::Cmp(operator) => {
                let path = paths::plain(left)?;
                let names = path.strip_prefix(&["value".to_owned()])?.iter().map(|name| json::quote(name)).collect();
                Some(Self::Compare { names, operator, constant: constant(right)? })
            }
            _ => None,
        }
    }

    fn run(&self, value: &str) -> Option<bool> {
        match self {
            Self::And(sides) => Some(sides[0].run(value)? && sides[1].run(value)?),
            Self::Or(sides) => Some(sides[0].run(value)? || sides[1].run(value)?),
            Self::Compare { names, operator, constant } => {
                let found = names.iter().try_fold(value, |parent, name| member(parent, name))?;
                Some(compare(found, *operator, constant))
            }
        }
    }
}

fn constant(term: &Term<'_>) -> Option<String> {
    let text = match term {
        Term::Num(digits) => (*digits).to_owned(),
        Term::Neg(number) if let Term::Num(digits) = **number => format!("-{digits}"),
        Term::Call(word @ ("null" | "true" | "false"), arguments) if arguments.is_empty() => (*word).to_owned(),
        string => String::from_utf8(json::quote(&paths::constant(string)?)).ok()?,
    };
    json::is_compact(&text).then_some(text)
}

/// Of two members with one name, jq keeps the last.
fn member<'a>(parent: &'a str, name: &[u8]) -> Option<&'a str> {
    if parent == "null" {
        return Some(parent);
    }
    Some(json::members(parent)?.filter(|(own, _)| own.as_bytes() == name).last().map_or("null", |(_, value)| value))
}

fn compare(found: &str, operator: Cmp, constant: &str) -> bool {
    if let Ok(constant) = constant.parse::<i64>()
        && let Ok(found) = found.parse::<i64>()
    {
        operator.run(&found, &constant)
    } else if matches!(operator, Cmp::Eq | Cmp::Ne) && constant.starts_with('"') {
        operator.run(&found, &constant)
    } else if let Some((found, constant)) = Decimal::parse(found).zip(Decimal::parse(constant)) {
        operator.run(&found, &constant)
    } else {
        operator.run(&value::parse(found.as_bytes()), &value::parse(constant.as_bytes()))
    }
}
