//! The way from a record to one of its fields.

use std::fmt;
use std::sync::Arc;

use super::MAX_OPERAND_BYTES;
use crate::json;

/// A place in a record's key or value. It is displayed as jq, as in `.value.items[0].sku`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    root: &'static str,
    steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Step {
    /// Shared, since a long name may have many fields below it.
    Member(Arc<str>),
    Item(usize),
    AnyItem,
}

impl Path {
    /// The record's value.
    pub fn value() -> Self {
        Self { root: "value", steps: Vec::new() }
    }

    /// The record's key.
    pub fn key() -> Self {
        Self { root: "key", steps: Vec::new() }
    }

    /// A member of the object that is here.
    pub fn member(&self, name: &str) -> Self {
        self.then(Step::Member(name.into()))
    }

    /// An item of the array that is here.
    pub fn item(&self, index: usize) -> Self {
        self.then(Step::Item(index))
    }

    /// A short form for people, such as `items[0].sku`. Only the value goes without saying.
    pub fn label(&self) -> String {
        let whole = self.to_string();
        whole.strip_prefix(".value.").unwrap_or(&whole[1..]).to_owned()
    }

    /// Its last step: a member's name, or an index in brackets.
    pub fn name(&self) -> String {
        match self.steps.last() {
            Some(Step::Member(name)) => name.to_string(),
            step => step.map(ToString::to_string).unwrap_or_default(),
        }
    }

    /// A `--where` filter for the records that have this value here, unless it would be too long.
    pub fn condition(&self, compact_scalar: &str) -> Option<String> {
        (compact_scalar.len() <= MAX_OPERAND_BYTES && self.is_short()).then(|| match compact_scalar {
            "null" if let Some(exact) = self.present_null() => exact,
            _ if self.has_any_item() => self.satisfying(&format!(". == {compact_scalar}")),
            _ => format!("{self} == {compact_scalar}"),
        })
    }

    /// A filter for the records in which what is here passes a test.
    pub(super) fn satisfying(&self, test: &str) -> String {
        match self.has_any_item() {
            true => format!("any({}; {test})", self.lenient()),
            false => format!("{self} | {test}"),
        }
    }

    /// A filter for the records that have this member, even if it is `null`. Other paths have none.
    pub(super) fn presence(&self) -> Option<String> {
        let Step::Member(name) = self.steps.last()? else { return None };
        Some(format!("any({}; has({})?)", self.parent()?.lenient(), quote(name)))
    }

    /// To jq, a field that is missing equals `null` too. This filter asks that it is there.
    fn present_null(&self) -> Option<String> {
        let step = self.steps.last()?;
        let is_there = match step {
            Step::Member(name) => format!("objects | has({})", quote(name)),
            Step::Item(index) => format!("arrays | has({index})"),
            Step::AnyItem => return None,
        };
        let own = step.to_string();
        Some(self.parent()?.satisfying(&format!("{is_there} and .{} == null", own.trim_start_matches('.'))))
    }

    pub(super) fn quoted_member(&self, quoted_name: &str) -> Self {
        self.member(&json::unquote(quoted_name).unwrap_or_default())
    }

    /// The same path through any item of each array, as in `items[].sku`.
    pub(super) fn merging_items(mut self) -> Self {
        self.steps.iter_mut().filter(|step| matches!(step, Step::Item(_))).for_each(|step| *step = Step::AnyItem);
        self
    }

    pub(super) fn parent(&self) -> Option<Self> {
        Some(Self { root: self.root, steps: self.steps.split_last()?.1.to_vec() })
    }

    pub(super) fn is_within(&self, outer: &Self) -> bool {
        self.root == outer.root && self.depth() > outer.depth() && self.steps.starts_with(&outer.steps)
    }

    pub(super) fn depth(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn is_short(&self) -> bool {
        let bytes = |step: &Step| if let Step::Member(name) = step { name.len() } else { 0 };
        self.steps.iter().map(bytes).sum::<usize>() <= MAX_OPERAND_BYTES
    }

    fn has_any_item(&self) -> bool {
        self.steps.contains(&Step::AnyItem)
    }

    /// As jq that passes over an item of another shape, where an error would hide the items after it.
    fn lenient(&self) -> String {
        self.steps.iter().fold(format!(".{}", self.root), |path, step| format!("{path}{step}?"))
    }

    fn then(&self, step: Step) -> Self {
        Self { root: self.root, steps: self.steps.iter().cloned().chain([step]).collect() }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, ".{}", self.root)?;
        self.steps.iter().try_for_each(|step| step.fmt(formatter))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(name) if is_identifier(name) => write!(formatter, ".{name}"),
            Self::Member(name) => write!(formatter, "[{}]", quote(name)),
            Self::Item(index) => write!(formatter, "[{index}]"),
            Self::AnyItem => formatter.write_str("[]"),
        }
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(super) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
