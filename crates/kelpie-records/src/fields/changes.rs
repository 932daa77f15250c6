//! How one value differs from another.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::{MAX_DEPTH, Path, cut};
use crate::json::{self, Decimal};

const MAX_VALUE_CHARS: usize = 200;

/// The first differences between two values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Changes {
    /// In the order of the earlier value, with an object's new members after its old ones.
    pub listed: Vec<Change>,
    /// Whether there are more than the limit.
    pub has_more: bool,
}

/// A field that was added, removed or changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// Where it is.
    pub path: Path,
    /// Compact JSON, cut to 200 characters. `None` if the field was absent.
    pub before: Option<String>,
    /// Likewise.
    pub after: Option<String>,
}

/// Compares two pieces of compact JSON. The order of members and the spelling of numbers are no change.
///
/// Items are paired by their indexes. Containers 32 levels down are compared as text.
pub fn changes(root: Path, before: &str, after: &str, limit: usize) -> Changes {
    let mut comparison = Comparison { listed: Vec::new(), limit };
    let has_more = comparison.compare(&|| root.clone(), Some(before), Some(after)).is_break();
    Changes { listed: comparison.listed, has_more }
}

/// It breaks at the first change for which there is no room.
struct Comparison {
    listed: Vec<Change>,
    limit: usize,
}

impl Comparison {
    /// Most fields are equal, so a path is made only when it is needed.
    fn compare(&mut self, path: &dyn Fn() -> Path, before: Option<&str>, after: Option<&str>) -> ControlFlow<()> {
        let number = |value: Option<&str>| Decimal::parse(value?);
        if before == after || number(before).is_some_and(|before| Some(before) == number(after)) {
            return ControlFlow::Continue(());
        }
        let path = path();
        if let Some((before, after)) = before.zip(after).filter(|_| path.depth() < MAX_DEPTH) {
            if let Some((before, after)) = json::members(before).zip(json::members(after)) {
                return self.compare_members(&path, before.collect(), after.collect());
            } else if let Some((before, after)) = json::items(before).zip(json::items(after)) {
                return self.compare_items(&path, before, after);
            }
        }
        if self.listed.len() == self.limit {
            return ControlFlow::Break(());
        }
        let [before, after] = [before, after].map(|value| value.map(|value| cut(value, MAX_VALUE_CHARS)));
        self.listed.push(Change { path, before, after });
        ControlFlow::Continue(())
    }

    fn compare_members(&mut self, path: &Path, before: Vec<(&str, &str)>, after: Vec<(&str, &str)>) -> ControlFlow<()> {
        // Of two members with one name, the last counts, as in jq.
        let [mut old, mut new] = [&before, &after].map(|members| members.iter().copied().collect::<HashMap<_, _>>());
        let mut names = before.iter().chain(&after).map(|(name, _)| name);
        names.try_for_each(|name| self.compare(&|| path.quoted_member(name), old.remove(name), new.remove(name)))
    }

    fn compare_items<'a>(
        &mut self,
        path: &Path,
        mut before: impl Iterator<Item = &'a str>,
        mut after: impl Iterator<Item = &'a str>,
    ) -> ControlFlow<()> {
        let pairs = (0..).map(|index| (index, before.next(), after.next()));
        pairs
            .take_while(|(_, before, after)| before.is_some() || after.is_some())
            .try_for_each(|(index, before, after)| self.compare(&|| path.item(index), before, after))
    }
}
