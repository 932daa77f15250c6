//! Answers about named things, each of which may have failed, as a table or as JSON.

use kelpie_client::ByName;
use kelpie_wire::Str;
use serde_json::{Map, Value, json};

use crate::table::{Column, Table};
use crate::terminal::{self, Tone};

pub(super) const TOPICS: Rows = Rows { heading: "TOPIC", field: "topic" };
pub(super) const GROUPS: Rows = Rows { heading: "GROUP", field: "group" };
pub(super) const USERS: Rows = Rows { heading: "USER", field: "user" };

/// What the names are called.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rows {
    heading: &'static str,
    field: &'static str,
}

impl Rows {
    /// Shows which were `done`, as in "created".
    pub(super) fn outcomes(self, outcomes: &ByName<()>, done: &str, as_json: bool) -> anyhow::Result<()> {
        if as_json {
            return self.print_json(outcomes, |_, ()| json!({ done: true }));
        }
        self.print_table(outcomes, &[Column::Left("RESULT")], |table, name, ()| {
            table.push([name.to_string(), done.to_owned()], "");
        })
    }

    /// `columns` are those after the name.
    pub(super) fn print_table<T>(
        self,
        answers: &ByName<T>,
        columns: &[Column],
        push: impl Fn(&mut Table, &Str, &T),
    ) -> anyhow::Result<()> {
        let mut table = Table::new([&[Column::Left(self.heading)], columns].concat());
        for (name, answer) in answers {
            match answer {
                Ok(answer) => push(&mut table, name, answer),
                Err(error) => table.push_in(Tone::Failure, [name.to_string()], &format!("failed: {error}")),
            }
        }
        table.print()
    }

    /// Prints an array with each name, followed by its fields or by its error.
    pub(super) fn print_json<T>(self, answers: &ByName<T>, fields: impl Fn(&Str, &T) -> Value) -> anyhow::Result<()> {
        let objects = answers.iter().map(|(name, answer)| {
            let mut object = Map::from_iter([(self.field.to_owned(), (**name).into())]);
            let failure = |error: &kelpie_client::Error| json!({ "error": terminal::escape(&error.to_string()) });
            if let Value::Object(fields) = answer.as_ref().map_or_else(failure, |answer| fields(name, answer)) {
                object.extend(fields);
            }
            object
        });
        terminal::print_json(&objects.collect())
    }
}
