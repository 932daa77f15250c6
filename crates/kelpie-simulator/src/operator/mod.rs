//! What an operator does, with the code of Kelpie's own commands, when and as the docs say.
//!
//! A command that gives records up tells the history exactly which, so that no other loss is excused.

mod deployment;
pub(crate) mod health;
pub(crate) mod last_resorts;
mod runbook;

pub(crate) use deployment::deploy;
pub(crate) use runbook::follow_runbook;
