//! The arguments that say what a search gives, and the way from its matches to that.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use kelpie_ops::search::Counts;
use kelpie_ops::{Render, Selection};
use kelpie_records::{Jq, RECORD_FIELDS, json};
use tokio::task::yield_now;
use tokio::time::timeout;

use super::csv::Csv;
use super::parquet::ParquetFile;
use super::render::{Json, Line};
use super::rows::{Columns, Spool};
use crate::clock::Clock;
use crate::exit::UsageError;
use crate::terminal::{Outlet, Palette, Tone, escape, escape_json};

const HEADING: &str = "Output";
/// How long an interrupted search waits for what is on its way. A pager may never take it.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
pub(super) struct OutputOptions {
    /// Print only how many records match
    #[arg(short, long, conflicts_with_all = ["count_by", "select", "csv", "parquet"], help_heading = HEADING)]
    count: bool,
    /// Count the matches for each value of this jq filter, most frequent first
    #[arg(long, value_name = "JQ", conflicts_with = "select", help_heading = HEADING)]
    count_by: Option<String>,
    /// Print a line of JSON for each match, with its key and value decoded
    #[arg(long, conflicts_with_all = ["csv", "parquet"], help_heading = HEADING)]
    json: bool,
    /// Print only what this jq filter gives, such as '{offset, id: .value.id}'
    #[arg(long, value_name = "JQ", help_heading = HEADING)]
    select: Option<String>,
    /// Print CSV, in which no cell is a formula
    #[arg(long, conflicts_with = "parquet", help_heading = HEADING)]
    csv: bool,
    /// Write a Parquet file
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    parquet: Option<PathBuf>,
}

#[derive(Debug)]
pub(super) struct Output {
    tally: Tally,
    form: Form,
    outlet: Outlet,
}

/// What is kept of the matches until the end, instead of being written.
#[derive(Debug)]
enum Tally {
    Nothing,
    Count(u64),
    By(Counts),
}

/// What becomes of lines.
#[derive(Debug)]
enum Form {
    AsTheyAre,
    JsonOnTerminal,
    /// Counts for people. They come largest first, so the first sets the width.
    Table {
        width: Option<usize>,
    },
    Csv(Csv),
    /// CSV whose columns are known only once all rows are.
    SpooledCsv(Spool),
    Parquet(Spool, ParquetFile),
}

impl OutputOptions {
    pub(super) fn open(
        &self,
        selection: &Selection,
        clock: Clock,
        outlet: Outlet,
        follows: bool,
    ) -> anyhow::Result<(Arc<dyn Render>, Output)> {
        let parse = |option, text| Jq::parse(text).map_err(|error| UsageError(format!("{option} is wrong: {error}")));
        let names = |names: &[&str]| Some(names.iter().map(ToString::to_string).collect());
        let has_rows = self.csv || self.parquet.is_some();
        let (render, tally, columns): (Arc<dyn Render>, _, _) = match (&self.count_by, &self.select) {
            _ if self.count => (Arc::new(()), Tally::Count(0), None),
            (Some(text), _) => (
                Arc::new(Json::Canonical(parse("--count-by", text)?)),
                Tally::By(Counts::default()),
                names(&["value", "count"]),
            ),
            (_, Some(text)) => {
                let jq = parse("--select", text)?;
                let (jq, columns) = if has_rows { jq.into_rows() } else { (jq, None) };
                (Arc::new(Json::Selected(jq)), Tally::Nothing, columns)
            }
            _ if self.json || has_rows => (Arc::new(Json::Whole), Tally::Nothing, names(&RECORD_FIELDS)),
            _ => {
                let line = Line { clock, palette: Palette::for_stdout(), filter: selection.filter.clone() };
                (Arc::new(line), Tally::Nothing, None)
            }
        };
        let form = match (&self.parquet, columns.map(Columns::named)) {
            (Some(path), columns) => {
                Form::Parquet(Spool::new(columns.unwrap_or_default())?, ParquetFile::create(path)?)
            }
            (None, Some(columns)) if self.csv => Form::Csv(Csv::new(columns)),
            (None, None) if self.csv && follows => {
                bail!(UsageError(
                    "--csv with --follow needs its columns named, as in --select '{id: .value.id}'".into()
                ))
            }
            (None, None) if self.csv => Form::SpooledCsv(Spool::new(Columns::default())?),
            _ if self.count_by.is_some() && !self.json => Form::Table { width: None },
            _ if (self.json || self.select.is_some()) && io::stdout().is_terminal() => Form::JsonOnTerminal,
            _ => Form::AsTheyAre,
        };
        Ok((render, Output { tally, form, outlet }))
    }
}

