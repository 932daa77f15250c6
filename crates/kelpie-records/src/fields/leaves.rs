//! Walking over a value's fields.

use std::iter;

use super::{MAX_DEPTH, Path};
use crate::json;

type Children<'a> = Box<dyn Iterator<Item = (Path, &'a str)> + Send + 'a>;

/// The scalars and the empty containers, lazily and in order. A container 32 levels down is given whole.
pub fn leaves(root: Path, compact: &str) -> impl Iterator<Item = (Path, &str)> {
    let mut open: Vec<Children<'_>> = vec![Box::new(iter::once((root, compact)))];
    iter::from_fn(move || {
        loop {
            match open.last_mut()?.next() {
                None => _ = open.pop(),
                Some((path, value)) => match children(&path, value) {
                    Some(children) => open.push(children),
                    None => return Some((path, value)),
                },
            }
        }
    })
}

/// The members of an object or the items of an array. A leaf has none.
pub fn children<'a>(path: &Path, value: &'a str) -> Option<Children<'a>> {
    if !value.starts_with(['{', '[']) || matches!(value, "{}" | "[]") || path.depth() >= MAX_DEPTH {
        return None;
    }
    let path = path.clone();
    Some(match json::members(value) {
        Some(members) => Box::new(members.map(move |(name, member)| (path.quoted_member(name), member))),
        None => Box::new(json::items(value)?.enumerate().map(move |(index, item)| (path.item(index), item))),
    })
}
