//! PLAIN (RFC 4616), against the users in a JAAS entry.

use std::collections::HashMap;

use kelpie_client::mutual::{jaas, nonce};
use kelpie_secret::Secret;
use kelpie_settings::View;

use super::{Failure, Proven, check_names};
use crate::error::Flaw;

pub(super) struct Users {
    passwords: HashMap<String, Secret>,
    /// Checked for a user who does not exist, so that this takes as long.
    decoy: Secret,
}

impl Users {
    pub(super) fn new(view: &View<'_>) -> Result<Self, Flaw> {
        const NEED: &str = "users, as user_NAME=\"PASSWORD\" in listener.name.LISTENER.plain.sasl.jaas.config";
        let entry = jaas::parse(view.secret("sasl.jaas.config").ok_or(Flaw::Missing("PLAIN", NEED))?.expose())?;
        if entry.module != "PlainLoginModule" {
            return Err(Flaw::Invalid(
                "the login module of PLAIN",
                "PlainLoginModule, since Java classes cannot be run".into(),
            ));
        }
        let user =
            |(name, password): &(String, String)| Some((name.strip_prefix("user_")?.into(), (**password).into()));
        let passwords: HashMap<_, _> = entry.options.iter().filter_map(user).collect();
        if passwords.is_empty() {
            return Err(Flaw::Missing("PLAIN", NEED));
        }
        Ok(Self { passwords, decoy: nonce().as_str().into() })
    }

    pub(super) fn check(&self, token: &str) -> Result<Proven, Failure> {
        let [acting_as, user, password] = token.splitn(4, '\0').collect::<Vec<_>>()[..] else {
            return Err(Failure::malformed());
        };
        check_names(user, acting_as)?;
        let known = self.passwords.get(user);
        if known.unwrap_or(&self.decoy).is(password.as_bytes()) && known.is_some() && !password.is_empty() {
            Ok(Proven { user: user.to_owned(), reply: Vec::new(), lifetime: None })
        } else {
            Err(Failure::wrong_password(known.map(|_| user)))
        }
    }
}
