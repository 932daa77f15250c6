//! jq filters over a record as `--json` shows it.

mod comparison;
mod confined;
mod paths;
mod slips;
mod value;

use std::fmt;

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, ValT, Vars};
use jaq_json::Val;

use self::comparison::Test;
use self::value::Spelling;
pub(crate) use self::value::are_equal;
use crate::confinement::Evaluation;
use crate::decoder::{Decoder, Entry, RECORD_FIELDS, Session};
use crate::frame::Part;
use crate::json;
use crate::trouble::Trouble;
use crate::wanted::Wanted;

/// jq quotes the value that it failed on, which may be a whole record.
const MAX_MESSAGE_CHARS: usize = 200;

/// A compiled filter.
pub struct Jq {
    text: String,
    filter: jaq_core::Filter<JustLut<Val>>,
    /// What it looks at.
    wanted: Wanted,
    /// What it comes to, if it only compares fields with constants.
    test: Option<Test>,
    /// Whether it names a member of the value, which bytes without a format cannot have.
    expects_members: bool,
}

/// Why some text is not a jq filter.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidJq(String);

impl Jq {
    /// Compiles a filter.
    pub fn parse(text: &str) -> Result<Self, InvalidJq> {
        confined::check_nesting(text)?;
        let _evaluation = Evaluation::begin();
        let filter = compile(text)?;
        let term = paths::parse(text);
        let wanted = term.as_ref().map_or(Wanted::All, paths::wanted);
        if let Some(name) = paths::unknown_field(&wanted) {
            let fields = RECORD_FIELDS.join(", .");
            return Err(InvalidJq(format!("a record has .{fields}, and no .{name}; did you mean .value.{name}?")));
        }
        let expects_members = matches!(
            wanted.member(br#""value""#),
            Some(value @ Wanted::Members(members)) if !members.is_empty() && value.member(br#""base64""#).is_none()
        );
        Ok(Self { text: text.to_owned(), filter, wanted, test: term.as_ref().and_then(Test::of), expects_members })
    }

    /// Compiles a filter that is to be true or false of the records that this decoder reads.
    pub(crate) fn parse_condition(text: &str, decoder: &Decoder) -> Result<Self, InvalidJq> {
        confined::check_nesting(text)?;
        let slip = paths::parse(text).and_then(|term| slips::find(&term, decoder.keys_may_be_numbers()));
        slip.map_or_else(|| Self::parse(text), |slip| Err(InvalidJq(slip)))
    }

    /// The same filter as one that gives rows, with the names of their columns if those are the same for each.
    ///
    /// A list of paths, such as `.key, .value.id`, becomes one row with a column for each.
    pub fn into_rows(self) -> (Self, Option<Vec<String>>) {
        let Some(term) = paths::parse(&self.text) else { return (self, None) };
        let Some(list) = paths::list(&term) else {
            let columns = paths::constant_keys(&term);
            return (self, columns);
        };
        let quote = |text: &str| String::from_utf8_lossy(&json::quote(text)).into_owned();
        let index = |path: &[String]| path.iter().map(|name| format!("[{}]", quote(name))).collect::<String>();
        let members: Vec<_> = list.iter().map(|path| format!("{}: .{}", quote(&path.join(".")), index(path))).collect();
        Self::parse(&format!("{{{}}}", members.join(", "))).map_or((self, None), Self::into_rows)
    }

    /// Appends each result as a line of JSON.
    pub fn write_results(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        self.write_lines(session, entry, Spelling::AsGiven, out)
    }

    /// As [`Self::write_results`], but results that are equal have the same text.
    pub fn write_canonical(
        &self,
        session: &mut Session<'_>,
        entry: Entry<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Trouble> {
        self.write_lines(session, entry, Spelling::Canonical, out)
    }

    fn write_lines(
        &self,
        session: &mut Session<'_>,
        entry: Entry<'_>,
        spelling: Spelling,
        out: &mut Vec<u8>,
    ) -> Result<(), Trouble> {
        let start = out.len();
        for result in self.run(session, entry)? {
            value::write(out, &result.map_err(Trouble::Unshown)?, spelling);
            out.push(b'\n');
            if out.len() - start > json::MAX_BYTES {
                return Err(Trouble::Undecodable(format!("jq gives more than {} MiB for it", json::MAX_BYTES >> 20)));
            }
        }
        Ok(())
    }

    /// Whether `select` would give the record.
    pub(crate) fn holds(&self, session: &mut Session<'_>, entry: Entry<'_>) -> Result<bool, Trouble> {
        if let Some(holds) = self.test.as_ref().and_then(|test| test.run(session, entry.record)) {
            return Ok(holds);
        }
        let is_opaque = self.expects_members && session.decoder.is_opaque(entry.record, Part::Value);
        match self
            .run(session, entry)?
            .find(|result| result.as_ref().map_or(true, Val::as_bool))
            .transpose()
            .map_err(Trouble::Failed)?
        {
            None if is_opaque => {
                Err(Trouble::Failed("its value is not UTF-8; --value-format can say what it is".into()))
            }
            found => Ok(found.is_some()),
        }
    }

    fn run(
        &self,
        session: &mut Session<'_>,
        entry: Entry<'_>,
    ) -> Result<impl Iterator<Item = Result<Val, String>>, Trouble> {
        let mut record = Vec::with_capacity(256);
        session.write_wanted(entry, &self.wanted, &mut record)?;
        let context = Ctx::<JustLut<Val>>::new(&self.filter.lut, Vars::new([]));
        let input = value::parse(&record);
        // It begins only now, since decoding may have waited for the registry.
        let evaluation = Evaluation::begin();
        Ok(self.filter.id.run((context, input)).map(move |result| {
            // Results are computed as they are taken, so it has to last as long as they do.
            let _evaluation = &evaluation;
            let message = result.map_err(|stop| stop.get_err().map_or("it halted".into(), |error| error.to_string()));
            message.map_err(|message| message.chars().take(MAX_MESSAGE_CHARS).collect())
        }))
    }

    /// The same filter without its shortcuts.
    #[cfg(test)]
    pub(crate) fn plain(self) -> Self {
        Self { wanted: Wanted::All, test: None, ..self }
    }
}

impl fmt::Debug for Jq {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Jq").field(&self.text).finish()
    }
}

fn compile(text: &str) -> Result<jaq_core::Filter<JustLut<Val>>, InvalidJq> {
    let own = load::parse(include_str!("defs.jq"), |parser| parser.defs()).expect("our definitions are valid");
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(own);
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let functions = functions.filter(|(name, ..)| !confined::forbids(name));
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: text, path: () });
    // The loader refuses modules, but leaves an import of data to its caller.
    let modules = modules.and_then(|modules| load::import(&modules, |_| Err(String::new())).map(|()| modules));
    let modules = modules.map_err(|errors| InvalidJq(errors.first().map(|it| explain(&it.1)).unwrap_or_default()))?;
    Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let undefined = errors.iter().flat_map(|(_, undefined)| undefined).next();
        InvalidJq(undefined.map(|(name, kind)| explain_undefined(name, kind.as_str())).unwrap_or_default())
    })
}

fn explain_undefined(name: &str, kind: &str) -> String {
    match confined::forbids(name) {
        true => format!("{name} is not available here, where a filter sees only its record"),
        false => format!("the {kind} {name} is not defined; a field is written .value.NAME, and a string \"TEXT\""),
    }
}

fn explain(error: &load::Error<&str>) -> String {
    let expected = match error {
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Io(_) => None,
    };
    match expected {
        Some((expected, "")) => format!("jq expects {expected} at the end"),
        Some((_, found)) if found.starts_with(['\'', '‘', '’', '“', '”']) => {
            format!("jq takes a string in straight double quotes, and not {found}")
        }
        Some((expected, found)) => format!("jq expects {expected} at {found}"),
        None => "a filter cannot import modules".into(),
    }
}
