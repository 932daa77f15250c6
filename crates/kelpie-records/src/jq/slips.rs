//! Conditions that are valid jq, and that nobody means. Each would quietly match every record, or none.

use jaq_core::load::parse::BinaryOp;

use super::paths::{self, Term};

/// What is wrong with a term whose results are taken as true or false.
pub(super) fn find(term: &Term<'_>, keys_may_be_numbers: bool) -> Option<String> {
    let within = |term| find(term, keys_may_be_numbers);
    let is_key = |term| paths::plain(term).is_some_and(|path| path == ["key"]);
    match term {
        Term::BinOp(_, BinaryOp::Assign, _) => {
            Some("= assigns, so every record would pass; write == to compare".into())
        }
        Term::BinOp(left, BinaryOp::Cmp(_), right)
            if !keys_may_be_numbers
                && is_key(left)
                && let Term::Num(number) = **right =>
        {
            Some(format!("a key is a string; write \"{number}\", or (.key | tonumber), or add --key-format"))
        }
        Term::BinOp(left, BinaryOp::And | BinaryOp::Or, right) => within(left).or_else(|| within(right)),
        Term::BinOp(left, BinaryOp::Pipe(_), right) if matches!(**right, Term::Call("not", _)) => within(left),
        // On the right of a pipe, `.key` is no longer the record's.
        Term::BinOp(_, BinaryOp::Pipe(_), right) => find(right, true),
        Term::Call("select", condition) => condition.first().and_then(within),
        Term::Call("any" | "all", arguments) => find(arguments.last()?, true),
        _ => None,
    }
}
