//! Users' SCRAM credentials (KIP-554).

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use futures_util::future::BoxFuture;
use kelpie_secret::Secret;
use kelpie_wire::Str;
use kelpie_wire::messages::alter_user_scram_credentials::{AlterUserScramCredentialsRequest, Deletion, Upsertion};
use kelpie_wire::messages::describe_user_scram_credentials::{CredentialInfo, DescribeUserScramCredentialsRequest};

use crate::sasl::scram::{Hash, nonce};
use crate::{Broker, ByName, Client, Error};

/// What the cluster tells of a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ScramCredential {
    /// The mechanism that it is for.
    pub mechanism: Hash,
    /// How often it was hashed.
    pub iterations: NonZeroU32,
}

impl Client {
    /// Lists every user with a password, as this broker or else any has them.
    pub fn scram_users<'a>(
        &'a self,
        broker: Option<&'a Broker>,
    ) -> BoxFuture<'a, Result<ByName<Vec<ScramCredential>>, Error>> {
        Box::pin(async move {
            // Null also means all, but Kafka 4.4 then sends no answer in place of a refusal.
            let request = DescribeUserScramCredentialsRequest { users: Some(vec![]) };
            let response = self.ask_at(broker, &request, 0..).await?;
            Error::of_cluster(response.error_code, response.error_message)?;
            let mut users = BTreeMap::new();
            for mut user in response.results {
                user.credential_infos.sort_by_key(|it| it.mechanism);
                let described = Error::of_cluster(user.error_code, user.error_message);
                users
                    .insert(user.user, described.and_then(|()| user.credential_infos.iter().map(credential).collect()));
            }
            Ok(users)
        })
    }

    /// Sets a user's password for one mechanism. Only its salted hash is sent.
    pub fn set_scram_credential<'a>(
        &'a self,
        user: &'a Str,
        ScramCredential { mechanism, iterations }: ScramCredential,
        password: &'a Secret,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let salt = nonce().into_bytes();
        let upsertion = Upsertion {
            name: user.clone(),
            mechanism: mechanism as i8,
            iterations: iterations.get().try_into().unwrap_or(i32::MAX),
            salted_password: mechanism.salted(password, &salt, iterations).into(),
            salt: salt.into(),
        };
        Box::pin(self.alter_scram(AlterUserScramCredentialsRequest { deletions: vec![], upsertions: vec![upsertion] }))
    }

    /// Deletes a user's password for one mechanism.
    pub fn delete_scram_credential<'a>(&'a self, user: &'a Str, mechanism: Hash) -> BoxFuture<'a, Result<(), Error>> {
        let deletions = vec![Deletion { name: user.clone(), mechanism: mechanism as i8 }];
        Box::pin(self.alter_scram(AlterUserScramCredentialsRequest { deletions, upsertions: vec![] }))
    }

    /// Kafka refuses a request that names a user twice, so each has one change.
    async fn alter_scram(&self, request: AlterUserScramCredentialsRequest) -> Result<(), Error> {
        let alter = |_| async {
            let result = self.connect_to_controller().await?.call(&request, ..).await?.results.pop();
            result.map_or(Err(Error::Unanswered), |it| Error::of_cluster(it.error_code, it.error_message))
        };
        self.retry_one(alter).await
    }
}

fn credential(info: &CredentialInfo) -> Result<ScramCredential, Error> {
    let iterations = info.iterations.try_into().ok().and_then(NonZeroU32::new);
    let (mechanism, iterations) = Hash::numbered(info.mechanism).zip(iterations).ok_or(Error::Unanswered)?;
    Ok(ScramCredential { mechanism, iterations })
}
