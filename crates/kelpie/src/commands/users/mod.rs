//! `kelpie users`: list the SCRAM users, and set and delete their passwords.

mod password;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::ensure;
use clap::value_parser;
use kelpie_client::mutual::Hash;
use kelpie_client::{ByName, ScramCredential};
use kelpie_ops::users;
use kelpie_wire::Str;
use serde_json::{Value, json};

use super::deleting::Deletion;
use super::naming::name;
use super::rows::USERS;
use crate::cluster::{self, Cluster};
use crate::exit::{UsageError, ensure_all};
use crate::table::Column::{Left, Right};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie users                                           every user with a SCRAM password
  kelpie users set billing                               create a user, or change its password; asks for it
  kelpie users set billing --password-file billing.txt   the same in a script, which may also use stdin
  kelpie users delete billing                            asks first; a script adds --yes";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Users {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the users, as `kelpie users` alone does
    List {
        /// Only these
        #[arg(value_name = "USER", value_parser = name)]
        users: Vec<Str>,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Create a user, or change its password
    #[command(after_help = EXAMPLES)]
    Set(NewPassword),
    /// Delete users' passwords
    #[command(after_help = EXAMPLES)]
    Delete {
        /// The users' names
        #[arg(value_name = "USER", required = true, value_parser = name)]
        users: Vec<Str>,
        /// Only the password for this mechanism
        #[arg(long, value_parser = mechanism)]
        mechanism: Option<Hash>,
        #[command(flatten)]
        deletion: Deletion,
        #[command(flatten)]
        cluster: Cluster,
    },
}

#[derive(Debug, clap::Args)]
struct NewPassword {
    /// The user's name, without User:
    #[arg(value_parser = name)]
    user: Str,
    /// Read the password from this file [default: ask for it, or read stdin]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// SCRAM-SHA-256 or SCRAM-SHA-512; may be repeated [default: those that the user has, or else SCRAM-SHA-512]
    #[arg(long = "mechanism", value_name = "MECHANISM", value_parser = mechanism)]
    mechanisms: Vec<Hash>,
    /// How often the password is hashed [default: as before, or else 4096]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(4096..=16384))]
    iterations: Option<u32>,
    // These two catch a password, which the parser would repeat in its error.
    #[arg(hide = true)]
    stray: Vec<OsString>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    password: Option<OsString>,
    #[command(flatten)]
    cluster: Cluster,
}

impl Users {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { action, json, cluster } = self;
        match action.unwrap_or_else(|| Action::List { users: vec![], cluster: Cluster::default() }) {
            Action::List { users, cluster: later } => {
                let names = BTreeSet::from_iter(users);
                show(&cluster.followed_by(later)?.ask(async |client| users::describe(client, &names).await)?, json)
            }
            Action::Set(new) => show(&new.set(&cluster.followed_by(new.cluster.clone())?)?, json),
            Action::Delete { users, mechanism, deletion, cluster: later } => {
                let names = BTreeSet::from_iter(users);
                let contents = format!("the {} password", mechanism.map_or("SCRAM", Hash::mechanism));
                deletion.ensure_can_ask()?;
                let outcomes = cluster.followed_by(later)?.ask(async |client| {
                    deletion.confirm(client, &names, "user", &contents).await?;
                    let mut outcomes = ByName::new();
                    for name in &names {
                        outcomes.insert(name.clone(), users::delete(client, name, mechanism).await);
                    }
                    anyhow::Ok(outcomes)
                })?;
                if outcomes.values().any(Result::is_ok) {
                    terminal::note(match mechanism {
                        Some(_) => "A password for the other mechanism still works.",
                        None => "Their ACLs and quotas stay, and so do connections that have logged in.",
                    });
                }
                USERS.outcomes(&outcomes, "deleted", json).and_then(|()| ensure_all(&outcomes))
            }
        }
    }
}

impl NewPassword {
    fn set(&self, cluster: &Cluster) -> anyhow::Result<ByName<Vec<ScramCredential>>> {
        let refusal = "this takes one user, and no password among its arguments; use stdin or --password-file";
        ensure!(self.stray.is_empty() && self.password.is_none(), UsageError(refusal.into()));
        let refusal = "a user's name is what it logs in with, so leave out User:";
        ensure!(!self.user.starts_with("User:"), UsageError(refusal.into()));
        let (user, iterations) = (&self.user, self.iterations.and_then(NonZeroU32::new));
        cluster.ask(async |client| {
            client.settings().ensure_writable()?;
            terminal::note(&format!("Setting the password of {user} in {}.", cluster::name(client).await?));
            let password = password::read(self.password_file.as_deref())?;
            let change = users::set(client, user, &self.mechanisms, iterations, &password).await?;
            for kept in change.kept {
                terminal::note(&format!("Warning: the old password still works with {}.", kept.mechanism.mechanism()));
            }
            anyhow::Ok(ByName::from([(user.clone(), Ok(change.set))]))
        })
    }
}

fn show(users: &ByName<Vec<ScramCredential>>, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        let one =
            |it: &ScramCredential| json!({"mechanism": it.mechanism.mechanism(), "iterations": it.iterations.get()});
        USERS.print_json(users, |_, all| json!({"credentials": Value::from_iter(all.iter().map(one))}))?;
    } else {
        USERS.print_table(users, &[Left("MECHANISM"), Right("ITERATIONS")], |table, name, credentials| {
            for ScramCredential { mechanism, iterations } in credentials {
                table.push([name.to_string(), mechanism.mechanism().to_owned(), iterations.to_string()], "");
            }
        })?;
    }
    ensure_all(users)
}

fn mechanism(text: &str) -> Result<Hash, &'static str> {
    Hash::named(&text.trim().to_uppercase()).ok_or("the mechanisms are SCRAM-SHA-256 and SCRAM-SHA-512")
}
