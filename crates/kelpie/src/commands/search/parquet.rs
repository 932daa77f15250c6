//! Rows as a Parquet file, which appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use kelpie_records::json;
use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use tempfile::NamedTempFile;
use tokio::task::yield_now;

use super::rows::{Column, Columns, Kind, Row, Spool};
use crate::exit::UsageError;
use crate::terminal::{self, words};

/// A row group is held in memory, a few times over.
const GROUP_BYTES: usize = 12 << 20;

#[derive(Debug)]
pub(super) struct ParquetFile {
    path: PathBuf,
    draft: NamedTempFile,
}

impl ParquetFile {
    /// Fails now, and not after the search, if the file cannot be written.
    pub(super) fn create(path: &Path) -> anyhow::Result<Self> {
        if path == "-" || fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            bail!(UsageError(format!("--parquet takes the name of a file, and {} is none", path.display())));
        }
        // A link stays a link.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut builder = tempfile::Builder::new();
        let draft = builder
            .prefix(".kelpie")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path));
        Ok(Self {
            draft: draft.map_err(|error| std::io::Error::from(error.kind())).with_context(|| failure(&path))?,
            path,
        })
    }

    pub(super) async fn write(self, spool: Spool) -> anyhow::Result<()> {
        let rows = write_rows(self.draft.as_file(), spool).await.with_context(|| failure(&self.path))?;
        self.draft.as_file().sync_data().with_context(|| failure(&self.path))?;
        self.draft.persist(&self.path).with_context(|| failure(&self.path))?;
        terminal::note(&format!("Wrote {} to {}.", words::count(rows, "row"), self.path.display()));
        Ok(())
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

async fn write_rows(file: &File, spool: Spool) -> anyhow::Result<usize> {
    let (mut columns, lines) = spool.finish()?;
    let fields = columns.all.iter().map(|column| field(column).map(Arc::new)).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
    let (mut lines, mut rows) = (lines.peekable(), 0);
    while lines.peek().is_some() {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while bytes < GROUP_BYTES
            && let Some(line) = lines.next().transpose()?
        {
            bytes += line.len() + size_of::<Option<&str>>() * (columns.all.len() + 4);
            group.push(line);
        }
        rows += group.len();
        write_group(&mut writer, &mut columns, &group)?;
        // The signals share this thread.
        yield_now().await;
    }
    writer.close()?;
    Ok(rows)
}

fn field(column: &Column) -> Result<Type> {
    let (physical, converted) = match column.kind() {
        Kind::Boolean => (Physical::BOOLEAN, ConvertedType::NONE),
        Kind::Signed => (Physical::INT64, ConvertedType::NONE),
        Kind::Unsigned => (Physical::INT64, ConvertedType::UINT_64),
        Kind::Float => (Physical::DOUBLE, ConvertedType::NONE),
        Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
    };
    Type::primitive_type_builder(&column.name, physical)
        .with_converted_type(converted)
        .with_repetition(Repetition::OPTIONAL)
        .build()
}

fn write_group(writer: &mut SerializedFileWriter<&File>, columns: &mut Columns, lines: &[String]) -> Result<()> {
    let rows: Vec<Row<'_>> = lines.iter().map(|line| columns.row(line)).collect();
    let mut group = writer.next_row_group()?;
    for (place, column) in columns.all.iter().enumerate() {
        let Some(mut writer) = group.next_column()? else { break };
        let cells = rows.iter().map(|row| row[place]);
        let text = |cell: &str| ByteArray::from(json::unquote(cell).as_deref().unwrap_or(cell));
        match column.kind() {
            Kind::Boolean => write_cells::<BoolType>(&mut writer, cells, |cell| cell.parse().ok()),
            Kind::Signed => write_cells::<Int64Type>(&mut writer, cells, |cell| cell.parse().ok()),
            Kind::Unsigned => {
                write_cells::<Int64Type>(&mut writer, cells, |cell| cell.parse().ok().map(u64::cast_signed))
            }
            Kind::Float => write_cells::<DoubleType>(&mut writer, cells, |cell| cell.parse().ok()),
            Kind::Text => write_cells::<ByteArrayType>(&mut writer, cells, |cell| Some(text(cell))),
        }?;
        writer.close()?;
    }
    group.close().map(drop)
}

fn write_cells<'a, T: DataType>(
    writer: &mut SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<&'a str>>,
    convert: impl Fn(&str) -> Option<T::T>,
) -> Result<usize> {
    let (mut values, mut are_present) = (Vec::new(), Vec::new());
    for value in cells.map(|cell| cell.and_then(&convert)) {
        are_present.push(i16::from(value.is_some()));
        values.extend(value);
    }
    writer.typed::<T>().write_batch(&values, Some(&are_present), None)
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};

    use super::*;

    #[tokio::test]
    async fn rows_are_read_back_with_their_types() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("rows.parquet");
        let mut spool = Spool::new(Columns::default()).unwrap();
        spool.push(r#"{"id":18446744073709551615,"paid":true,"city":"Z\"ü"}"#).unwrap();
        spool.push(r#"{"id":1,"city":{"a":1},"share":0.5}"#).unwrap();
        ParquetFile::create(&path).unwrap().write(spool).await.unwrap();
        let reader = SerializedFileReader::new(File::open(&path).unwrap()).unwrap();
        let rows: Vec<_> = reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
        let first = r#"{id: 18446744073709551615, paid: true, city: "Z"ü", share: null}"#;
        assert_eq!(rows, [first, r#"{id: 1, paid: null, city: "{"a":1}", share: 0.5}"#]);
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
