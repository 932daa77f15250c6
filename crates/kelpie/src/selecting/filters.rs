//! The arguments that say how records are decoded, and which of them match.

use std::io;
use std::path::Path;

use kelpie_client::{SchemaRegistry, read_small_file};
use kelpie_ops::{Selection, schemas};
use kelpie_records::{Conditions, Decoder, Filter, Format, InvalidFormat};
use kelpie_settings::decode_text;

use crate::advice;
use crate::cluster::Connection;
use crate::exit::UsageError;

const HEADING: &str = "Filters";

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("patterns").args(["texts", "regexes"]).multiple(true))]
pub(crate) struct FilterOptions {
    /// Only records with this text in the decoded key, value or headers; may be repeated
    #[arg(long = "text", value_name = "TEXT", allow_hyphen_values = true, help_heading = HEADING)]
    texts: Vec<String>,
    /// Only records with a match of this regular expression there; may be repeated
    #[arg(long = "regex", value_name = "RE", allow_hyphen_values = true, help_heading = HEADING)]
    regexes: Vec<String>,
    /// Ignore case in --text and --regex
    #[arg(short, long, requires = "patterns", help_heading = HEADING)]
    ignore_case: bool,
    /// Only records with this decoded key, in whichever partition
    #[arg(long, allow_hyphen_values = true, help_heading = HEADING)]
    key: Option<String>,
    /// Only records with this header; may be repeated
    #[arg(long = "header", value_name = "NAME[=VALUE]", help_heading = HEADING)]
    headers: Vec<String>,
    /// Only records that pass this jq filter, such as '.value.cents > 100'; may be repeated
    #[arg(long = "where", value_name = "JQ", help_heading = HEADING)]
    wheres: Vec<String>,
    #[command(flatten)]
    formats: FormatOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct FormatOptions {
    /// How to decode keys: auto, registry, json, text, hex, int, FILE.avsc, or FILE.proto[#MESSAGE]
    #[arg(long, value_name = "FORMAT", value_parser = format, help_heading = "Formats")]
    key_format: Option<(String, Format)>,
    /// How to decode values [default: by schema.registry.url if they name a schema, or else as JSON or text]
    #[arg(long, value_name = "FORMAT", value_parser = format, help_heading = "Formats")]
    value_format: Option<(String, Format)>,
}

impl FilterOptions {
    /// Whether any record can fail them.
    pub(crate) fn is_given(&self) -> bool {
        self.conditions() != Conditions::default()
    }

    pub(crate) fn selection(&self, connection: &Connection) -> anyhow::Result<Selection> {
        let decoder = self.formats.decoder(connection.registry()?);
        let filter = Filter::new(&self.conditions(), &decoder).map_err(|error| UsageError(error.to_string()))?;
        Ok(Selection { decoder: decoder.into(), filter: filter.into() })
    }

    /// The options as they were written, in an order of their own.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let Self { texts, regexes, ignore_case, key, headers, wheres, formats } = self;
        let [key_format, value_format] =
            [&formats.key_format, &formats.value_format].map(|it| it.as_ref().map(|it| it.0.clone()));
        let options = [
            ("--text", &texts[..]),
            ("--regex", regexes),
            ("--key", key.as_slice()),
            ("--header", headers),
            ("--where", wheres),
            ("--key-format", key_format.as_slice()),
            ("--value-format", value_format.as_slice()),
        ];
        let written = options
            .into_iter()
            .flat_map(|(option, all)| all.iter().map(move |it| advice::line([option, it].into_iter())));
        written.chain(ignore_case.then(|| "-i".to_owned())).collect()
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            texts: self.texts.clone(),
            regexes: self.regexes.clone(),
            ignores_case: self.ignore_case,
            key: self.key.clone(),
            headers: self.headers.clone(),
            wheres: self.wheres.clone(),
        }
    }
}

impl FormatOptions {
    pub(crate) fn decoder(&self, registry: Option<SchemaRegistry>) -> Decoder {
        let [key, value] = [&self.key_format, &self.value_format].map(|it| it.clone().unwrap_or_default().1);
        Decoder::new(key, value, registry.map(schemas))
    }
}

fn format(text: &str) -> Result<(String, Format), InvalidFormat> {
    fn read(path: &Path) -> io::Result<String> {
        read_small_file(path).map(|bytes| decode_text(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
    }
    Format::parse(text, read).map(|format| (text.to_owned(), format))
}
