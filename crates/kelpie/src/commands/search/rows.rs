//! Lines of JSON as the rows of a table.
//!
//! An object has a cell for each member, and an array one for each item, numbered from 1. Any other value is one cell.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use anyhow::{Context, ensure};
use kelpie_records::json;

/// An object whose names are data, such as ids, would give a column to each.
const MAX_COLUMNS: usize = 1000;

/// Each row's cell in a column, as compact JSON. Null is none.
pub(super) type Row<'a> = Vec<Option<&'a str>>;

#[derive(Debug, Default)]
pub(super) struct Columns {
    pub(super) all: Vec<Column>,
    places: HashMap<String, usize>,
}

#[derive(Debug)]
pub(super) struct Column {
    pub(super) name: String,
    /// The kinds that can hold each of its cells exactly, with the narrowest first.
    kinds: Vec<Kind>,
    has_cells: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Boolean,
    Signed,
    Unsigned,
    Float,
    Text,
}

impl Kind {
    fn holds(self, cell: &str) -> bool {
        match self {
            Self::Boolean => matches!(cell, "true" | "false"),
            Self::Signed => cell.parse::<i64>().is_ok(),
            Self::Unsigned => cell.parse::<u64>().is_ok(),
            Self::Float => json::Decimal::parse(cell).is_some_and(|number| number.as_float().is_some()),
            Self::Text => true,
        }
    }
}

impl Column {
    pub(super) fn kind(&self) -> Kind {
        match self.kinds.first() {
            Some(&narrowest) if self.has_cells => narrowest,
            // So that an empty export can be joined to others.
            Some(_) if matches!(&*self.name, "partition" | "offset" | "timestamp") => Kind::Signed,
            _ => Kind::Text,
        }
    }
}

impl Columns {
    pub(super) fn named(names: Vec<String>) -> Self {
        let mut columns = Self::default();
        names.iter().for_each(|name| _ = columns.place(name));
        columns
    }

    /// Takes a line apart, and adds the columns that it is the first to have.
    pub(super) fn row<'a>(&mut self, line: &'a str) -> Row<'a> {
        let mut row = vec![None; self.all.len()];
        let mut put = |name: &str, cell| {
            let place = self.place(name);
            row.resize(self.all.len(), None);
            row[place] = Some(cell).filter(|&cell| cell != "null");
        };
        if let Some(members) = json::members(line) {
            members.take(MAX_COLUMNS + 1).for_each(|(name, cell)| put(&json::unquote(name).unwrap_or_default(), cell));
        } else if let Some(items) = json::items(line) {
            (1..=MAX_COLUMNS + 1).zip(items).for_each(|(number, cell)| put(&number.to_string(), cell));
        } else if line != "null" {
            put("value", line);
        }
        row
    }

    fn place(&mut self, name: &str) -> usize {
        self.places.get(name).copied().unwrap_or_else(|| {
            let kinds = vec![Kind::Boolean, Kind::Signed, Kind::Unsigned, Kind::Float];
            self.all.push(Column { name: name.to_owned(), kinds, has_cells: false });
            *self.places.entry(name.to_owned()).or_insert(self.all.len() - 1)
        })
    }
}

/// Rows that wait in a temporary file until their columns, and the kinds of those, are known.
#[derive(Debug)]
pub(super) struct Spool {
    columns: Columns,
    file: BufWriter<File>,
}

impl Spool {
    pub(super) fn new(columns: Columns) -> anyhow::Result<Self> {
        Ok(Self { columns, file: BufWriter::with_capacity(256 << 10, tempfile::tempfile().with_context(no_room)?) })
    }

    pub(super) fn push(&mut self, line: &str) -> anyhow::Result<()> {
        for (cell, column) in self.columns.row(line).into_iter().zip(&mut self.columns.all) {
            column.has_cells |= cell.is_some();
            column.kinds.retain(|kind| cell.is_none_or(|cell| kind.holds(cell)));
        }
        ensure!(
            self.columns.all.len() <= MAX_COLUMNS,
            "the rows have over {MAX_COLUMNS} columns; name those you want in --select"
        );
        writeln!(self.file, "{line}").with_context(no_room)
    }

    /// There is at least one column.
    pub(super) fn finish(mut self) -> anyhow::Result<(Columns, io::Lines<BufReader<File>>)> {
        if self.columns.all.is_empty() {
            self.columns.place("value");
        }
        self.file.rewind().with_context(no_room)?;
        Ok((self.columns, BufReader::new(self.file.into_parts().0).lines()))
    }
}

fn no_room() -> String {
    format!("cannot keep rows in {}; TMPDIR chooses another place", env::temp_dir().display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_has_the_narrowest_kind_that_loses_nothing() {
        for (cells, expected) in [
            ("true null", Kind::Boolean),
            ("-1 9007199254740993", Kind::Signed),
            ("1 18446744073709551615", Kind::Unsigned),
            ("1 0.10 -2.5e-7 0.0", Kind::Float),
            ("0.5 9007199254740993", Kind::Text),
            ("12345678901234567.89", Kind::Text),
            ("1e400", Kind::Text),
            (r#"1 "2""#, Kind::Text),
            ("null", Kind::Text),
        ] {
            let mut spool = Spool::new(Columns::default()).unwrap();
            cells.split(' ').for_each(|cell| spool.push(cell).unwrap());
            let (columns, lines) = spool.finish().unwrap();
            assert_eq!((columns.all[0].kind(), lines.count()), (expected, cells.split(' ').count()), "{cells}");
        }
    }

    #[test]
    fn a_later_row_may_add_a_column() {
        let mut columns = Columns::default();
        assert_eq!(columns.row(r#"{"a":1}"#), [Some("1")]);
        assert_eq!(columns.row(r#"{"b":[2],"a":null}"#), [None, Some("[2]")]);
    }
}
