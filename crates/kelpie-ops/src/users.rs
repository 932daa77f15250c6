//! Users and their SCRAM passwords.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use futures_util::future::BoxFuture;
use kelpie_client::mutual::Hash;
use kelpie_client::{ByName, Client, Error, ScramCredential};
use kelpie_secret::Secret;
use kelpie_wire::{ErrorCode, Str};

use crate::spreading;

/// Kafka's default, and the least that it takes.
const DEFAULT_ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).expect("it is not zero");

/// Gives these users' credentials, or every user's if none is named.
pub async fn describe(client: &Client, names: &BTreeSet<Str>) -> Result<ByName<Vec<ScramCredential>>, Error> {
    let mut users = client.scram_users(None).await?;
    if names.is_empty() {
        return Ok(users);
    }
    Ok(names
        .iter()
        .map(|name| (name.clone(), users.remove(name).unwrap_or_else(|| Err(lacks(name, "SCRAM")))))
        .collect())
}

/// What setting a password did.
#[derive(Debug)]
pub struct PasswordChange {
    /// The credentials that have the new password.
    pub set: Vec<ScramCredential>,
    /// Those that still have an old one.
    pub kept: Vec<ScramCredential>,
}

/// Sets a password. Unless mechanisms are named, it replaces each that the user has, so that no old one still works.
pub fn set<'a>(
    client: &'a Client,
    user: &'a Str,
    mechanisms: &'a [Hash],
    iterations: Option<NonZeroU32>,
    password: &'a Secret,
) -> BoxFuture<'a, Result<PasswordChange, Error>> {
    Box::pin(async move {
        let old = client.scram_users(None).await?.remove(user).transpose()?.unwrap_or_default();
        let change = choose(old, mechanisms, iterations);
        for &credential in &change.set {
            client.set_scram_credential(user, credential, password).await?;
        }
        await_credentials(client, user, |now| change.set.iter().all(|it| now.contains(it))).await;
        Ok(change)
    })
}

fn choose(old: Vec<ScramCredential>, named: &[Hash], iterations: Option<NonZeroU32>) -> PasswordChange {
    let old_iterations = |mechanism| old.iter().find(|it| it.mechanism == mechanism).map(|it| it.iterations);
    let is_chosen = |mechanism: &Hash| match named {
        [] if old.is_empty() => *mechanism == Hash::Sha512,
        [] => old_iterations(*mechanism).is_some(),
        named => named.contains(mechanism),
    };
    let credential = |mechanism| ScramCredential {
        mechanism,
        iterations: iterations.or(old_iterations(mechanism)).unwrap_or(DEFAULT_ITERATIONS),
    };
    PasswordChange {
        set: Hash::ALL.into_iter().filter(is_chosen).map(credential).collect(),
        kept: old.iter().copied().filter(|it| !is_chosen(&it.mechanism)).collect(),
    }
}

/// Deletes a user's password for one mechanism, or else for all.
pub fn delete<'a>(client: &'a Client, user: &'a Str, mechanism: Option<Hash>) -> BoxFuture<'a, Result<(), Error>> {
    Box::pin(async move {
        let doomed = mechanism.map_or(Hash::ALL.to_vec(), |it| vec![it]);
        let mut has_deleted = false;
        // The controller is asked about each, since a broker's list may be behind.
        for &mechanism in &doomed {
            match client.delete_scram_credential(user, mechanism).await {
                Err(error) if error.code() == Some(ErrorCode::RESOURCE_NOT_FOUND) => {}
                outcome => has_deleted = outcome.map(|()| true)?,
            }
        }
        await_credentials(client, user, |now| now.iter().all(|it| !doomed.contains(&it.mechanism))).await;
        if has_deleted { Ok(()) } else { Err(lacks(user, mechanism.map_or("SCRAM", Hash::mechanism))) }
    })
}

async fn await_credentials(client: &Client, user: &Str, are_right: impl Fn(&[ScramCredential]) -> bool) {
    let are_right = &are_right;
    let shows_it = |broker| async move {
        Ok(are_right(&client.scram_users(Some(&broker)).await?.remove(user).transpose()?.unwrap_or_default()))
    };
    spreading::everywhere(client, shows_it).await;
}

fn lacks(user: &Str, mechanism: &str) -> Error {
    Error::Rejected { code: ErrorCode::RESOURCE_NOT_FOUND, reason: format!("user {user} has no {mechanism} password") }
}

#[cfg(test)]
mod tests {
    use kelpie_client::mutual::Hash::{Sha256, Sha512};

    use super::*;

    #[test]
    fn a_new_password_replaces_every_old_one_and_is_no_weaker() {
        let of = |mechanism, count| ScramCredential { mechanism, iterations: NonZeroU32::new(count).unwrap() };
        let both = vec![of(Sha256, 8192), of(Sha512, 4096)];
        for (old, named, set, kept) in [
            (vec![], vec![], vec![of(Sha512, 4096)], vec![]),
            (vec![of(Sha256, 8192)], vec![], vec![of(Sha256, 8192)], vec![]),
            (both.clone(), vec![], both.clone(), vec![]),
            (both, vec![Sha512, Sha512], vec![of(Sha512, 4096)], vec![of(Sha256, 8192)]),
        ] {
            let change = choose(old, &named, None);
            assert_eq!((change.set, change.kept), (set, kept));
        }
    }
}
