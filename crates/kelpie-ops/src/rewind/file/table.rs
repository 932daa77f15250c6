//! Offsets in a table: Kafka's CSV, which has no heading, and whatever a spreadsheet makes of it.

use csv::{ReaderBuilder, Trim};

use super::{InvalidFile, InvalidRow, Location, Row, Rows, offset};

const DELIMITERS: [u8; 4] = [b'|', b'\t', b';', b','];
/// What a heading may call the offset. Of several, the first counts.
const OFFSET_HEADINGS: [&str; 5] = ["to", "newoffset", "offset", "committed", "currentoffset"];

/// Which cells hold what.
#[derive(Debug, Clone, Copy)]
struct Columns {
    group: Option<usize>,
    topic: usize,
    partition: usize,
    offset: usize,
    width: usize,
}

pub(super) fn read(text: &str, rows: &mut Rows<'_>) -> Result<(), InvalidFile> {
    let mut reader = ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter(text));
    // The reader counts only line feeds, and gives a row the position of any blank lines before it.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut heading = None;
    let mut title = None;
    for record in reader.from_reader(text.as_bytes()).into_records() {
        let record = record.map_err(|error| InvalidFile::Syntax(error.to_string()))?;
        let location = Location::Line(record.position().map_or(1, |at| at.line() + blank_lines(&text, at.byte())));
        let mut cells: Vec<_> = record.iter().map(|cell| cell.trim_matches('"')).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if cells
            .first()
            .is_none_or(|first| first.starts_with("sep=") || (first.starts_with('#') && *first != rows.group))
        {
            continue;
        }
        if let Some(columns) = Columns::of_heading(&cells) {
            heading = Some(columns);
            title = None;
        } else if cells.len() < 3 && heading.is_none() && rows.listed.is_empty() {
            title = title.or(Some(location));
        } else {
            let row = heading.map_or_else(|| Columns::of_export(&cells), Ok).and_then(|columns| columns.row(&cells));
            row.and_then(|row| rows.add(location, row)).map_err(|error| InvalidFile::Row(location, error))?;
        }
    }
    // Only a heading below it proves that a short line is a title, and not a row that has lost a cell.
    title.map_or(Ok(()), |location| Err(InvalidFile::Row(location, InvalidRow::Shape)))
}

/// The one that parts the most lines into three cells or more. A comma may be part of a number, so it loses a tie.
fn delimiter(text: &str) -> u8 {
    let lines = |delimiter: &u8| {
        text.split(['\n', '\r']).filter(|line| line.bytes().filter(|byte| byte == delimiter).count() >= 2).count()
    };
    DELIMITERS.into_iter().rev().max_by_key(lines).unwrap_or(b',')
}

fn blank_lines(text: &str, start: u64) -> u64 {
    text.bytes().skip(start as usize).take_while(|&byte| byte == b'\n').count() as u64
}

impl Columns {
    fn of_heading(cells: &[&str]) -> Option<Self> {
        let letters = |cell: &&str| cell.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let names: Vec<_> = cells.iter().map(letters).collect();
        let find = |wanted: &[&str]| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
        Some(Self {
            group: find(&["group", "groupid", "consumergroup"]),
            topic: find(&["topic"])?,
            partition: find(&["partition"])?,
            offset: find(&OFFSET_HEADINGS)?,
            width: cells.len(),
        })
    }

    /// Kafka's tool names the group only if it exports several.
    fn of_export(cells: &[&str]) -> Result<Self, InvalidRow> {
        match cells.len() {
            3 => Ok(Self { group: None, topic: 0, partition: 1, offset: 2, width: 3 }),
            4 => Ok(Self { group: Some(0), topic: 1, partition: 2, offset: 3, width: 4 }),
            _ => Err(InvalidRow::Shape),
        }
    }

    fn row<'a>(self, cells: &[&'a str]) -> Result<Row<'a>, InvalidRow> {
        if cells.len() > self.width {
            return Err(InvalidRow::TooWide);
        }
        let cell =
            |index: usize, name| cells.get(index).copied().filter(|it| !it.is_empty()).ok_or(InvalidRow::Missing(name));
        Ok(Row {
            group: self.group.map(|index| cell(index, "group")).transpose()?,
            topic: cell(self.topic, "topic")?,
            partition: cell(self.partition, "partition")?,
            listed: offset(cell(self.offset, "offset")?)?,
        })
    }
}
