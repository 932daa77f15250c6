//! Aligned tables, for people.
//!
//! `comfy-table` (8.0) has no cell that spans columns. There, the error in one partition's row widens the offsets'
//! column of every row to the length of the message.

use std::fmt;

pub(crate) use kelpie_words::cell;

use crate::terminal::{self, Palette, Tone, escape};

const GUTTER: &str = "  ";

/// A column's heading, and the side that its cells keep to.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Column {
    Left(&'static str),
    Right(&'static str),
}

#[derive(Debug)]
pub(crate) struct Table {
    columns: Vec<Column>,
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    cells: Vec<String>,
    remark: String,
    tone: Tone,
}

impl Table {
    pub(crate) fn new(columns: Vec<Column>) -> Self {
        let headings = columns.iter().map(|&(Column::Left(heading) | Column::Right(heading))| heading.to_owned());
        Self { rows: vec![Row { cells: headings.collect(), remark: String::new(), tone: Tone::Heading }], columns }
    }

    /// Adds a row. The remark follows its cells, runs across any columns that they leave empty, and widens none.
    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = String>, remark: &str) {
        self.push_in(Tone::Plain, cells, remark);
    }

    /// Adds a row that stands out on a terminal.
    pub(crate) fn push_in(&mut self, tone: Tone, cells: impl IntoIterator<Item = String>, remark: &str) {
        let cells = cells.into_iter().map(|cell| escape(&cell)).collect();
        self.rows.push(Row { cells, remark: escape(remark), tone });
    }

    /// Writes the table to stdout, in colour if that is a terminal.
    pub(crate) fn print(&self) -> anyhow::Result<()> {
        terminal::print(&self.render(Palette::for_stdout()))
    }

    pub(crate) fn render(&self, palette: Palette) -> String {
        let widths: Vec<_> = (0..self.columns.len()).map(|column| self.width(column)).collect();
        let line = |Row { cells, remark, tone }: &Row| {
            let padded = cells.iter().zip(&self.columns).zip(&widths).map(|((cell, column), width)| match column {
                Column::Left(_) => format!("{cell:<width$}{GUTTER}"),
                Column::Right(_) => format!("{cell:>width$}{GUTTER}"),
            });
            palette.paint(*tone, (padded.collect::<String>() + remark).trim_end()) + "\n"
        };
        self.rows.iter().map(line).collect()
    }

    fn width(&self, column: usize) -> usize {
        self.rows.iter().filter_map(|row| row.cells.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(Palette::PLAIN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_align_and_a_remark_widens_nothing() {
        let mut table = Table::new(vec![Column::Left("TOPIC"), Column::Right("OFFSET"), Column::Left("TIME")]);
        table.push(["payments", "7", "now"].map(String::from), "");
        table.push(["a\tb".to_owned()], "failed: no\nleader");
        let expected = [r"TOPIC     OFFSET  TIME", r"payments       7  now", r"a\tb      failed: no\nleader"];
        assert_eq!(table.to_string().lines().collect::<Vec<_>>(), expected);
    }
}
