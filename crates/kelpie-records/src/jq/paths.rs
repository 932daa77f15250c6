//! Which parts of a record a filter can see. Whatever is not understood here is taken to see all of its input.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern};
use jaq_core::path::Part;

use crate::decoder::RECORD_FIELDS;
use crate::wanted::Wanted;

pub(super) type Term<'a> = jaq_core::load::parse::Term<&'a str>;

/// The names that lead from the record to one of its parts.
type Path = Vec<String>;

pub(super) fn parse(text: &str) -> Option<Term<'_>> {
    jaq_core::load::parse(text, |parser| parser.term())
}

pub(super) fn wanted(term: &Term<'_>) -> Wanted {
    let mut analysis = Analysis(Wanted::NO_MEMBERS);
    analysis.consume(term, &[]);
    analysis.0
}

/// A field that a filter takes from the record itself, and that no record has. It would be null, and match nothing.
pub(super) fn unknown_field(wanted: &Wanted) -> Option<String> {
    let Wanted::Members(members) = wanted else { return None };
    let mut names = members.iter().map(|(name, _)| String::from_utf8_lossy(&name[1..name.len() - 1]).into_owned());
    names.find(|name| !RECORD_FIELDS.contains(&&**name))
}

/// The text of a string without interpolation.
pub(super) fn constant(term: &Term<'_>) -> Option<String> {
    let Term::Str(None, parts) = term else { return None };
    parts.iter().try_fold(String::new(), |text, part| match part {
        StrPart::Str(plain) => Some(text + plain),
        StrPart::Char(escaped) => Some(text + escaped.encode_utf8(&mut [0; 4])),
        StrPart::Term(_) => None,
    })
}

/// The names in a term such as `.value.id`.
pub(super) fn plain(term: &Term<'_>) -> Option<Path> {
    let Term::Path(base, path) = term else { return None };
    let name = |(part, _): &(Part<Term<'_>>, _)| if let Part::Index(name) = part { constant(name) } else { None };
    matches!(**base, Term::Id).then(|| path.0.iter().map(name).collect())?
}

/// The paths in a list such as `.key, .value.id`. One alone is no list, since it may well lead to a whole row.
pub(super) fn list(term: &Term<'_>) -> Option<Vec<Path>> {
    let Term::BinOp(left, BinaryOp::Comma, right) = term else { return None };
    let [left, right] = [left, right].map(|side| list(side).or_else(|| Some(vec![plain(side)?])));
    Some([left?, right?].concat())
}

/// The names in the object that a filter ends by making, if they are the same for each input.
pub(super) fn constant_keys(term: &Term<'_>) -> Option<Vec<String>> {
    match term {
        Term::Obj(members) => members.iter().map(|(name, _)| constant(name)).collect(),
        Term::BinOp(_, BinaryOp::Pipe(_), last) => constant_keys(last),
        _ => None,
    }
}

struct Analysis(Wanted);

impl Analysis {
    /// Takes a term whose input is at a path, and whose results are looked at whole.
    fn consume(&mut self, term: &Term<'_>, input: &[String]) {
        if let Some(path) = self.follow(term, input) {
            *self.0.reach(&path) = Wanted::All;
        }
    }

    /// Gives the path that a term's results are at, if they are a part of the record as it is. The caller says how much
    /// of that part is wanted. Otherwise, all that the results depend on has been noted.
    fn follow(&mut self, term: &Term<'_>, input: &[String]) -> Option<Path> {
        let operands: Vec<&Term<'_>> = match term {
            Term::Id => return Some(input.to_vec()),
            Term::Path(base, path) => return self.follow_path(base, &path.0, input),
            Term::BinOp(left, BinaryOp::Pipe(None), right) => {
                let between = self.follow(left, input)?;
                // The way there may fail, whether or not the right side looks at its input.
                self.0.reach(&between);
                return self.follow(right, &between);
            }
            Term::Call("select", condition) if condition.len() == 1 => {
                self.consume(&condition[0], input);
                return Some(input.to_vec());
            }
            Term::Obj(members) => {
                members.iter().for_each(|(name, value)| self.consume_member(name, value.as_ref(), input));
                return None;
            }
            Term::Num(_) | Term::Var(_) | Term::Arr(None) => vec![],
            Term::Call("null" | "true" | "false" | "empty", arguments) if arguments.is_empty() => vec![],
            Term::Str(None, parts) => {
                parts.iter().filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None }).collect()
            }
            Term::Arr(Some(inner)) | Term::Neg(inner) | Term::TryCatch(inner, None) => vec![inner],
            Term::BinOp(
                left,
                BinaryOp::Pipe(Some(Pattern::Var(_)))
                | BinaryOp::Comma
                | BinaryOp::Alt
                | BinaryOp::Or
                | BinaryOp::And
                | BinaryOp::Math(_)
                | BinaryOp::Cmp(_),
                right,
            ) => vec![left, right],
            Term::IfThenElse(branches, Some(otherwise)) => {
                branches.iter().flat_map(|(condition, then)| [condition, then]).chain([&**otherwise]).collect()
            }
            _ => vec![&Term::Id],
        };
        operands.into_iter().for_each(|operand| self.consume(operand, input));
        None
    }

    fn follow_path<Opt>(&mut self, base: &Term<'_>, parts: &[(Part<Term<'_>>, Opt)], input: &[String]) -> Option<Path> {
        let mut reached = self.follow(base, input);
        for (part, _) in parts {
            let operands = match part {
                Part::Index(index) if let Some(name) = constant(index) => {
                    reached.iter_mut().for_each(|path| path.push(name.clone()));
                    continue;
                }
                Part::Index(index) => [Some(index), None],
                Part::Range(start, end) => [start.as_ref(), end.as_ref()],
            };
            operands.into_iter().flatten().for_each(|operand| self.consume(operand, input));
            reached.take().inspect(|path| self.consume(&Term::Id, path));
        }
        reached
    }

    fn consume_member(&mut self, name: &Term<'_>, value: Option<&Term<'_>>, input: &[String]) {
        match (value, constant(name)) {
            (Some(value), _) => [name, value].into_iter().for_each(|term| self.consume(term, input)),
            (None, Some(name)) => self.consume(&Term::Id, &[input, &[name]].concat()),
            (None, None) => self.consume(&Term::Id, input),
        }
    }
}
