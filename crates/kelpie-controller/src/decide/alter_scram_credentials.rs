//! AlterUserScramCredentials v0 (KIP-554). As in Kafka, a request makes at most one change to each user.

use kelpie_client::mutual::Hash;
use kelpie_metadata::records::{Record, RemoveUserScramCredentialRecord};
use kelpie_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse, Deletion, UserResult,
};
use kelpie_wire::{ErrorCode, Str};

use super::{Context, Decision, Operation, Refusal, distinct};

impl Operation for AlterUserScramCredentialsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let upsertions = self.upsertions.iter().map(|asked| {
            let credential = kelpie_security::credential(asked).map_err(|(code, reason)| Refusal::new(code, reason));
            (&asked.name, credential.map(Record::from))
        });
        let plans: Vec<_> = self.deletions.iter().map(|it| (&it.name, delete(context, it))).chain(upsertions).collect();
        let (mut records, mut results) = (Vec::new(), Vec::new());
        for ((user, plan), is_repeated) in distinct(&plans, |(user, _)| user) {
            let twice = "A user credential cannot be altered twice in the same request";
            let plan = if is_repeated { Err(Refusal::new(ErrorCode::DUPLICATE_RESOURCE, twice)) } else { plan.clone() };
            results.push(result(user, plan.as_ref().err()));
            records.extend(plan);
        }
        Decision::for_client(records, AlterUserScramCredentialsResponse { throttle_time_ms: 0, results }, false)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let users: Vec<_> =
            self.deletions.iter().map(|it| &it.name).chain(self.upsertions.iter().map(|it| &it.name)).collect();
        let results = distinct(&users, |user| user).into_iter().map(|(user, _)| result(user, Some(refusal))).collect();
        AlterUserScramCredentialsResponse { throttle_time_ms: 0, results }
    }
}

fn delete(context: &Context<'_>, &Deletion { ref name, mechanism }: &Deletion) -> Result<Record, Refusal> {
    if name.is_empty() {
        Err(Refusal::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, "Username must not be empty"))
    } else if Hash::numbered(mechanism).is_none() {
        Err(Refusal::new(ErrorCode::UNSUPPORTED_SASL_MECHANISM, "Unknown SCRAM mechanism"))
    } else if context.image.credential(mechanism, name).is_none() {
        Err(Refusal::new(ErrorCode::RESOURCE_NOT_FOUND, "Attempt to delete a user credential that does not exist"))
    } else {
        Ok(RemoveUserScramCredentialRecord { name: name.clone(), mechanism }.into())
    }
}

fn result(user: &Str, refusal: Option<&Refusal>) -> UserResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    UserResult { user: user.clone(), error_code, error_message }
}
