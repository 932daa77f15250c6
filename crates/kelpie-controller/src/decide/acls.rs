//! CreateAcls and DeleteAcls, v1-v3.

use std::collections::{BTreeSet, HashSet};

use kelpie_metadata::acl::{Acl, Filter};
use kelpie_metadata::records::RemoveAccessControlEntryRecord;
use kelpie_wire::messages::create_acls::{CreateAclsRequest, CreateAclsResponse, Creation, CreationResult};
use kelpie_wire::messages::delete_acls::{DeleteAclsRequest, DeleteAclsResponse, FilterResult, MatchingAcl};
use kelpie_wire::{ErrorCode, Uuid};

use super::{Context, Decision, Operation, Refusal};

/// Each filter is tried on every rule, and each match is in the reply.
const MAX_FILTERS: usize = 10_000;
const MAX_MATCHES: usize = 100_000;

impl Operation for CreateAclsRequest {
    /// Making a rule that exists changes nothing.
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        check_enabled(context)?;
        let mut known: HashSet<_> =
            context.image.acls().iter().map(|it| Acl { id: Uuid::ZERO, ..it.clone() }).collect();
        let (mut records, mut results) = (Vec::new(), Vec::new());
        for rule in self.creations.iter().cloned().map(rule) {
            let flaw = rule.validate().err().map(Refusal::invalid_request);
            if flaw.is_none() && known.insert(rule.clone()) {
                records.push(Acl { id: Uuid::random(&mut context.random), ..rule }.into());
            }
            results.push(creation_result(flaw.as_ref()));
        }
        Decision::for_client(records, CreateAclsResponse { throttle_time_ms: 0, results }, false)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        CreateAclsResponse { throttle_time_ms: 0, results: vec![creation_result(Some(refusal)); self.creations.len()] }
    }
}

impl Operation for DeleteAclsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        check_enabled(context)?;
        let (mut doomed, mut filter_results, mut matches) = (BTreeSet::new(), Vec::new(), 0);
        for asked in &self.filters {
            filter_results.push(match Filter::new(asked) {
                Err(flaw) => filter_failure(&Refusal::invalid_request(flaw)),
                Ok(filter) => {
                    let found: Vec<_> = context.image.acls().iter().filter(|rule| filter.matches(rule)).collect();
                    matches += found.len();
                    doomed.extend(found.iter().map(|rule| rule.id));
                    FilterResult { matching_acls: found.into_iter().map(matching).collect(), ..FilterResult::default() }
                }
            });
            if matches > MAX_MATCHES || filter_results.len() > MAX_FILTERS {
                return Err(Refusal::invalid_request(
                    "The request has too many filters, or they match too many rules.",
                ));
            }
        }
        let records = doomed.into_iter().map(|id| RemoveAccessControlEntryRecord { id }.into()).collect();
        Decision::for_client(records, DeleteAclsResponse { throttle_time_ms: 0, filter_results }, false)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        DeleteAclsResponse { throttle_time_ms: 0, filter_results: vec![filter_failure(refusal); self.filters.len()] }
    }
}

fn check_enabled(context: &Context<'_>) -> Result<(), Refusal> {
    match context.settings.security.has_authorizer {
        true => Ok(()),
        false => Err(Refusal::new(ErrorCode::SECURITY_DISABLED, "No Authorizer is configured.")),
    }
}

fn rule(creation: Creation) -> Acl {
    let Creation { resource_type, resource_name, resource_pattern_type, principal, host, operation, permission_type } =
        creation;
    let (id, pattern_type) = (Uuid::ZERO, resource_pattern_type);
    Acl { id, resource_type, resource_name, pattern_type, principal, host, operation, permission_type }
}

fn matching(rule: &Acl) -> MatchingAcl {
    let Acl { id: _, resource_type, resource_name, pattern_type, principal, host, operation, permission_type } =
        rule.clone();
    let (error_code, error_message) = Refusal::fields(None);
    MatchingAcl {
        error_code,
        error_message,
        resource_type,
        resource_name,
        pattern_type,
        principal,
        host,
        operation,
        permission_type,
    }
}

fn creation_result(refusal: Option<&Refusal>) -> CreationResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    CreationResult { error_code, error_message }
}

fn filter_failure(refusal: &Refusal) -> FilterResult {
    let (error_code, error_message) = Refusal::fields(Some(refusal));
    FilterResult { error_code, error_message, matching_acls: Vec::new() }
}
