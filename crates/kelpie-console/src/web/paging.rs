//! Showing a long list a page at a time.

use askama::Template;

use super::link::Link;
use super::text::number;

pub(crate) const PAGE_ROWS: usize = 50;

/// One page of a list. As a template, it is the links to the pages beside it.
#[derive(Debug, Template)]
#[template(path = "paging.html")]
pub(crate) struct Paged<T> {
    pub(crate) rows: Vec<T>,
    /// What the list has, in the plural.
    noun: &'static str,
    skipped: usize,
    total: usize,
    previous: Option<Link>,
    next: Option<Link>,
}

impl<T> Paged<T> {
    /// Makes rows of only the items on the page that the link names. A list that has shrunk shows its last page.
    pub(crate) fn of<Item>(
        items: impl IntoIterator<Item = Item>,
        noun: &'static str,
        link: &Link,
        row: impl FnMut(Item) -> T,
    ) -> Self {
        let items = Vec::from_iter(items);
        let (total, parameter) = (items.len(), format!("{noun}-page"));
        let last = total.div_ceil(PAGE_ROWS).max(1);
        let page = link.get(&parameter).and_then(|page| page.parse().ok()).unwrap_or(1).clamp(1, last);
        let skipped = (page - 1) * PAGE_ROWS;
        Self {
            rows: items.into_iter().skip(skipped).take(PAGE_ROWS).map(row).collect(),
            noun,
            skipped,
            total,
            previous: (page > 1).then(|| link.with(&parameter, page - 1)),
            next: (page < last).then(|| link.with(&parameter, page + 1)),
        }
    }

    fn extent(&self) -> String {
        let [first, last, total] = [self.skipped + 1, self.skipped + self.rows.len(), self.total].map(number);
        format!("{first} to {last} of {total} {}", self.noun)
    }
}

/// Whether a name has the text that the reader has typed to narrow a list, in either case.
pub(crate) fn is_sought(link: &Link, name: &str) -> bool {
    link.get("q").is_none_or(|text| name.to_lowercase().contains(&text.trim().to_lowercase()))
}

/// The whole list, from its first page.
pub(crate) fn unsought(link: &Link) -> Link {
    link.keeping(|name, _| name != "q" && !name.ends_with("-page"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_have_each_item_once() {
        for total in [0, 1, PAGE_ROWS, PAGE_ROWS + 1, 3 * PAGE_ROWS] {
            let (mut link, mut seen) = (Some(Link::to("/")), Vec::new());
            while let Some(page) = link.map(|link| Paged::of(0..total, "things", &link, |item| item)) {
                seen.extend(page.rows);
                link = page.next;
            }
            assert_eq!(seen, Vec::from_iter(0..total));
        }
    }

    #[test]
    fn a_page_that_does_not_exist_is_the_nearest() {
        let first_row = |page| Paged::of(0..60, "things", &Link::to("/").with("things-page", page), |it| it).rows[0];
        assert_eq!(["0", "-1", "x", "2", "99999999999"].map(first_row), [0, 0, 0, 50, 50]);
    }
}
