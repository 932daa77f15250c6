//! A value as a tree that folds. Its size is bounded, whatever the value's is.

use askama::Template;
use kelpie_records::fields::{self, Path, cut};
use kelpie_records::json;

use crate::web::link::Link;
use crate::web::text::amount;

const MAX_LINES: usize = 2000;
const MAX_CHILDREN: usize = 200;
/// Deeper branches start folded.
const OPEN_DEPTH: usize = 3;
const MAX_CHARS: usize = 2000;
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug, Template)]
#[template(path = "tree.html")]
pub(super) struct Tree {
    lines: Vec<Line>,
    /// The selection that a leaf narrows.
    selection: Link,
    is_cut: bool,
}

#[derive(Debug, PartialEq)]
enum Line {
    Leaf {
        name: String,
        text: String,
        kind: &'static str,
        link: Option<Link>,
    },
    Open {
        name: String,
        contents: String,
        is_open: bool,
    },
    Close,
    /// So many of a branch's children are left out.
    More(usize),
}

impl Tree {
    pub(super) fn of(root: Path, compact: &str, selection: &Link) -> Self {
        let mut tree = Self { lines: Vec::new(), selection: selection.without(&["partition"]), is_cut: false };
        match fields::children(&root, compact) {
            Some(children) => tree.add_all(children, 0),
            None => tree.add_leaf(String::new(), &root, compact),
        }
        tree
    }

    fn add_all<'a>(&mut self, mut children: impl Iterator<Item = (Path, &'a str)>, depth: usize) {
        for (path, value) in children.by_ref().take(MAX_CHILDREN) {
            let name = self.shorten(&path.name(), MAX_NAME_CHARS);
            match fields::children(&path, value) {
                Some(children) => {
                    self.lines.push(Line::Open { name, contents: contents(value), is_open: depth < OPEN_DEPTH });
                    self.add_all(children, depth + 1);
                    self.lines.push(Line::Close);
                }
                None => self.add_leaf(name, &path, value),
            }
            if self.lines.len() >= MAX_LINES {
                break;
            }
        }
        let more = children.count();
        self.is_cut |= more > 0;
        self.lines.extend((more > 0).then_some(Line::More(more)));
    }

    fn add_leaf(&mut self, name: String, path: &Path, value: &str) {
        let kind = match value.as_bytes().first() {
            Some(b'"') => "string",
            Some(b'n') => "null",
            _ => "literal",
        };
        let link = path.condition(value).map(|condition| self.selection.and("where", condition));
        let text = self.shorten(value, MAX_CHARS);
        self.lines.push(Line::Leaf { name, text, kind, link });
    }

    fn shorten(&mut self, text: &str, max_chars: usize) -> String {
        let shown = cut(text, max_chars);
        self.is_cut |= shown != text;
        shown
    }
}

fn contents(value: &str) -> String {
    match json::items(value) {
        Some(items) => amount(items.count(), "item"),
        None => amount(json::members(value).into_iter().flatten().count(), "field"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(json: &str) -> Tree {
        Tree::of(Path::value(), json, &Link::to("/topics/orders"))
    }

    #[test]
    fn a_leaf_keeps_its_digits_and_filters_by_itself() {
        let link = Link::to("/topics/orders").and("where", ".value.id == 9007199254740993");
        let leaf = Line::Leaf { name: "id".into(), text: "9007199254740993".into(), kind: "literal", link: Some(link) };
        assert_eq!(tree(r#"{"id":9007199254740993}"#).lines, [leaf]);
    }

    #[test]
    fn a_value_of_any_shape_makes_a_small_page_that_says_it_is_cut() {
        let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
        let long = format!("\"{}\"", "x".repeat(1 << 20));
        let deep = format!("{}{long}{}", "[".repeat(100), "]".repeat(100));
        for value in [list("1", 100_000), list(&list(&list("1", 50), 50), 50), format!("{{{long}:1}}"), deep, long] {
            let tree = tree(&value);
            assert!(tree.is_cut && tree.render().unwrap().len() < 1 << 20);
            let count = |is_wanted: fn(&Line) -> bool| tree.lines.iter().filter(|line| is_wanted(line)).count();
            assert_eq!(count(|line| matches!(line, Line::Open { .. })), count(|line| *line == Line::Close));
        }
    }
}
