//! Rows as CSV that a spreadsheet takes as data.

use std::borrow::Cow;
use std::io::{self, IsTerminal};

use kelpie_records::json;

use super::rows::Columns;
use crate::terminal::escape;

/// A spreadsheet takes a cell that begins with one of these for a formula.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

#[derive(Debug)]
pub(super) struct Csv {
    columns: Columns,
    has_begun: bool,
    is_terminal: bool,
}

impl Csv {
    pub(super) fn new(columns: Columns) -> Self {
        Self { columns, has_begun: false, is_terminal: io::stdout().is_terminal() }
    }

    /// Writes the names of the columns, unless that has been done.
    pub(super) fn begin(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(());
        }
        self.write_cells(self.columns.all.iter().map(|column| as_text(column.name.as_str().into())), out)
    }

    pub(super) fn write(&mut self, line: &str, out: &mut Vec<u8>) -> io::Result<()> {
        self.begin(out)?;
        let cells = self.columns.row(line).into_iter().map(Option::unwrap_or_default);
        // Any other value is a number, a boolean or begins with a bracket.
        self.write_cells(cells.map(|cell| json::unquote(cell).map_or(cell.into(), as_text)), out)
    }

    fn write_cells<'a>(&self, cells: impl Iterator<Item = Cow<'a, str>>, out: &mut Vec<u8>) -> io::Result<()> {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(out);
        writer.write_record(cells.map(|cell| if self.is_terminal { escape(&cell) } else { cell.into_owned() }))?;
        writer.flush()
    }
}

/// An apostrophe makes a cell text, whatever follows it.
fn as_text(text: Cow<'_, str>) -> Cow<'_, str> {
    let start = text.trim_start_matches(|it: char| it.is_whitespace() || it.is_control() || it == '\u{feff}');
    if start.starts_with(FORMULA_STARTS) || text.starts_with(['\t', '\r']) { format!("'{text}").into() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula_and_a_number_stays_one() {
        let mut csv =
            Csv { is_terminal: false, ..Csv::new(Columns::named(["=a", "b", "c", "d"].map(String::from).into())) };
        let mut out = Vec::new();
        csv.write(r#"{"=a":" =1+1","b":-5,"c":"-5","d":{"k":"x,\"y\""}}"#, &mut out).unwrap();
        csv.write(r#"{"b":"@x\ny"}"#, &mut out).unwrap();
        let expected = "'=a,b,c,d\n' =1+1,-5,'-5,\"{\"\"k\"\":\"\"x,\\\"\"y\\\"\"\"\"}\"\n,\"'@x\ny\",,\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