impl Output {
    /// Takes a match's rendering.
    pub(super) fn push(&mut self, rendering: &[u8]) -> anyhow::Result<()> {
        match (&mut self.tally, &self.form) {
            (Tally::Count(count), _) => *count += 1,
            (Tally::By(counts), _) => lines(rendering).try_for_each(|line| counts.add(line.as_bytes()))?,
            (Tally::Nothing, Form::AsTheyAre) => self.outlet.filling.extend_from_slice(rendering),
            (Tally::Nothing, _) => lines(rendering).try_for_each(|line| self.write(line))?,
        }
        Ok(())
    }

    pub(super) async fn send(&mut self) -> anyhow::Result<()> {
        self.outlet.send().await
    }

    /// Writes what is on its way, and if the search is whole, what waited for its end.
    pub(super) async fn close(&mut self, is_whole: bool, is_interrupted: bool) -> anyhow::Result<()> {
        if is_whole {
            self.write_tally().await?;
            self.write_rows().await?;
        }
        let patience = if is_interrupted { GRACE } else { Duration::MAX };
        timeout(patience, self.outlet.flush())
            .await
            .ok()
            .context("interrupted while the last matches were on their way")?
    }

    async fn write_tally(&mut self) -> anyhow::Result<()> {
        match std::mem::replace(&mut self.tally, Tally::Nothing) {
            Tally::Nothing => {}
            Tally::Count(count) => writeln!(self.outlet.filling, "{count}")?,
            Tally::By(counts) => {
                for entry in counts.finish()? {
                    let (value, count) = entry?;
                    self.write_count(&String::from_utf8_lossy(&value), count)?;
                    self.send_if_full().await?;
                }
            }
        }
        Ok(())
    }

    async fn write_rows(&mut self) -> anyhow::Result<()> {
        match std::mem::replace(&mut self.form, Form::AsTheyAre) {
            Form::Csv(mut csv) => csv.begin(&mut self.outlet.filling)?,
            Form::SpooledCsv(spool) => {
                let (columns, lines) = spool.finish()?;
                let mut csv = Csv::new(columns);
                for line in lines {
                    csv.write(&line?, &mut self.outlet.filling)?;
                    self.send_if_full().await?;
                }
            }
            Form::Parquet(spool, file) => file.write(spool).await?,
            Form::AsTheyAre | Form::JsonOnTerminal | Form::Table { .. } => {}
        }
        Ok(())
    }

    async fn send_if_full(&mut self) -> anyhow::Result<()> {
        if self.outlet.is_full() {
            self.outlet.send().await?;
            // The signals share this thread.
            yield_now().await;
        }
        Ok(())
    }

    fn write_count(&mut self, value: &str, count: u64) -> anyhow::Result<()> {
        let Form::Table { width } = &mut self.form else {
            return self.write(&format!(r#"{{"value":{value},"count":{count}}}"#));
        };
        let out = &mut self.outlet.filling;
        let width = *width.get_or_insert_with(|| {
            let width = count.to_string().len().max("COUNT".len());
            out.extend(
                (Palette::for_stdout().paint(Tone::Heading, &format!("{:>width$}  VALUE", "COUNT")) + "\n").bytes(),
            );
            width
        });
        // A string keeps its quotes where it could be taken for another value, as "1" or "null" could.
        let is_plain = |text: &std::borrow::Cow<'_, str>| {
            !text.trim().is_empty() && serde_json::from_str::<serde_json::Value>(text).is_err()
        };
        Ok(writeln!(
            out,
            "{count:>width$}  {}",
            escape(&json::unquote(value).filter(is_plain).unwrap_or(value.into()))
        )?)
    }

    fn write(&mut self, line: &str) -> anyhow::Result<()> {
        let out = &mut self.outlet.filling;
        match &mut self.form {
            Form::AsTheyAre | Form::Table { .. } => writeln!(out, "{line}")?,
            Form::JsonOnTerminal => writeln!(out, "{}", escape_json(line.as_bytes()))?,
            Form::Csv(csv) => csv.write(line, out)?,
            Form::SpooledCsv(spool) | Form::Parquet(spool, _) => spool.push(line)?,
        }
        Ok(())
    }
}

fn lines(rendering: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(rendering).expect("JSON is UTF-8").split_terminator('\n')
}
