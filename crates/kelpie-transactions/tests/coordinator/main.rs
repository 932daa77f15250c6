//! The coordinator as producers, operators and its host see it.

#![cfg(test)]

mod crashes;
mod epochs;
mod host;
mod operator;
mod records;
mod time;
mod transitions;
