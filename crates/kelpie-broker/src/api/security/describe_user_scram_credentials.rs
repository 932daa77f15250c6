//! DescribeUserScramCredentials, v0 (KIP-554). It gives neither salts nor keys.

use std::collections::BTreeMap;

use kelpie_client::mutual::Hash;
use kelpie_metadata::Image;
use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_replicas::ReplicaManager;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_user_scram_credentials::{
    CredentialInfo, DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse, UserResult,
};
use kelpie_wire::{ErrorCode, Str};

use crate::api::{Handle, RequestContext};

impl Handle for DescribeUserScramCredentialsRequest {
    type Part = ReplicaManager;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        _: &RequestHeader,
    ) -> DescribeUserScramCredentialsResponse {
        let asked = self.users.unwrap_or_default();
        let catalog = match context.require(Describe, Resource::Cluster) {
            Ok(replicas) => replicas.catalog(),
            Err(error_code) => {
                let results = vec![UserResult { error_code, ..UserResult::default() }; asked.len()];
                return DescribeUserScramCredentialsResponse { error_code, results, ..Default::default() };
            }
        };
        let mut is_repeated = BTreeMap::new();
        for user in asked {
            is_repeated.entry(user.name).and_modify(|is_repeated| *is_repeated = true).or_insert(false);
        }
        if is_repeated.is_empty() {
            is_repeated.extend(catalog.image.credentials_from(0).map(|credential| (credential.name.clone(), false)));
        }
        let results = is_repeated.into_iter().map(|(user, is_repeated)| describe(&catalog.image, user, is_repeated));
        DescribeUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
    }
}

fn describe(image: &Image, user: Str, is_repeated: bool) -> UserResult {
    let credentials = Hash::ALL.into_iter().filter_map(|hash| image.credential(hash as i8, &user));
    let credential_infos: Vec<_> =
        credentials.map(|it| CredentialInfo { mechanism: it.mechanism, iterations: it.iterations }).collect();
    let (error_code, message) = match (is_repeated, credential_infos.is_empty()) {
        (true, _) => (ErrorCode::DUPLICATE_RESOURCE, "Cannot describe SCRAM credentials for the same user twice"),
        (_, true) => (ErrorCode::RESOURCE_NOT_FOUND, "Attempt to describe a user credential that does not exist"),
        _ => return UserResult { user, credential_infos, ..UserResult::default() },
    };
    UserResult { user, error_code, error_message: Some(message.into()), credential_infos: Vec::new() }
}
